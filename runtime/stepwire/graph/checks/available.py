"""The names that a node's templates can use, for completion. Works on a graph that is still half drawn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from stepwire.errors import GraphError
from stepwire.graph.checks.shapes import Shapes, choices, fields
from stepwire.graph.file import Document
from stepwire.graph.model import StateKey
from stepwire.graph.node import Node
from stepwire.graph.registry import type_in
from stepwire.graph.validation import parse_node, validated
from stepwire.values import Json, JsonSchema
from stepwire.values.updates import as_dict, as_list

_NEAREST_NODES = 300
_DEEPEST_FIELD = 3


class Name(NamedTuple):
    text: str
    """As it is written in a template: `topic`, `decide.action`."""
    type: str
    """A JSON Schema type, or nothing if it is not known."""
    origin: str
    choices: tuple[Json, ...] = ()
    """The only values that it can have, where they are known."""


def names_at(document: Document, node_id: str) -> list[Name]:
    """What the nodes before this one write, nearest first, then the declared keys, each followed by its fields."""
    written = {node.get("id"): node for node in _objects(document.get("nodes")) if isinstance(node.get("id"), str)}
    before, after_failure = _before(document, node_id, written)
    state = _declared(document)
    shapes = Shapes(state, before)
    origins = {}
    if written.get(node_id, {}).get("for_each") is not None:
        origins = {"item": "the item of for_each", "index": "its position, from 0"}
    if after_failure:
        origins["error"] = "the last failure"
    for node in before:
        for name in node.writes():
            origins.setdefault(name, f"from {node.title or node.id}")
    for name, key in state.items():
        if key.starts_set or key.scope == "conversation":
            origins.setdefault(name, "input" if key.input else "state")
    return [found for name, origin in origins.items() for found in _with_fields(name, shapes.of_key(name), origin)]


def _objects(items: Json) -> list[dict[str, Json]]:
    return [item for item in as_list(items) if isinstance(item, dict)]


def _before(document: Document, node_id: str, written: dict[Json, Json]) -> tuple[list[Node], bool]:
    """The valid nodes that may run before this one, nearest first, and whether a failure may have."""
    incoming = defaultdict(list)
    for edge in _objects(document.get("edges")):
        if isinstance(edge.get("to"), str) and isinstance(edge.get("from"), str):
            incoming[edge["to"]].append(edge)
    queue, found, after_failure = [node_id], dict[str, None](), False
    for target in queue:
        for edge in incoming[target]:
            after_failure |= edge.get("port") in ("error", "limit")
            if edge["from"] in written and edge["from"] not in found and len(found) < _NEAREST_NODES:
                found[edge["from"]] = None
                queue.append(edge["from"])
    if any((model := type_in(written[name])) and model.role == "catch" for name in found):
        found |= dict.fromkeys(list(written)[:_NEAREST_NODES])
        after_failure = True
    before = []
    for name in found:
        with suppress(GraphError):
            before.append(parse_node(written[name]))
    return before, after_failure


def _declared(document: Document) -> dict[str, StateKey]:
    state = {}
    for name, key in as_dict(document.get("state")).items():
        with suppress(GraphError):
            state[name] = validated(StateKey, key)
    return state


def _with_fields(text: str, shape: JsonSchema, origin: str) -> Iterator[Name]:
    kind = shape.get("type")
    yield Name(text, kind if isinstance(kind, str) else "", origin, tuple(choices(shape)))
    for field, inner in fields(shape).items() if text.count(".") < _DEEPEST_FIELD else ():
        if field.isidentifier():
            yield from _with_fields(f"{text}.{field}", inner, origin)
