"""What is known of the values in the state, as JSON Schemas. An empty schema means that nothing is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from copy import copy

from jinja2 import nodes

from stepwire.graph.checks.syntax import UNKNOWN, Parsed, keyword, literal, parse
from stepwire.graph.model import StateKey
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json, JsonSchema, type_name
from stepwire.values.files import FILE_SCHEMA
from stepwire.values.updates import as_dict, as_list

UNDECLARED = StateKey.model_construct()
TEXT: JsonSchema = {"type": "string"}
NUMBER: JsonSchema = {"type": "number"}
CELL: JsonSchema = {"type": "string", "x-cell": True}
"""A text in a table, which may well spell a number."""
ERROR: JsonSchema = {
    "type": "object",
    "properties": {"node": TEXT, "kind": TEXT, "message": TEXT},
    "additionalProperties": True,
}
_FILTERS = dict.fromkeys(("length", "count", "int", "float", "round", "abs", "wordcount"), NUMBER) | dict.fromkeys(
    ("string", "trim", "lower", "upper", "title", "capitalize", "join", "replace", "tojson"), TEXT
)
_SAME_ITEMS = ("list", "sort", "reverse", "unique", "select", "reject", "selectattr", "rejectattr")
_TEXT_METHODS = ("strip", "lstrip", "rstrip", "lower", "upper")
_LONGEST_CHAIN = 20
"""Of keys that are each made from the next."""


class Shapes:
    """The shapes in one graph. Each node type says what its result is, and may ask this as its `KnownShapes`."""

    def __init__(
        self, state: Mapping[str, StateKey], graph_nodes: Iterable[Node], included: Mapping[str, Program] | None = None
    ) -> None:
        self._state, self._included = state, included or {}
        self._writers: dict[str, list[Node]] = defaultdict(list)
        for node in graph_nodes:
            for key in node.writes():
                self._writers[key].append(node)
        self._keys: dict[str, JsonSchema] = {"error": ERROR}
        self._chain = 0
        self._item: JsonSchema = {}

    def inside(self, node: Node) -> Shapes:
        """The shapes as a node's templates see them, with the `item` of its `for_each`."""
        if node.traits.for_each is None and not self._item:
            return self
        view = copy(self)
        view._item = _items(self.of_setting(node.traits.for_each))
        return view

    def of_key(self, name: str) -> JsonSchema:
        if name == "item":
            return self._item
        if name not in self._keys and self._chain < _LONGEST_CHAIN:
            self._keys[name] = {}  # It may be made from itself.
            self._chain += 1
            self._keys[name] = self._of_declaration_and_writers(name)
            self._chain -= 1
        return self._keys.get(name, {})

    def _of_declaration_and_writers(self, name: str) -> JsonSchema:
        key = self._state.get(name, UNDECLARED)
        if key.items:
            return {"type": "array", "items": FILE_SCHEMA}
        if key.takes_files:
            return FILE_SCHEMA if key.value_type == "file" else {}
        declared: JsonSchema = {"type": key.value_type} if key.value_type else {}
        if key.choices and key.value_type != "array" and not self._writers.get(name):
            declared["enum"] = key.choices
        results = [self._written_by(node, name) for node in self._writers.get(name, ())]
        written = _common(results)
        if key.merge == "replace" and not key.input and key.default is not None:
            return _common([{"type": type_name(key.default)}, *results]) | declared
        if key.input or key.default not in (None, []) or key.merge in ("sum", "update"):
            return declared
        if key.merge == "append":
            extended = any(node.traits.extends for node in self._writers.get(name, ()))
            return declared if extended else declared | {"items": written}
        return written | declared

    def _written_by(self, node: Node, name: str) -> JsonSchema:
        if name == node.item_errors_key():
            failure = {"index": NUMBER, "item": self.inside(node).of_key("item"), "kind": TEXT, "message": TEXT}
            return {"type": "array", "items": {"type": "object", "properties": failure}}
        return self.of_result(node) if node.result_key() == name else {}

    def of_result(self, node: Node) -> JsonSchema:
        one = node.result_shape(self.inside(node))
        return one if node.traits.for_each is None else {"type": "array", "items": one}

    def of_included(self, node_id: str) -> JsonSchema:
        if not (inner := self._included.get(node_id)):
            return {}
        shapes, outputs = Shapes(inner.graph.state, inner.nodes), defaultdict(list)
        for node in inner.nodes:
            for name, value in node.graph_outputs().items():
                outputs[name].append(shapes.of_setting(value))
        return {"type": "object", "properties": {name: _common(found) for name, found in outputs.items()}}

    def is_typed(self, key: str) -> bool:
        return bool(self._state.get(key, UNDECLARED).value_type)

    def of_setting(self, value: Json) -> JsonSchema:
        if isinstance(value, dict):
            return {"type": "object", "properties": {name: self.of_setting(item) for name, item in value.items()}}
        found = parse(value) if isinstance(value, str) else None
        return self.of(found.whole, found) if found and found.whole else {"type": type_name(value)}

    def of(self, value: nodes.Node, found: Parsed) -> JsonSchema:
        """The shape of an expression in a template."""
        match value:
            case nodes.Name() if value.name in found.loop_lists:
                return _items(self.of(found.loop_lists[value.name], found))
            case nodes.Name():
                return self.of_key(value.name) if value.name in found.names else {}
            case nodes.Getattr(attr=field) | nodes.Getitem(arg=nodes.Const(value=str() as field)):
                return _field(self.of(value.node, found), field)
            case nodes.Getitem(arg=nodes.Slice()):
                return {"items": _items(self.of(value.node, found))}
            case nodes.Getitem() if isinstance(literal(value.arg), int):
                return _items(self.of(value.node, found))
            case nodes.Filter(name="first" | "last" | "min" | "max") if value.node:
                return _items(self.of(value.node, found))
            case nodes.Filter() if value.node and value.name in _SAME_ITEMS:
                return {"items": _items(self.of(value.node, found))}
            case nodes.Filter(name="map", args=[]) if value.node:
                return {"items": self.of_items(value, found, keyword(value, "attribute"))}
            case nodes.Filter():
                return _FILTERS.get(value.name, {})
            case nodes.Call(node=nodes.Getattr(attr=method)) if method in _TEXT_METHODS:
                return TEXT
            case nodes.Sub() | nodes.Div() | nodes.Add(right=nodes.Const(value=int() | float())):
                return NUMBER
        return {} if (constant := literal(value)) is UNKNOWN else {"type": type_name(constant)}

    def of_items(self, applied: nodes.Filter, found: Parsed, attribute: nodes.Node | None) -> JsonSchema:
        """The shape of what a filter goes through: the items of its list, or an attribute of each."""
        shape = _items(self.of(applied.node, found)) if applied.node else {}
        if attribute is None:
            return shape
        return _field(shape, name) if isinstance(name := literal(attribute), str) and "." not in name else {}


def _common(shapes: list[JsonSchema]) -> JsonSchema:
    """What holds of a value that may have any of these shapes."""
    if shapes and all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    kinds = [shape.get("type") for shape in shapes]
    return {"type": kinds[0]} if kinds and kinds[0] and kinds.count(kinds[0]) == len(kinds) else {}


def fields(shape: JsonSchema) -> dict[str, JsonSchema]:
    return {name: as_dict(field) for name, field in as_dict(shape.get("properties")).items()}


def _field(shape: JsonSchema, name: str) -> JsonSchema:
    """An object with a text under any name is a table's row."""
    is_row = shape.get("additionalProperties") == TEXT
    return fields(shape).get(name, CELL if is_row else {})


def _items(shape: JsonSchema) -> JsonSchema:
    return as_dict(shape.get("items"))


def choices(shape: JsonSchema) -> list[Json]:
    """The only values that fit, or none if they are not limited."""
    return as_list(shape.get("enum"))
