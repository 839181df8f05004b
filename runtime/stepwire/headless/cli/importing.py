"""The command that turns a Dify flow into a graph."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from pathlib import Path

from stepwire.errors import counted
from stepwire.headless import console


def import_options(parser: ArgumentParser) -> None:
    parser.add_argument("flow", type=Path, metavar="FLOW", help="a YAML file from Dify's Export DSL")
    parser.add_argument("-o", "--output", type=Path, default=Path(), metavar="FOLDER", help="where to put the graph")
    parser.add_argument("--default-model", action="store_true", help="use your default model in every node")


def import_(options: Namespace) -> int:
    from stepwire.importing.command import import_flow

    report = import_flow(options.flow, options.output, default_model=options.default_model)
    if options.json:
        missing, differs = [gap._asdict() for gap in report.missing], [one._asdict() for one in report.differs]
        console.show_json(
            {"graph": str(report.graph), "missing": missing, "differs": differs, "secrets": report.secrets}
        )
        return console.FINISHED
    for gap in report.missing:
        console.show(f"missing: {gap.node}: {gap.why}")
    for difference in report.differs:
        console.show(f"differs: {difference.node}: {difference.why}")
    if report.secrets:
        console.show(f"Keys from the file are now in your keyring, as the secrets {', '.join(report.secrets)}.")
    found = f"{counted(len(report.missing), 'thing')} to supply and {counted(len(report.differs), 'difference')}"
    console.show(f"Wrote {report.graph}, with {found}.")
    return console.FINISHED
