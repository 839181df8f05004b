"""What an editor knows about node types. Everything here also answers for unknown types and half-finished nodes."""

import builtins
import inspect
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from stepwire.errors import GraphError
from stepwire.graph.node import Node, ResultNode
from stepwire.graph.registry import node_type, type_names
from stepwire.graph.templates import texts_in
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.graph.validation import parse_node
from stepwire.values import Json
from stepwire.values.updates import with_value


@dataclass(frozen=True)
class NodeKind:
    """A node type as the palette shows it. `model` is its class, or None if it is not installed."""

    type: str
    label: str
    category: str
    icon: str
    hue: str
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

    def setting_with(self, editor: str) -> str | None:
        """The name of its setting that has this editor. So an edit finds a setting without knowing the type."""
        return next(iter(self.model.settings_with(editor=editor)), None) if self.model else None


def kind_of(type_name: object) -> NodeKind:
    name = str(type_name)
    try:
        return _kind(name, node_type(name))
    except ImportError:
        return _kind(name, None)


@cache
def _kind(name: str, model: type[Node] | None) -> NodeKind:
    if model is None:  # The problems list gives the reason.
        about = "This type is not installed."
        return NodeKind(name, f"Unknown type: {name}", "Other", "help-rhombus-outline", "slate", about, None)
    description = (inspect.getdoc(model) or "").partition("\n")[0]
    return NodeKind(name, model.label, model.category, model.icon, model.card_hue, description, model)


def all_kinds() -> list[NodeKind]:
    return [kind for name in type_names() if (kind := kind_of(name)).known]


def ports_of(node: dict[str, Json]) -> tuple[str, ...]:
    """The ports besides `error` and `limit`."""
    model = kind_of(node.get("type")).model
    return model.ports_in(node) if model else ("next",)


def parsed(node: dict[str, Json]) -> Node | None:
    """None while its settings are not valid."""
    with suppress(GraphError):
        return parse_node(node)
    return None


def summary_of(node: dict[str, Json]) -> str:
    """The text of a node's card. Cards end up in screenshots and exported pictures, so a key in arguments is hidden."""
    kind = kind_of(node.get("type"))
    has_arguments = kind.model is not None and kind.model.marked_texts(node, "arguments")
    for key in reversed(find_typed_keys({"nodes": [node]})) if has_arguments else ():
        text = dict(texts_in(node))[key.place]
        node = with_value(node, key.place, f"{text[: key.start]}•••{text[key.end :]}")
    try:
        return parse_node(node).summary() or kind.description
    except GraphError as error:
        return error.problems[0].message
