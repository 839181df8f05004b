"""Joins two versions of a graph that were edited apart: *mine*, the user's, and *theirs*. Both began as the *base*.

Nodes are matched by id and wires by their ends, and objects are merged entry by entry. Where both sides changed one
value in different ways, mine stays and the place is reported as a conflict. So nothing of mine is ever lost.
"""

from collections.abc import Mapping
from typing import NamedTuple

from stepwire.graph.editing import edits
from stepwire.graph.editing.changes import alike
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import Document
from stepwire.values import Json
from stepwire.values.updates import REMOVE

Place = tuple[object, ...]


class Merged(NamedTuple):
    data: Document
    conflicts: list[str]
    """Where their change was left out, such as `draft.prompt`."""


def merge(base: Document, mine: Document, theirs: Document) -> Merged:
    if mine is base or theirs is base:
        return Merged(theirs if mine is base else mine, [])
    conflicts: list[Place] = []
    old, own, other = (_by_name(GraphIndex(data)) for data in (base, mine, theirs))
    merged = _merged_entries(old, own, other, (), conflicts)
    nodes, wires = dict(merged["nodes"]), dict(merged["edges"])
    for wire in [wire for wire in wires if wire not in old["edges"]]:
        for end in {wire.source, wire.target}.intersection(old["nodes"]).difference(nodes):
            conflicts.append(("nodes", end))  # One side wired a node that the other removed.
            if end in own["nodes"]:
                nodes[end] = own["nodes"][end]
            else:
                wires.pop(wire, None)
    spared = (nodes.keys() & old["nodes"].keys()) - other["nodes"].keys()
    for wire, settings in own["edges"].items():  # A node that stays against their will keeps its wires.
        if {wire.source, wire.target} & spared and {wire.source, wire.target} <= nodes.keys():
            wires[wire] = settings
    parts = {"nodes": list(nodes.values()), "edges": list(wires.values())}
    names = [_name_of(place) for place in conflicts if place[0] != "layout"]
    return Merged(merged | parts, list(dict.fromkeys(names)))


def _by_name(graph: GraphIndex) -> Document:
    return edits.with_parts(graph, layout=graph.full_layout()) | {"nodes": graph.nodes, "edges": graph.edges}


def _merged(base: Json, mine: Json, theirs: Json, place: Place, conflicts: list[Place]) -> Json:
    """REMOVE stands for a value that a version lacks."""
    key = place[-1]
    if isinstance(mine, dict) and isinstance(theirs, dict) and not _is_retyped(base, mine, theirs, place):
        return _merged_entries(base if isinstance(base, dict) else {}, mine, theirs, place, conflicts)
    if alike(theirs, base, key) or alike(theirs, mine, key):
        return mine
    if alike(mine, base, key):
        return theirs
    conflicts.append(place)
    return mine


def _is_retyped(base: Json, mine: Document, theirs: Document, place: Place) -> bool:
    """Whether these are different nodes with one id, whose settings must not be mixed."""
    return len(place) == 2 and place[0] == "nodes" and (base is REMOVE or mine.get("type") != theirs.get("type"))


def _merged_entries(
    base: Mapping[Json, Json], mine: Mapping[Json, Json], theirs: Mapping[Json, Json], at: Place, conflicts: list[Place]
) -> dict[Json, Json]:
    """The order of wires counts at a join, so it is theirs if only they changed it."""
    is_reordered = [key for key in mine if key in base] != [key for key in base if key in mine]
    merged = {}
    for key in {**mine, **theirs} if is_reordered else {**theirs, **mine}:
        old, own, other = (side.get(key, REMOVE) for side in (base, mine, theirs))
        if (value := _merged(old, own, other, (*at, key), conflicts)) is not REMOVE:
            merged[key] = value
    is_mine = list(merged) == list(mine) and all(merged[key] is mine[key] for key in mine)
    return mine if is_mine and isinstance(mine, dict) else merged


def _name_of(place: Place) -> str:
    if len(place) > 1 and isinstance(wire := place[1], EdgeId):
        return f"the wire from {wire.source} to {wire.target}"
    return ".".join(map(str, place[1:] if place[0] == "nodes" else place))
