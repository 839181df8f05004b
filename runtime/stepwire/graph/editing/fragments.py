"""Copy and paste. What goes on the clipboard is itself a graph file, with the declarations that its nodes need."""

import os
from collections.abc import Collection
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

from stepwire.graph.editing import edits, paths, references, renames
from stepwire.graph.editing.card_size import Point, snapped
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import FORMAT, Document
from stepwire.graph.templates import texts_in
from stepwire.graph.validation import SECRET
from stepwire.values import Json
from stepwire.values.updates import REMOVE, EditError, with_value


class Pasted(NamedTuple):
    data: Document
    nodes: list[str]
    annotations: list[int]


def keys_used(graph: GraphIndex, nodes: Collection[str]) -> set[str]:
    return {name for n in nodes for text in references.texts_of(graph.nodes[n]) for name in references.names_in(*text)}


def extract(graph: GraphIndex, nodes: Collection[str], annotations: Collection[int] = ()) -> Document:
    chosen = {node: data for node, data in graph.nodes.items() if node in nodes}
    used = keys_used(graph, chosen) | {key for node in chosen if (key := graph.result_key(node))}
    texts = [text for _, text in texts_in(list(chosen.values()))]
    sources = {text.partition(".")[0] for text in texts}
    tools = {name: source for name, source in graph.mapped("tools").items() if name in sources}
    secrets = {name for text in texts + [text for _, text in texts_in(tools)] for name in SECRET.findall(text)}
    parts = {
        "state": {key: declared for key, declared in graph.mapped("state").items() if key in used},
        "tools": tools,
        "secrets": [name for name in graph.listed("secrets") if str(name) in secrets],
        "nodes": list(chosen.values()),
        "edges": [data for edge, data in graph.edges.items() if edge.source in chosen and edge.target in chosen],
        "layout": {node: edits.point(graph.positions[node]) for node in chosen},
        "annotations": [graph.annotations[number] for number in sorted(annotations)],
    }
    return {"format": FORMAT} | {key: part for key, part in parts.items() if part or key == "nodes"}


def corner(graph: GraphIndex) -> Point:
    """The top left of everything in the graph."""
    points = [*graph.positions.values(), *(note["rect"] for note in graph.annotations.values())]
    return min((at[0] for at in points), default=0), min((at[1] for at in points), default=0)


def paste(graph: GraphIndex, data: Document, at: Point, folder: Path = Path()) -> Pasted:
    """Ids that are taken become fresh ones, and the copies' wires and references follow. `folder` is the graph's."""
    fragment = GraphIndex(deepcopy(data))
    doubles = [n for role in ("start", "catch") if graph.with_role(role) for n in fragment.with_role(role)]
    fragment = GraphIndex(edits.remove(fragment, doubles))
    if not fragment.nodes and not fragment.annotations:
        raise EditError("A graph has only one Start and one Catch." if doubles else "There are no nodes to paste.")
    fragment = _with_own_keys(graph, _with_own_sources(graph, fragment, folder))
    in_use = graph.names()
    taken, ids = in_use | fragment.names(), {}
    for node in fragment.nodes:
        if node in in_use or "#" in node:
            ids[node] = edits.fresh_name(node.partition("#")[0], taken)
            taken.add(ids[node])
    shared = {*fragment.mapped("state"), *(str(node.get("output")) for node in fragment.nodes.values())}
    keys = {old: new for old, new in ids.items() if fragment.result_key(old) == old and old not in shared}
    copies = GraphIndex(
        renames.rename_all(GraphIndex(edits.with_parts(fragment, layout=fragment.full_layout())), ids, keys)
    )
    left, top = corner(copies)
    return merge(graph, copies, (snapped(at[0] - left), snapped(at[1] - top)))


def _with_own_keys(graph: GraphIndex, fragment: GraphIndex) -> GraphIndex:
    """Rename the keys that both graphs have but treat differently, such as a list here and a plain value there."""

    def rules(owner: GraphIndex, key: str) -> tuple[Json, Json]:
        return owner.declaration(key).get("merge", "replace"), owner.declaration(key).get("scope", "run")

    outputs = {output for node in fragment.nodes.values() if isinstance(output := node.get("output"), str)}
    for key in sorted((fragment.mapped("state").keys() | outputs) & graph.names()):
        if rules(graph, key) != rules(fragment, key):
            fresh = edits.fresh_name(key, graph.names() | fragment.names())
            fragment = GraphIndex(renames.rename_all(fragment, {}, {key: fresh}))
        elif key not in graph.mapped("state"):  # A node's result here, which the fragment must not declare anew.
            fragment = GraphIndex(with_value(fragment.data, ("state", key), REMOVE))
    return fragment


def _with_own_sources(graph: GraphIndex, fragment: GraphIndex, folder: Path) -> GraphIndex:
    """Rename the tool sources whose names stand for another file or server here."""

    def meaning(source: Json) -> Json:
        whole = paths.made_absolute({"tools": {"one": with_value(source, "data", REMOVE)}}, folder)
        return {place: os.path.normpath(text) for place, text in texts_in(whole)}

    for name, source in fragment.mapped("tools").items():
        if meaning(graph.mapped("tools").get(name, source)) != meaning(source):
            fresh = edits.fresh_name(name, graph.mapped("tools") | fragment.mapped("tools"))
            fragment = GraphIndex(renames.rename_source(fragment, name, fresh))
    return fragment


def merge(graph: GraphIndex, other: GraphIndex, shift: Point) -> Pasted:
    """Add another graph whose ids are all free. Where both declare a name, this graph's declaration stands."""
    dx, dy = shift
    notes = [
        note | {"rect": [note["rect"][0] + dx, note["rect"][1] + dy, *note["rect"][2:]]}
        for note in other.annotations.values()
    ]
    parts: dict[str, Json] = {}
    for key in ("state", "tools"):
        if added := {name: value for name, value in other.mapped(key).items() if name not in graph.mapped(key)}:
            parts[key] = graph.mapped(key) | added
    lists = {
        "secrets": [name for name in other.listed("secrets") if name not in graph.listed("secrets")],
        "nodes": list(other.nodes.values()),
        "edges": [data for edge, data in other.edges.items() if {edge.source, edge.target} <= other.nodes.keys()],
        "annotations": notes,
    }
    parts |= {key: graph.listed(key) + items for key, items in lists.items() if items}
    parts["layout"] = graph.full_layout() | {n: edits.point((x + dx, y + dy)) for n, (x, y) in other.positions.items()}
    first = len(graph.listed("annotations"))
    return Pasted(edits.with_parts(graph, **parts), list(other.nodes), list(range(first, first + len(notes))))
