"""A graph with a variant's settings in place of its own."""

from __future__ import annotations

from stepwire.errors import GraphError, UsageError, suggestion
from stepwire.evaluation.file import Variant
from stepwire.graph.file import Document
from stepwire.graph.program import Program, from_bundle
from stepwire.graph.registry import included_in
from stepwire.graph.validation import program_problems
from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_list, with_value


def apply_variant(document: Document, variant: Variant) -> Document:
    """Its nodes' settings, as far as they are in this one file. Its model is no part of a graph."""
    for path, settings in variant.nodes.items():
        document = _with_settings(document, path.split("/"), settings)
    return document


def varied_files(program: Program, variant: Variant) -> dict[str, Document]:
    """The files that the variant changes, by their paths from the graph's folder."""
    files, changed = program.bundle()["files"], dict[str, Document]()
    for path, settings in variant.nodes.items():
        file, names = _place_of(path, program)
        changed[file] = _with_settings(changed.get(file, files[file]), names, settings)
    return changed


def varied_program(program: Program, variant: Variant) -> Program:
    """Raises UsageError unless the result is a graph that can run."""
    if not variant.nodes:
        return program
    bundle = program.bundle()
    bundle["files"] = bundle["files"] | varied_files(program, variant)
    varied = from_bundle(bundle, program.functions)
    problems = (problem for one in varied.family.values() for problem in program_problems(one))
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise GraphError(errors)
    return varied


def _place_of(path: str, program: Program) -> tuple[str, list[str]]:
    """The file that holds the node, and the nodes that lead to it there."""
    stops = program.trail(path)
    last = stops[-1]
    if last.node is None or last.path != path:
        raise UsageError(f"There is no node '{path}'.{suggestion(last.name, last.program.plan.ids)}")
    return last.program.file, [stop.name for stop in stops if stop.program.file == last.program.file]


def _with_settings(document: Document, names: list[str], settings: dict[str, Json]) -> Document:
    nodes, name = as_list(document.get("nodes")), names[0]
    ids = [node.get("id") for node in nodes]
    if name not in ids:
        raise UsageError(f"There is no node '{name}'.{suggestion(name, map(str, ids))}")
    node = nodes[ids.index(name)]
    if names[1:]:
        setting, inner = included_in(node) or ("", None)
        if not isinstance(inner, dict):
            raise UsageError(f"'{name}' holds no graph in this file.")
        settings = {setting: _with_settings(inner, names[1:], settings)}
    elif settings.get("id", name) != name:
        raise UsageError(f"A variant cannot rename '{name}'.")
    for key, value in settings.items():
        node = with_value(node, key, REMOVE if value is None else value)
    varied: Document = with_value(document, ("nodes", ids.index(name)), node)
    return varied
