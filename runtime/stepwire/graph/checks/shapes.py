"""What is known of the values in the state, as JSON Schemas. An empty schema means that nothing is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from jinja2 import nodes

from stepwire.graph.checks.syntax import UNKNOWN, literal, parse
from stepwire.graph.model import StateKey
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json, JsonSchema, type_name

UNDECLARED = StateKey.model_construct()
TEXT: JsonSchema = {"type": "string"}
NUMBER: JsonSchema = {"type": "number"}
ERROR: JsonSchema = {
    "type": "object",
    "properties": {"node": TEXT, "kind": TEXT, "message": TEXT},
    "additionalProperties": True,
}
_FILTERS = dict.fromkeys(("length", "count", "int", "float", "round", "abs", "wordcount"), NUMBER) | dict.fromkeys(
    ("string", "trim", "lower", "upper", "title", "capitalize", "join", "replace", "tojson"), TEXT
)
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

    def of_key(self, name: str) -> JsonSchema:
        if name not in self._keys and self._chain < _LONGEST_CHAIN:
            self._keys[name] = {}  # It may be made from itself.
            self._chain += 1
            self._keys[name] = self._of_declaration_and_writers(name)
            self._chain -= 1
        return self._keys.get(name, {})

    def _of_declaration_and_writers(self, name: str) -> JsonSchema:
        key = self._state.get(name, UNDECLARED)
        declared = {"type": key.value_type} if key.value_type else {}
        results = [self.of_result(node) if node.result_key() == name else {} for node in self._writers.get(name, ())]
        written = _common(results)
        if key.merge == "replace" and not key.input and key.default is not None:
            return _common([{"type": type_name(key.default)}, *results]) | declared
        if key.input or key.default not in (None, []) or key.merge in ("sum", "update"):
            return declared
        if key.merge == "append":
            extended = any(node.traits.extends for node in self._writers.get(name, ()))
            return declared if extended else declared | {"items": written}
        return written | declared

    def of_result(self, node: Node) -> JsonSchema:
        one = node.result_shape(self)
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
        return self.of(found.whole, found.names) if found and found.whole else {"type": type_name(value)}

    def of(self, value: nodes.Node, names: frozenset[str]) -> JsonSchema:
        """The shape of an expression, in which `names` are state keys."""
        match value:
            case nodes.Name():
                return self.of_key(value.name) if value.name in names else {}
            case nodes.Getattr():
                return fields(self.of(value.node, names)).get(value.attr, {})
            case nodes.Getitem(arg=nodes.Const(value=str() as field)):
                return fields(self.of(value.node, names)).get(field, {})
            case nodes.Getitem() if isinstance(literal(value.arg), int):
                return _schema(self.of(value.node, names).get("items"))
            case nodes.Filter(name="first" | "last") if value.node:
                return _schema(self.of(value.node, names).get("items"))
            case nodes.Filter():
                return _FILTERS.get(value.name, {})
            case nodes.Call(node=nodes.Getattr(attr=method)) if method in _TEXT_METHODS:
                return TEXT
            case nodes.Sub() | nodes.Div() | nodes.Add(right=nodes.Const(value=int() | float())):
                return NUMBER
        return {} if (constant := literal(value)) is UNKNOWN else {"type": type_name(constant)}


def _common(shapes: list[JsonSchema]) -> JsonSchema:
    """What holds of a value that may have any of these shapes."""
    if shapes and all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    kinds = [shape.get("type") for shape in shapes]
    return {"type": kinds[0]} if kinds and kinds[0] and kinds.count(kinds[0]) == len(kinds) else {}


def fields(shape: JsonSchema) -> dict[str, JsonSchema]:
    return {name: _schema(field) for name, field in _schema(shape.get("properties")).items()}


def choices(shape: JsonSchema) -> list[Json]:
    """The only values that fit, or none if they are not limited."""
    return found if isinstance(found := shape.get("enum"), list) else []


def _schema(value: Json) -> JsonSchema:
    return value if isinstance(value, dict) else {}
