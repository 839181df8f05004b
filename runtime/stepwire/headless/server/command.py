"""The options of `stepwire serve`."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from stepwire.headless import amounts
from stepwire.headless.telemetry_options import add_telemetry_options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("graphs", type=Path, nargs="+", metavar="GRAPH", help="graph files; each is named after its file")
    add("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    add("--port", type=_between(0, 65535), default=8000, help="0 takes any free port (default: %(default)s)")
    add("--model", help="serves the nodes that name no model")
    add("--name", default="", help="keeps this server's runs apart from those of another with the same graph files")
    add("--debug", action="store_true", help="let a studio that has the token set breakpoints and pause runs")
    summary = "a site whose pages may call this server, such as https://app.example.com; repeat it for more"
    add("--allow-origin", action="append", default=[], metavar="ORIGIN", help=summary)
    add("--no-triggers", action="store_true", help="start no run by a webhook, a schedule or a folder")
    add("--stop-with-input", action="store_true", help="stop when standard input ends, as when its program has gone")
    add = parser.add_argument_group("retention", "Runs that are going on or waiting are always kept.").add_argument
    add("--keep-for", type=amounts.age, metavar="AGE", help="delete this server's runs after 12h, 30d or the like")
    add("--keep-size", type=amounts.size, metavar="SIZE", help="delete its oldest runs beyond 500MB, 2GB or the like")
    group = parser.add_argument_group("limits")
    for flag, form, default, least, summary in (
        ("--max-runs", "N", 1000, 1, "runs at once; one more is refused with 429"),
        ("--max-body", "BYTES", 8_000_000, 1, "the largest request body in JSON"),
        ("--max-upload", "BYTES", 200_000_000, 1, "the largest form with files"),
        ("--grace", "SECONDS", 20, 0, "how long a shutdown waits for calls that have begun"),
    ):
        summary += " (default: %(default)s)"
        group.add_argument(flag, type=_between(least, 10**9), default=default, metavar=form, help=summary)
    add_telemetry_options(parser, metrics_file=False)


def execute(options: Namespace) -> int:
    from stepwire.headless.server.process import serve

    serve(options)
    return 0


def _between(least: int, most: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not least <= (value := int(text)) <= most:
            raise ArgumentTypeError(f"should be from {least:,} to {most:,}")
        return value

    return number
