"""Renaming nodes, state keys, ports, tool sources and secrets together with everything that refers to them."""

import re
from collections.abc import Callable, Collection, Container, Mapping
from typing import Any, NamedTuple

from stepwire.graph.editing import edits, references, triggers
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.node_kinds import ports_of
from stepwire.graph.file import Document
from stepwire.graph.names import why_unreadable
from stepwire.graph.node import SPECIAL_PORTS, item_errors_key
from stepwire.graph.registry import included_in, type_in
from stepwire.graph.settings import NameKind, TemplateKind, inserting
from stepwire.graph.templates import texts_in
from stepwire.graph.validation import SECRET
from stepwire.values import Json
from stepwire.values.updates import EditError, JsonPath, as_dict, as_list, with_value

_MOST_NAMES_SOUGHT = 8


class Rename(NamedTuple):
    """Tells what is kept outside the graph, such as a breakpoint, to follow. The names are addresses: `group/fetch`."""

    old: str
    new: str
    of_key: bool = False


def _check_identifier(name: str, taken: Container[str] = ()) -> None:
    if not name.isidentifier():
        raise EditError(f"“{name}” cannot be a name. Use letters, digits and _, and do not begin with a digit.")
    if name in taken:
        raise EditError(f"There is already a “{name}”.")


def _check_name(name: str) -> None:
    _check_identifier(name)
    if not edits.is_good_name(name):
        reason = why_unreadable(name) or f"“{name}” already means something in templates"
        raise EditError(f"{reason}. Choose another name.")


def _rekeyed(mapping: dict[str, Json], names: Mapping[str, str]) -> dict[str, Json]:
    if mapping.keys().isdisjoint(names):
        return mapping
    stale = set(names.values()) - names.keys()
    return {names.get(key, key): value for key, value in mapping.items() if key not in stale}


def rewritten(nodes: list[Any], *rewrites: references.Rewrite) -> list[Any]:
    def in_turn(text: str, kind: str) -> str:
        for rewrite in rewrites:
            text = rewrite(text, kind)
        return text

    return [references.rewrite_node(node, in_turn) if isinstance(node, dict) else node for node in nodes]


def _naming(nodes: list[Any], names: Collection[str]) -> list[Any]:
    """The nodes that may refer to one of the names. Walking every node's templates is slow in a large graph."""
    if len(names) > _MOST_NAMES_SOUGHT or not all(map(str.isidentifier, names)):
        return nodes
    mention = re.compile(rf"(?:{'|'.join(names)})\b").search
    return [node for node in nodes if mention(repr(node))]


def results_by_node(graph: GraphIndex) -> set[str]:
    """The keys whose values have node ids as their fields."""
    gatherers = (
        node for node, data in graph.nodes.items() if (model := type_in(data)) and model.gives_results_by_node(data)
    )
    return {key for node in gatherers if (key := graph.result_key(node))}


def rename_all(graph: GraphIndex, ids: Mapping[str, str], keys: Mapping[str, str]) -> Document:
    """Rename nodes and keys at once, unchecked. A node whose id and key part ways names its key as `output`."""
    listing = (name for name in ids if graph.nodes.get(name, {}).get("on_item_error", "fail") != "fail")
    keys = {item_errors_key(name): item_errors_key(ids[name]) for name in listing} | dict(keys)
    replacements, renamed = {}, ids.keys() | keys.keys()
    for name in renamed & graph.nodes.keys():
        node = graph.nodes[name]
        new = node | {"id": ids[name]} if name in ids else node
        if not node.get("output") and graph.result_key(name) and keys.get(name, name) != ids.get(name, name):
            new = new | {"output": name}
        replacements[id(node)] = new
    nodes = [replacements.get(id(node), node) for node in graph.listed("nodes")]
    concerned = _naming(nodes, renamed)
    holders = results_by_node(graph) if ids else set()
    changed = rewritten(concerned, references.renaming_mentions(ids, holders), references.renaming(keys))
    replacements = dict(zip(map(id, concerned), changed, strict=True))
    wires = (edge for node in ids for edge in graph.incoming(node) + graph.outgoing(node))
    ends = {edge: EdgeId(ids.get(edge[0], edge[0]), edge[1], ids.get(edge[2], edge[2])) for edge in wires}
    parts: dict[str, Json] = {
        "nodes": [replacements.get(id(node), node) for node in nodes],
        "edges": edits.redirected(graph, {a: b for a, b in ends.items() if a != b}),
    }
    parts |= {"layout": _rekeyed(graph.mapped("layout"), ids), "state": _rekeyed(graph.mapped("state"), keys)}
    data = edits.with_parts(graph, **{key: part for key, part in parts.items() if part})
    data = triggers.with_inputs_renamed(data, keys)
    message = str(graph.mapped("chat").get("input"))
    return with_value(data, ("chat", "input"), keys[message]) if message in keys else data


def owns_key(graph: GraphIndex, node: str) -> bool:
    """A key that is declared, or that others write too, is not this node's own, and keeps its name."""
    shared = node in graph.mapped("state") or any(other.get("output") == node for other in graph.nodes.values())
    return node in graph.nodes and graph.result_key(node) == node and not shared


def rename_node(graph: GraphIndex, old: str, new: str) -> Document:
    node = edits.node_of(graph, old)
    if new == old:
        return graph.data
    _check_name(new)
    if new in graph.nodes:
        raise EditError(f"Another node is already called “{new}”.")
    if node.get("id") != old:  # A stand-in id, to which nothing refers.
        renamed = GraphIndex(edits.set_setting(graph, old, "id", new))
        return edits.with_parts(renamed, layout=_rekeyed(graph.full_layout(), {old: new}))
    keys = {old: new} if owns_key(graph, old) else {}
    if keys and new in graph.names():
        raise EditError(f"“{new}” is already a key of the state. Choose another name.")
    return rename_all(graph, {old: new}, keys)


def rename_key(graph: GraphIndex, old: str, new: str) -> Document:
    if new == old:
        return graph.data
    _check_name(new)
    if new in graph.mapped("state") or any(graph.result_key(node) == new for node in graph.nodes):
        raise EditError(f"“{new}” is already a key of the state. Choose another name.")
    return rename_all(graph, {}, {old: new})


def rename_input(graph: GraphIndex, node: str, old: str, new: str) -> Document:
    """Follow the renaming of a key inside a subgraph node, if it is one of its inputs."""
    settings = graph.nodes[node]
    return edits.replace_node(graph, node, _with_texts(settings, "input", lambda name: new if name == old else name))


def rename_port(graph: GraphIndex, node: str, old: str, new: str) -> Document:
    settings = edits.node_of(graph, node)
    if new == old:
        return graph.data
    if not new.strip():
        raise EditError("A port needs a name.")
    if new in (*graph.ports(node), *SPECIAL_PORTS):
        raise EditError(f"This node already has a port “{new}”.")
    marked = _with_texts(settings, "port", lambda name: new if name == old else name)
    # A type that works out its own ports may leave them unmarked, so each text that is the name is tried.
    unmarked = (with_value(settings, path, new) for path, text in texts_in(settings) if text == old and path != ("id",))
    for changed in (marked, *unmarked):
        if ports_of(changed) == tuple(new if port == old else port for port in graph.ports(node)) != graph.ports(node):
            return _follow_port(GraphIndex(edits.replace_node(graph, node, changed), graph), node, old, new)
    raise EditError(f"The port “{old}” is part of this type of node, and cannot be renamed.")


def set_setting_and_ports(graph: GraphIndex, node: str, path: JsonPath, value: Json) -> Document:
    """Change a setting. If that amounts to retyping the name of one port, its wires follow."""
    before = edits.node_of(graph, node)
    data = edits.replace_node(graph, node, after := with_value(before, path, value))
    old_ports, new_ports = ports_of(before), ports_of(after)
    ports = [(old, new) for old, new in zip(old_ports, new_ports, strict=False) if old != new]
    if len(old_ports) != len(new_ports) or len(ports) != 1:
        return data
    texts = [(old, new) for (_, old), (_, new) in zip(texts_in(before), texts_in(after), strict=False) if old != new]
    return _follow_port(GraphIndex(data, graph), node, *ports[0]) if texts == ports else data


def _follow_port(graph: GraphIndex, node: str, old: str, new: str) -> Document:
    wires = {edge: edge._replace(port=new) for edge in graph.outgoing(node) if edge.port == old}
    parts = {"edges": edits.redirected(graph, wires)}
    key = graph.result_key(node)  # The result may be the port's name, so templates may compare against it.
    if key and [other for other in graph.nodes if graph.result_key(other) == key] == [node]:
        parts["nodes"] = rewritten(graph.listed("nodes"), references.renaming_value(key, old, new))
    return edits.with_parts(graph, **parts)


def rename_source(graph: GraphIndex, old: str, new: str) -> Document:
    """Rename a source of tools, and so `old.tool` wherever a node names it."""
    _check_identifier(new, graph.mapped("tools"))
    is_graph = "graph" in as_dict(graph.mapped("tools").get(old))

    def renamed(tool: str) -> str:
        return new + tool.removeprefix(old) if tool.startswith(f"{old}.") or (is_graph and tool == old) else tool

    data = edits.with_parts(graph, tools=_rekeyed(graph.mapped("tools"), {old: new}))
    return _in_all_nodes(data, "tool", renamed, lambda inline: old in as_dict(inline.get("tools")))


def rename_secret(graph: GraphIndex, old: str, new: str) -> Document:
    _check_identifier(new, graph.listed("secrets"))

    def renamed(text: str) -> str:
        return SECRET.sub(lambda found: inserting(f"secrets.{new}") if found[1] == old else found[0], text)

    data = edits.with_parts(graph, secrets=[new if name == old else name for name in graph.listed("secrets")])
    data = triggers.with_secret_renamed(data, old, new)
    for path, text in texts_in(graph.mapped("tools"), ("tools",)):
        data = with_value(data, path, renamed(text))
    return _in_all_nodes(data, "arguments", renamed, lambda inline: old in as_list(inline.get("secrets")))


def _with_texts(node: dict[str, Json], kind: TemplateKind | NameKind, change: Callable[[str], str]) -> dict[str, Json]:
    model = type_in(node)
    return model.with_texts_changed(node, [kind], lambda text, _: change(text)) if model else node


def _in_all_nodes(
    data: Document, kind: TemplateKind | NameKind, change: Callable[[str], str], has_own: Callable[[Document], bool]
) -> Document:
    """Change texts in inline graphs too, which borrow tools and secrets, unless one `has_own` of that name."""
    nodes = []
    for node in as_list(data.get("nodes")):
        node = _with_texts(node, kind, change)
        setting, inline = included_in(node) or ("", None)
        if isinstance(inline, dict) and not has_own(inline):
            node = with_value(node, setting, _in_all_nodes(inline, kind, change, has_own))
        nodes.append(node)
    return dict(with_value(data, "nodes", nodes)) if nodes else data
