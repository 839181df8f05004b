"""Renaming nodes, state keys and ports together with everything that refers to them."""

from collections.abc import Mapping
from typing import Any

from stepwire.graph.editing import edits, references
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.node_kinds import port_names
from stepwire.graph.file import Document
from stepwire.graph.node import SPECIAL_PORTS
from stepwire.graph.settings import RESERVED
from stepwire.values import Json
from stepwire.values.updates import EditError, with_value


def _check_name(name: str) -> None:
    if not name.isidentifier():
        raise EditError(f"“{name}” cannot be a name. Use letters, digits and _, and do not begin with a digit.")
    if name in RESERVED or name in edits.TEMPLATE_WORDS:
        raise EditError(f"“{name}” already means something in templates. Choose another name.")


def _rekeyed(mapping: dict[str, Json], names: Mapping[str, str]) -> dict[str, Json]:
    if mapping.keys().isdisjoint(names):
        return mapping
    stale = set(names.values()) - names.keys()
    return {names.get(key, key): value for key, value in mapping.items() if key not in stale}


def rewritten(nodes: list[Any], *rewrites: references.Rewrite) -> list[Any]:
    for rewrite in rewrites:
        nodes = [references.rewrite_node(node, rewrite) if isinstance(node, dict) else node for node in nodes]
    return nodes


def results_by_node(graph: GraphIndex) -> set[str]:
    """The keys whose values have node ids as their fields."""
    gatherers = (node for node, data in graph.nodes.items() if data.get("mode") == "object")
    return {key for node in gatherers if (key := graph.result_key(node))}


def rename_all(graph: GraphIndex, ids: Mapping[str, str], keys: Mapping[str, str]) -> Document:
    """Rename nodes and keys at once, unchecked. A node whose id and key part ways names its key as `output`."""
    replacements = {}
    for name, node in graph.nodes.items():
        new = node | {"id": ids[name]} if name in ids else node
        if not node.get("output") and graph.result_key(name) and keys.get(name, name) != ids.get(name, name):
            new = new | {"output": name}
        replacements[id(node)] = new
    nodes = [replacements.get(id(node), node) for node in graph.listed("nodes")]
    nodes = rewritten(nodes, references.renaming_mentions(ids, results_by_node(graph)), references.renaming(keys))
    ends = {edge: EdgeId(ids.get(edge[0], edge[0]), edge[1], ids.get(edge[2], edge[2])) for edge in graph.edges}
    parts: dict[str, Json] = {
        "nodes": nodes,
        "edges": edits.redirected(graph, {a: b for a, b in ends.items() if a != b}),
    }
    parts |= {"layout": _rekeyed(graph.mapped("layout"), ids), "state": _rekeyed(graph.mapped("state"), keys)}
    data = edits.with_parts(graph, **{key: part for key, part in parts.items() if part})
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
    inputs = graph.nodes[node].get("inputs")
    if not isinstance(inputs, dict) or old not in inputs:
        return graph.data
    return edits.set_setting(graph, node, "inputs", _rekeyed(inputs, {old: new}))


def rename_port(graph: GraphIndex, node: str, old: str, new: str) -> Document:
    settings = edits.node_of(graph, node)
    if new == old:
        return graph.data
    if not new.strip():
        raise EditError("A port needs a name.")
    if new in (*graph.ports(node), *SPECIAL_PORTS):
        raise EditError(f"This node already has a port “{new}”.")
    data = graph.data
    for path, name in port_names(settings):
        if name == old:
            data = edits.set_setting(GraphIndex(data, graph), node, path, new)
    wires = {edge: edge._replace(port=new) for edge in graph.outgoing(node) if edge.port == old}
    renamed = GraphIndex(data, graph)
    parts: dict[str, Json] = {"edges": edits.redirected(renamed, wires)}
    key = graph.result_key(node)  # The result is the port's name, so templates may compare against it.
    if key and [other for other in graph.nodes if graph.result_key(other) == key] == [node]:
        parts["nodes"] = rewritten(renamed.listed("nodes"), references.renaming_value(key, old, new))
    return edits.with_parts(renamed, **parts)
