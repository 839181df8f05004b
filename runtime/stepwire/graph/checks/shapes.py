"""What is known of the values in the state, as JSON Schemas. An empty schema means that nothing is known."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from jinja2 import nodes

from stepwire.graph.checks.syntax import UNKNOWN, literal, parse
from stepwire.graph.model import StateKey
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json, type_name

Shape = dict[str, Json]

UNDECLARED = StateKey.model_construct()
TEXT: Shape = {"type": "string"}
NUMBER: Shape = {"type": "number"}
ERROR: Shape = {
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
    def __init__(
        self, state: Mapping[str, StateKey], graph_nodes: Iterable[Node], included: Mapping[str, Program] | None = None
    ) -> None:
        self._state, self._included = state, included or {}
        self.writers: dict[str, list[Node]] = defaultdict(list)
        for node in graph_nodes:
            for key in node.writes():
                self.writers[key].append(node)
        self._keys: dict[str, Shape] = {"error": ERROR}
        self._chain = 0

    def of_key(self, name: str) -> Shape:
        if name not in self._keys and self._chain < _LONGEST_CHAIN:
            self._keys[name] = {}  # It may be made from itself.
            self._chain += 1
            self._keys[name] = self._work_out(name)
            self._chain -= 1
        return self._keys.get(name, {})

    def _work_out(self, name: str) -> Shape:
        key = self._state.get(name, UNDECLARED)
        declared = {"type": key.value_type} if key.value_type else {}
        results = [self.of_result(node) if node.result_key() == name else {} for node in self.writers.get(name, ())]
        written = _common(results)
        if key.merge == "replace" and not key.input and key.default is not None:
            return _common([{"type": type_name(key.default)}, *results]) | declared
        if key.input or key.default not in (None, []) or key.merge in ("sum", "update"):
            return declared
        if key.merge == "append":
            extended = any(getattr(node, "write", None) == "extend" for node in self.writers.get(name, ()))
            return declared if extended else declared | {"items": written}
        return written | declared

    def of_result(self, node: Node) -> Shape:
        one = self._of_one_result(node)
        return one if getattr(node, "for_each", None) is None else {"type": "array", "items": one}

    def _of_one_result(self, node: Node) -> Shape:
        settings = vars(node)
        match node.type:
            case "llm":
                return settings["output_schema"] or TEXT
            case "set":
                return self._of_setting(settings["value"])
            case "aggregator" if settings["mode"] == "text":
                return TEXT
            case "subgraph" if node.id in self._included:
                inner = self._included[node.id]
                shapes, outputs = Shapes(inner.graph.state, inner.nodes), defaultdict(list)
                for end in inner.nodes:
                    for name, value in vars(end)["outputs"].items() if end.type == "end" else ():
                        outputs[name].append(shapes._of_setting(value))
                return {"type": "object", "properties": {name: _common(found) for name, found in outputs.items()}}
            case "condition" | "human" if node.ports() != ("next",):
                return TEXT | {"enum": list(node.ports())}
            case "human" if not self._state.get(node.result_key() or "", UNDECLARED).value_type:
                return TEXT
        return {}

    def _of_setting(self, value: Json) -> Shape:
        if isinstance(value, dict):
            return {"type": "object", "properties": {name: self._of_setting(item) for name, item in value.items()}}
        found = parse(value) if isinstance(value, str) else None
        return self.of(found.whole, found.names) if found and found.whole else {"type": type_name(value)}

    def of(self, value: nodes.Node, names: frozenset[str]) -> Shape:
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


def _common(shapes: list[Shape]) -> Shape:
    """What holds of a value that may have any of these shapes."""
    if shapes and all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    kinds = [shape.get("type") for shape in shapes]
    return {"type": kinds[0]} if kinds and kinds[0] and kinds.count(kinds[0]) == len(kinds) else {}


def fields(shape: Shape) -> dict[str, Shape]:
    return {name: _schema(field) for name, field in _schema(shape.get("properties")).items()}


def choices(shape: Shape) -> list[Json]:
    """The only values that fit, or none if they are not limited."""
    return found if isinstance(found := shape.get("enum"), list) else []


def _schema(value: Json) -> Shape:
    return value if isinstance(value, dict) else {}
