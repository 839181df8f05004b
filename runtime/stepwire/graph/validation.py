"""The faults that stop a graph from starting, each with its place and its remedy."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from stepwire.errors import Failure, GraphError, Problem, UsageError, suggestion
from stepwire.graph.model import Access, Chat, Edge, Graph, Limits, McpServer, StateKey, ToolSource
from stepwire.graph.names import name_problems
from stepwire.graph.node import SPECIAL_PORTS, Node, NodeGraph
from stepwire.graph.registry import node_type, type_in, type_names
from stepwire.graph.settings import Settings, Source
from stepwire.graph.templates import expression, template, texts_in
from stepwire.graph.trigger_checks import trigger_problems
from stepwire.graph.triggers import Trigger, Webhook
from stepwire.values import Json, brief

Model = TypeVar("Model", bound=Settings)

_SPELLINGS = {"null": "none", "len": "x | length", "str": "x | string", "int": "x | int", "float": "x | float"}
_REMEDIES = {name: f" In a template, write {spelling}." for name, spelling in _SPELLINGS.items()}
_REMEDIES |= dict.fromkeys(("item", "index"), " It exists only under for_each.")
SECRET = re.compile(r"\{\{\s*secrets\.(\w+)\s*\}\}")
_MOST_SUGGESTIONS = 20  # Each one compares against every name.
_PARTS: dict[str, tuple[type[Settings], ...]] = {
    "state": (StateKey,),
    "edges": (Edge,),
    "tools": (ToolSource, McpServer),
    "triggers": (Trigger, Webhook),
    "limits": (Limits,),
    "chat": (Chat,),
    "access": (Access,),
}


def validated(model: type[Model], data: Json, node: str | None = None) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems: dict[str, Problem] = {}
        for fault in error.errors()[:100]:
            path = _path_in(data, fault["loc"], fault["type"] == "missing")
            place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path).lstrip(".")
            if fault["type"] == "extra_forbidden":
                owners = _PARTS.get(str(path[0]), ()) if len(path) > 1 else (model,)
                known = [field.alias or name for owner in owners for name, field in owner.model_fields.items()]
                message = f"There is no setting '{place}'.{suggestion(str(path[-1]), known)}"
            elif fault["type"] == "missing":
                message = f"The setting '{place}' is missing."
            elif fault["type"] == "too_long":
                message = f"{place} has {len(fault['input']):,} items; the limit is {fault['ctx']['max_length']:,}."
            else:
                found = "" if fault["type"] == "value_error" else f", not {brief(fault['input'])}"
                reason = fault["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
                message = f"{place}: {reason}{found}." if place else f"{reason[0].upper()}{reason[1:]}."
                message = message.removesuffix(".") if message.endswith("?.") else message
            problems.setdefault(place, Problem("error", node, message, str(path[0]) if path else None))
        raise GraphError(list(problems.values())) from None


def validated_file(model: type[Model], data: Json, path: Path) -> Model:
    """For a file that is no graph. Raises UsageError."""
    try:
        return validated(model, data)
    except GraphError as error:
        raise UsageError(f"In {path}: {error}") from None


def _path_in(data: Json, location: Sequence[str | int], missing: bool) -> list[str | int]:
    """Pydantic's location without the names that it gives to a union's members."""
    path = []
    for part in location:
        if (isinstance(data, dict) and part in data) or (isinstance(data, list) and isinstance(part, int)):
            data = data[part]  # type: ignore[index]
            path.append(part)
    return [*path, location[-1]] if missing else path


def parse_node(data: Json) -> Node:
    """One node of a document, or a GraphError."""
    if not isinstance(data, dict):
        raise GraphError([Problem("error", None, f"A node should be an object, not {brief(data)}.")])
    name, kind = data.get("id"), data.get("type")
    name = name if isinstance(name, str) else None
    try:
        model = node_type(kind) if isinstance(kind, str) else None
    except ImportError as error:
        raise GraphError(
            [Problem("error", name, f"The node type '{kind}' cannot be loaded: {error}", "type")]
        ) from None
    if model is None:
        hint = suggestion(str(kind), type_names()) or " Install the package that provides it, or choose another."
        message = f"There is no node type {brief(kind)}.{hint}" if kind else "The setting 'type' is missing."
        raise GraphError([Problem("error", name, message, "type")])
    return validated(model, data, name)


def shape_problems(graph: Graph, nodes: Sequence[Node]) -> Iterator[Problem]:
    """Faults in the ids and wires. `nodes` are those of the graph's that are valid."""
    written = [node for node in graph.nodes if isinstance(node, dict)]
    ids = Counter(node["id"] for node in written if isinstance(node.get("id"), str))
    for name, count in ids.items():
        if count > 1:
            yield Problem("error", name, f"{count} nodes have the id '{name}'. Give each its own.", "id")
    if not any((model := type_in(node)) and model.role == "start" for node in written):
        yield Problem("error", None, "The graph has no start node. Add one.")
    for role in ("start", "catch"):
        for node in [node for node in nodes if node.role == role][1:]:
            yield Problem("error", node.id, f"A graph has only one {role} node. Remove this one.")
    by_id = {node.id: node for node in nodes}
    ports = {node.id: {*node.ports(), *SPECIAL_PORTS} for node in nodes}
    suggestions = iter(range(_MOST_SUGGESTIONS))
    for edge in graph.edges:
        place = f"The wire from '{edge.source}' to '{edge.to}'"
        for name, other in ((edge.source, edge.to), (edge.to, edge.source)):
            if name not in ids:
                hint = suggestion(name, ids) if next(suggestions, None) is not None else ""
                yield Problem("error", other if other in ids else None, f"{place}: there is no node '{name}'.{hint}")
        if edge.source in ports and edge.port not in ports[edge.source]:
            known = ", ".join((*by_id[edge.source].ports(), *SPECIAL_PORTS))
            yield Problem("error", edge.source, f"{place} leaves by '{edge.port}', but the ports are: {known}.")
        if edge.to in by_id and (entered := by_id[edge.to].role) in ("start", "catch"):
            yield Problem("error", edge.to, f"{place}: nothing may lead to a {entered} node. Wire it to a later node.")


def program_problems(program: NodeGraph) -> Iterator[Problem]:
    """Faults in what the nodes name, and each type's own findings."""
    plan = program.plan
    for wire in plan.wires:
        if wire.max is not None and wire.number not in plan.rounds and wire.source in plan.reachable:
            target = plan.ids[wire.target]
            message = f"The wire to '{target}' has a max, but does not lead back to a loop's head. Remove the max."
            yield Problem("error", plan.ids[wire.source], message)
    yield from name_problems(program)
    yield from trigger_problems(program.graph, program.secrets, program.folder)
    suggestions = iter(range(_MOST_SUGGESTIONS))
    for node in program.nodes:
        for source in node.sources():
            yield from _template_problems(program, node, source, suggestions)
        yield from node.problems(program)
    for name, tools in program.graph.tools.items():
        for _, text in texts_in(tools.mcp.model_dump() if tools.mcp else None):
            yield from _secret_problems(program, text, None, f"tools.{name}")


def _template_problems(program: NodeGraph, node: Node, source: Source, suggestions: Iterator[int]) -> Iterator[Problem]:
    """`suggestions` runs out when the graph has had its share of them."""
    setting, text = str(source.path[0]), source.text
    if source.kind == "arguments":
        yield from _secret_problems(program, text, node.id, setting)
        text = SECRET.sub("{{ none }}", text)
    try:
        parsed = expression(text) if source.kind == "expression" else template(text)
    except Failure as failure:
        yield Problem("error", node.id, f"{setting}: {failure.message}", setting)
        return
    has_items = node.traits.for_each is not None and setting != "for_each"
    for name in sorted((parsed.names - program.known_keys).difference(node.local_names(setting))) if parsed else ():
        if name == "secrets":
            remedy = "A secret can stand only in tool arguments and MCP settings, as plain {{ secrets.NAME }}."
            yield Problem("error", node.id, f"{setting}: {remedy}", setting)
        elif not (has_items and name in ("item", "index")):
            hint = suggestion(name, program.known_keys) if next(suggestions, None) is not None else ""
            inside = "".join(f" If it is among the {own}, write {own}.{name}." for own in node.local_names(setting))
            remedy = _REMEDIES.get(name) or inside or hint or " Declare it in the state."
            yield Problem(
                "error", node.id, f"{setting} reads '{name}', which nothing declares or writes.{remedy}", setting
            )


def _secret_problems(program: NodeGraph, text: str, node: str | None, setting: str) -> Iterator[Problem]:
    for name in SECRET.findall(text):
        if name not in program.secrets:
            remedy = suggestion(name, program.secrets) or " Add it to the graph's secrets."
            yield Problem("error", node, f"{setting} uses the secret '{name}', which is not declared.{remedy}", setting)
