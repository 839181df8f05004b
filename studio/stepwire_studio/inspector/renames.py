"""What has to follow when a tool source or a secret is renamed. Inline graphs borrow both, so they follow too."""

from collections.abc import Callable
from typing import Any

from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.templates import texts_in
from stepwire.graph.validation import SECRET
from stepwire.values import Json
from stepwire.values.updates import EditError, as_dict, as_list, with_value
from stepwire_studio.forms import schema_of
from stepwire_studio.forms.base import Schema


def require_name(name: str, taken: Any) -> None:
    if not name.isidentifier():
        raise EditError(f"“{name}” cannot be a name. Use letters, digits and _, and do not begin with a digit.")
    if name in taken:
        raise EditError(f"There is already a “{name}”.")


def follow_source(graph: dict[str, Json], old: str, new: str) -> dict[str, Json]:
    def renamed(tool: str) -> str:
        return new + tool.removeprefix(old) if tool.startswith(f"{old}.") else tool

    return _in_nodes(graph, lambda setting: setting.get("x-editor") in ("tool", "tools"), renamed, ("tools", old))


def follow_secret(graph: dict[str, Json], old: str, new: str) -> dict[str, Json]:
    def renamed(text: str) -> str:
        return SECRET.sub(lambda found: "{{ secrets." + new + " }}" if found[1] == old else found[0], text)

    graph = _in_texts(graph, "tools", renamed)
    return _in_nodes(graph, lambda setting: setting.get("x-template") == "arguments", renamed, ("secrets", old))


def _in_texts(holder: dict[str, Json], setting: str, change: Callable[[str], str]) -> dict[str, Json]:
    for path, text in texts_in(holder.get(setting), (setting,)):
        holder = with_value(holder, path, change(text))
    return holder


def _in_nodes(
    graph: dict[str, Json], wanted: Callable[[Schema], bool], change: Callable[[str], str], own: tuple[str, str]
) -> dict[str, Json]:
    """`own` is the setting and the name by which an inline graph would have its own, and so stay as it is."""
    nodes = []
    for node in as_list(graph.get("nodes")):
        model = kind_of(as_dict(node).get("type")).model
        for name, setting in schema_of(model)["properties"].items() if model else ():
            inner = as_dict(node.get(name)) if setting.get("x-editor") == "graph" else {}
            if wanted(setting):
                node = _in_texts(node, name, change)
            elif inner and own[1] not in [*as_dict(inner.get(own[0])), *as_list(inner.get(own[0]))]:
                node = with_value(node, name, _in_nodes(inner, wanted, change, own))
        nodes.append(node)
    return dict(with_value(graph, "nodes", nodes)) if nodes else graph
