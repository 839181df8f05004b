"""The node types: those built in, and those that other packages add to the `stepwire.nodes` entry point group."""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from pkgutil import resolve_name

from stepwire.graph.node import Node
from stepwire.values import Json

_types: dict[str, str | type[Node]] = {
    "start": "stepwire.nodes.start:StartNode",
    "end": "stepwire.nodes.end:EndNode",
    "llm": "stepwire.nodes.llm:LlmNode",
    "tool": "stepwire.nodes.tool:ToolNode",
    "condition": "stepwire.nodes.condition:ConditionNode",
    "aggregator": "stepwire.nodes.aggregator:AggregatorNode",
    "memory": "stepwire.nodes.memory:MemoryNode",
    "set": "stepwire.nodes.set:SetNode",
    "code": "stepwire.nodes.code:CodeNode",
    "human": "stepwire.nodes.human:HumanNode",
    "reply": "stepwire.nodes.reply:ReplyNode",
    "subgraph": "stepwire.nodes.subgraph:SubgraphNode",
    "catch": "stepwire.nodes.catch:CatchNode",
}
_UNDRAWN = {"flow": "stepwire.flows:FlowNode", "placeholder": "stepwire.nodes.placeholder:PlaceholderNode"}
"""Types that stand in recorded runs and imported graphs, but not in the palette."""


def register_node(name: str, node_class: type[Node]) -> None:
    """Add a type for this process alone."""
    _types[name] = node_class


def node_type(name: str) -> type[Node] | None:
    """Imports a type only when it is asked for, which keeps a small graph's start quick."""
    found = _types.get(name) or _UNDRAWN.get(name) or _plugins().get(name)
    return _imported(found) if isinstance(found, str) else found


def type_in(data: Json) -> type[Node] | None:
    """The type of a node as it stands in a file. None if it is no node, or its type is unknown or cannot be loaded."""
    name = data.get("type") if isinstance(data, dict) else None
    with suppress(ImportError):
        return node_type(name) if isinstance(name, str) else None
    return None


def included_in(data: Json) -> tuple[str, Json] | None:
    """For a node that runs a graph, as it stands in a file: the setting for that, and the path or graph in it."""
    model = type_in(data)
    return next(((key, data.get(key)) for key in model.settings_with(names="graph")), None) if model else None


def type_names() -> list[str]:
    return list(_types | _plugins())


def node_types() -> dict[str, type[Node]]:
    return {name: found for name in type_names() if (found := node_type(name))}


@cache
def _imported(name: str) -> type[Node]:
    found: type[Node] = resolve_name(name)
    return found


@cache
def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    return {entry.name: entry.value for entry in entry_points(group="stepwire.nodes")}
