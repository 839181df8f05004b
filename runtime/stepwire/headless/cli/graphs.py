"""Commands about graph files. None of them runs a graph's code."""

from __future__ import annotations

import json
from argparse import Namespace

from stepwire.errors import GraphError, counted
from stepwire.graph import checks
from stepwire.graph.file import read_document
from stepwire.headless import console


def check(options: Namespace) -> int:
    try:
        problems = checks.check(read_document(options.graph), options.graph)
    except GraphError as error:
        problems = error.problems
    errors = sum(problem.severity == "error" for problem in problems)
    if options.json:
        console.show_json({"problems": [problem._asdict() for problem in problems]})
    else:
        for problem in problems:
            console.show(f"{problem.severity}: {problem}")
        found = f"{counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}"
        console.tell(f"{options.graph}: {found if problems else 'no problems'}.")
    return console.BAD_USAGE if errors else console.FAILED if problems and options.strict else console.FINISHED


def schema(options: Namespace) -> int:
    from stepwire.graph.schema import graph_schema
    from stepwire.headless.testing.case import Case

    found = graph_schema() if options.kind == "graph" else Case.model_json_schema()
    console.show(json.dumps(found, indent=2, ensure_ascii=False))
    return console.FINISHED


def export(options: Namespace) -> int:
    from stepwire.headless.export import export_graph

    exported = export_graph(options.graph, options.folder)
    for note in exported.notes:
        console.tell(f"note: {note}")
    taken = ", ".join(exported.files[:10]) + (", …" if len(exported.files) > 10 else "")
    console.show(f"Exported {counted(len(exported.files), 'file')} to {exported.folder}: {taken}")
    console.show(
        f"  pip install -r {exported.folder / 'requirements.txt'}\n  python {exported.folder / 'run.py'} --help"
    )
    return console.FINISHED
