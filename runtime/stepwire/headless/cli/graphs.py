"""Commands about graph files. None of them runs a graph's code."""

from __future__ import annotations

from argparse import Namespace

from stepwire.errors import GraphError
from stepwire.graph import checks
from stepwire.graph.file import read_document
from stepwire.headless.cli import console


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
        found = f"{console.counted(errors, 'error')}, {console.counted(len(problems) - errors, 'warning')}"
        console.tell(f"{options.graph}: {found if problems else 'no problems'}.")
    return console.BAD_USAGE if errors else console.FINISHED
