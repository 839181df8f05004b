"""Static checks: what can be said about a graph without running any of its code.

Errors come from loading the graph (`graph.validation`). The warnings are found here:

    structure_warnings.py    from the wires and the declarations alone
    expression_warnings.py   from single expressions, given the shapes of their values (shapes.py)
    path_warnings.py         from imagined runs, which simulation.py plays and evaluation.py steers

`graph.typed_keys` adds one for each key or password that was typed into the file.
"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from stepwire.errors import Problem
from stepwire.graph.checks.expression_warnings import expression_problems
from stepwire.graph.checks.path_warnings import path_problems
from stepwire.graph.checks.shapes import Shapes
from stepwire.graph.checks.structure_warnings import step_limit_problems, structure_problems
from stepwire.graph.file import Document
from stepwire.graph.program import Functions, Program, inspect_document
from stepwire.graph.step_counts import default_step_limit
from stepwire.graph.typed_keys import find_typed_keys


def check(document: Document, path: Path | None = None, functions: Functions | None = None) -> list[Problem]:
    """Every error and warning in a graph and in those that it includes, errors first.

    `path` is the graph's file, to which its tools and subgraphs are relative.
    """
    program, problems = inspect_document(document, path, functions)
    problems += [key.problem() for key in find_typed_keys(document)]
    if program:
        problems += _warnings(program, (), set(), default_step_limit(program))
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.severity != "error")


def _warnings(program: Program, inside: tuple[str, ...], seen: set[str], step_limit: int) -> Iterator[Problem]:
    seen.add(program.key)
    if "steps" in program.limits.model_fields_set:
        step_limit = min(step_limit, program.limits.steps)
    shapes = Shapes(program.graph.state, program.nodes, program.included)
    sources = [list(node.sources()) for node in program.nodes]
    for problems in (
        structure_problems(program, shapes),
        step_limit_problems(program, step_limit),
        expression_problems(program, shapes, sources),
        path_problems(program, shapes, sources),
    ):
        try:
            yield from (problem._replace(inside=inside) for problem in problems)
        except RecursionError:
            yield Problem("warning", None, "A template is nested too deeply to be checked. Split it.", inside=inside)
    for path, inner in program.included.items():
        if inner.key not in seen:
            scope = (*inside, *path.split("/"))
            if inner.file != program.file:  # An inline graph was searched with the document around it.
                for key in find_typed_keys(inner.document):
                    yield key.problem()._replace(inside=(*scope, *key.inside))
            yield from _warnings(inner, scope, seen, step_limit)
