"""What differs between two versions of a graph, as their author sees it: nodes, wires and settings, but no layout."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

from stepwire.graph.editing import edits, layout
from stepwire.graph.editing.card_size import card_height
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import ONLY_DRAWN, TEXT_SETTINGS, Document
from stepwire.values import Json
from stepwire.values.updates import REMOVE, joined_lines

Fate: TypeAlias = Literal["added", "changed", "removed"]


class Changes(NamedTuple):
    nodes: dict[str, Fate]
    wires: dict[EdgeId, Fate]
    settings: dict[str, tuple[Json, Json]]
    """The graph's own, before and after, by a name such as `state.topic`. None stands for one that is not set."""

    def __bool__(self) -> bool:
        return bool(self.nodes or self.wires or self.settings)


def comparable(value: Json, key: object = None) -> Json:
    """Equal for values that mean the same: saving turns a long text into a list of lines. `key` is the value's own."""
    if isinstance(value, dict):
        return {name: comparable(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return joined_lines(value) if key in TEXT_SETTINGS else [comparable(item) for item in value]
    return (value,) if isinstance(value, bool) else value  # In Python, True equals 1.


def alike(one: Json, other: Json, key: object = None) -> bool:
    return one is other or comparable(one, key) == comparable(other, key)


def changes(before: GraphIndex, after: GraphIndex) -> Changes:
    nodes = {name: fate for name in before.nodes | after.nodes if (fate := _fate(before.nodes, after.nodes, name))}
    wires = {wire: fate for wire in before.edges | after.edges if (fate := _fate(before.edges, after.edges, wire))}
    for node in before.nodes.keys() & after.nodes.keys():  # The order of its wires decides what a join gives.
        old, new = ([wire for wire in graph.incoming(node) if wire not in wires] for graph in (before, after))
        wires |= dict.fromkeys(new if old != new else (), "changed")
    return Changes(nodes, wires, changed_entries(_settings(before.data), _settings(after.data)))


def changed_entries(before: Mapping[str, Json], after: Mapping[str, Json]) -> dict[str, tuple[Json, Json]]:
    return {key: (before.get(key), after.get(key)) for key in {**before, **after} if _fate(before, after, key)}


def _fate(before: Mapping[Json, Json], after: Mapping[Json, Json], key: object) -> Fate | None:
    if alike(before.get(key, REMOVE), after.get(key, REMOVE), key):
        return None
    return "added" if key not in before else "removed" if key not in after else "changed"


def _settings(data: Document) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for key, value in data.items():
        if key not in ("nodes", "edges", *ONLY_DRAWN):
            found |= (
                {f"{key}.{name}": item for name, item in value.items()} if isinstance(value, dict) else {key: value}
            )
    return found


def overlaid(before: GraphIndex, after: GraphIndex) -> Document:
    """For showing both at once: the later graph, with the removed nodes and wires put back where there is room."""
    graph = after
    for name in [name for name in before.nodes if name not in after.nodes]:
        at = layout.free_spot(graph, before.positions[name], card_height(before.shown_ports(name)))
        nodes, places = [*graph.listed("nodes"), before.nodes[name]], graph.full_layout() | {name: edits.point(at)}
        graph = GraphIndex(edits.with_parts(graph, nodes=nodes, layout=places), graph)
    return edits.with_parts(graph, edges=list((after.edges | before.edges | after.edges).values()))
