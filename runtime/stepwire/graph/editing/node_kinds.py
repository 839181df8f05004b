"""What the studio knows about node types. Everything here also answers for unknown types and half-finished nodes."""

import builtins
import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from stepwire.errors import GraphError
from stepwire.graph.node import Node, ResultNode
from stepwire.graph.registry import node_type, type_names
from stepwire.graph.validation import parse_node


@dataclass(frozen=True)
class NodeKind:
    type: str
    label: str
    category: str
    icon: str
    description: str
    model: builtins.type[Node] | None

    @property
    def known(self) -> bool:
        return self.model is not None

    @property
    def role(self) -> str | None:
        return self.model.role if self.model else None

    @property
    def has_input(self) -> bool:
        return self.role not in ("start", "catch")

    @property
    def has_result(self) -> bool:
        return self.model is None or issubclass(self.model, ResultNode)


def kind_of(type_name: object) -> NodeKind:
    return _kind(str(type_name))


@cache
def _kind(name: str) -> NodeKind:
    with suppress(ImportError):  # The problems list gives the reason.
        if model := node_type(name):
            description = (inspect.getdoc(model) or "").partition("\n")[0]
            return NodeKind(name, model.label, model.category, model.icon, description, model)
    return NodeKind(name, f"Unknown type: {name}", "Other", "help-rhombus-outline", "This type is not installed.", None)


def all_kinds() -> list[NodeKind]:
    return [kind for name in type_names() if (kind := kind_of(name)).known]


def ports_of(node: dict[str, Any]) -> tuple[str, ...]:
    """The ports besides `error` and `limit`."""
    model = kind_of(node.get("type")).model
    if model is None or model.ports is Node.ports:
        return ("next",)
    if model.role == "end":
        return ()
    try:
        return tuple(dict.fromkeys(parse_node(node).ports()))
    except GraphError:  # A slip in one setting must not take away the ports, and with them the wires.
        names = [name for _, name in port_names(node)]
        return tuple(dict.fromkeys([*names, "else"] if "cases" in model.model_fields else names or ["next"]))


def port_names(node: dict[str, Any]) -> list[tuple[tuple[str | int, ...], str]]:
    """The ports that a node's settings name, each with the path to its name."""
    found: list[tuple[tuple[str | int, ...], object]] = []
    if isinstance(cases := node.get("cases"), list):
        found += [(("cases", n, "port"), case.get("port")) for n, case in enumerate(cases) if isinstance(case, dict)]
    if isinstance(choices := node.get("choices"), list):
        found += [(("choices", n), choice) for n, choice in enumerate(choices)]
    return [(path, name) for path, name in found if isinstance(name, str) and name]


def summary_of(node: dict[str, Any]) -> str:
    kind = kind_of(node.get("type"))
    try:
        return parse_node(node).summary() or kind.description
    except GraphError as error:
        return error.problems[0].message
