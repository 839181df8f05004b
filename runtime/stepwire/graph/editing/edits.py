"""The basic edits. Each takes a graph and returns a new dict that shares whatever it left alone."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from copy import deepcopy
from itertools import count
from typing import Any, Final, TypeAlias

from stepwire.graph.editing.index import EdgeId, EditError, Graph, Json, Point
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import FORMAT
from stepwire.graph.settings import RESERVED

Path: TypeAlias = str | Sequence[str | int]

REMOVE: Final = object()
"""As a value: take the setting out."""

_CONSTANTS = ("true", "false", "none", "True", "False", "None")
TEMPLATE_WORDS = (
    *_CONSTANTS,
    "not",
    "and",
    "or",
    "in",
    "is",
    "if",
    "else",
    "self",
    "loop",
    "range",
    "dict",
    "namespace",
)
_KEY_ORDER = ("$schema", "format", "name", "description", "state", "tools", "access", "secrets", "chat", "limits")
_PARTS = ("nodes", "edges", "layout", "annotations")


def new_graph() -> Json:
    return {"format": FORMAT, "nodes": [{"id": "start", "type": "start"}], "edges": [], "layout": {"start": [0, 0]}}


def same(one: Any, other: Any) -> bool:
    """Equal as JSON text is, where 1 is not true and the order of keys counts."""
    if one is other:
        return True
    if type(one) is not type(other) or one != other:
        return False
    if isinstance(one, dict):
        return list(one) == list(other) and all(map(same, one.values(), other.values()))
    return not isinstance(one, list) or all(map(same, one, other))


def assoc(data: Any, path: Path, value: Any) -> Any:
    """A copy with the value at the path, or the same object if it was there already. Missing objects are made."""
    key, *rest = (path,) if isinstance(path, str) else path
    if isinstance(key, int):
        items = data if isinstance(data, list) else []
        old = items[key] if key < len(items) else REMOVE
    else:
        fields = data if isinstance(data, dict) else {}
        old = fields.get(key, REMOVE)
    new = assoc(old, rest, value) if rest else value
    if new is old or (not rest and same(new, old)):
        return data
    if isinstance(key, int):
        return [*items[:key], *([] if new is REMOVE else [new]), *items[key + 1 :]]
    return {name: item for name, item in fields.items() if name != key} if new is REMOVE else fields | {key: new}


def set_graph_setting(data: Json, path: Path, value: Any) -> Json:
    """As `assoc`, but a new top-level key goes where a person would write it, not after the layout."""
    changed: Json = assoc(data, path, value)
    order = _KEY_ORDER + _PARTS
    if len(changed) <= len(data) or (added := next(reversed(changed))) not in order:
        return changed
    keys, later = list(data), order[order.index(added) :]
    keys.insert(next((number for number, key in enumerate(keys) if key in later), len(keys)), added)
    return {key: changed[key] for key in keys}


def with_parts(graph: Graph, **parts: list[Any] | Json) -> Json:
    """Replace top-level lists and objects."""
    data = graph.data
    for key, value in parts.items():
        if not isinstance(data.get(key, value), type(value)):
            raise EditError(f"The file's “{key}” has the wrong shape, and this edit would lose it. Mend it as text.")
        if key in data:
            data = data if data[key] is value else data | {key: value}
        elif value:
            data = set_graph_setting(data, key, value)
    return data


def node_of(graph: Graph, node: str) -> Json:
    if node not in graph.nodes:
        raise EditError(f"There is no node '{node}' any more.")
    return graph.nodes[node]


def _swapped(items: list[Any], old: Json, new: Json) -> list[Any]:
    return items if new is old else [new if item is old else item for item in items]


def set_setting(graph: Graph, node: str, path: Path, value: Any) -> Json:
    old = node_of(graph, node)
    return with_parts(graph, nodes=_swapped(graph.listed("nodes"), old, assoc(old, path, value)))


def set_edge_setting(graph: Graph, edge: EdgeId, path: Path, value: Any) -> Json:
    if edge not in graph.edges:
        raise EditError("That wire is gone.")
    old = graph.edges[edge]
    return with_parts(graph, edges=_swapped(graph.listed("edges"), old, assoc(old, path, value)))


def fresh_name(wanted: str, taken: Container[str]) -> str:
    """`fetch`, else `fetch_2`, `fetch_3` and so on."""
    if not wanted.isidentifier() or wanted in RESERVED or wanted in TEMPLATE_WORDS:
        wanted = "node"
    if wanted not in taken:
        return wanted
    stem, _, number = wanted.rpartition("_")
    stem, first = (stem, int(number) + 1) if stem and number.isdecimal() else (wanted, 2)
    return next(name for number in count(first) if (name := f"{stem}_{number}") not in taken)


def point(at: Point) -> list[int]:
    return [round(at[0]), round(at[1])]


def add_node(graph: Graph, node: str, node_type: str, at: Point, settings: Json) -> Json:
    kind = kind_of(node_type)
    if kind.role in ("start", "catch") and (present := graph.with_role(kind.role)):
        raise EditError(f"A graph has only one {kind.label} node, and this one has '{present[0]}'.")
    starter = deepcopy(kind.model.starter) if kind.model else {}
    nodes = [*graph.listed("nodes"), {"id": node, "type": node_type} | starter | settings]
    return with_parts(graph, nodes=nodes, layout=graph.full_layout() | {node: point(at)})


def move(graph: Graph, positions: Mapping[str, Point]) -> Json:
    moved = {node: point(at) for node, at in positions.items() if at != graph.positions[node]}
    return with_parts(graph, layout=graph.full_layout() | moved) if moved else graph.data


def shifted(
    graph: Graph, nodes: Iterable[str], annotations: Iterable[int], by: Point
) -> tuple[dict[str, Point], dict[int, list[float]]]:
    """Where nodes and annotations would be after a move."""
    (dx, dy), at = by, graph.positions
    rects = {number: graph.annotations[number]["rect"] for number in annotations}
    moved = {number: [x + dx, y + dy, width, height] for number, (x, y, width, height) in rects.items()}
    return {node: (at[node][0] + dx, at[node][1] + dy) for node in nodes}, moved


def shift(graph: Graph, nodes: Iterable[str], annotations: Iterable[int], by: Point) -> Json:
    positions, rects = shifted(graph, nodes, annotations, by)
    return annotate(Graph(move(graph, positions), graph), {number: {"rect": rect} for number, rect in rects.items()})


def remove(
    graph: Graph, nodes: Iterable[str] = (), edges: Iterable[EdgeId] = (), annotations: Collection[int] = ()
) -> Json:
    gone = {node for node in nodes if node in graph.nodes}
    cut = {*edges, *(edge for node in gone for edge in graph.incoming(node) + graph.outgoing(node))}
    parts: Json = {}
    if gone:
        objects = {id(graph.nodes[node]) for node in gone}
        parts["nodes"] = [node for node in graph.listed("nodes") if id(node) not in objects]
        parts["layout"] = {node: at for node, at in graph.full_layout().items() if node not in gone}
    if not cut.isdisjoint(graph.edges):
        parts["edges"] = [edge for edge in graph.listed("edges") if graph.name_of(edge) not in cut]
        parts.setdefault("layout", graph.full_layout())
    if annotations:
        parts["annotations"] = [note for n, note in enumerate(graph.listed("annotations")) if n not in annotations]
    return with_parts(graph, **parts)


def edge_dict(edge: EdgeId, old: Json | None = None) -> Json:
    """The file's form of an edge, keeping the other settings and the key order of the one that it replaces."""
    old = old or {}
    port = {"port": edge.port} if edge.port != "next" or old.get("port") == "next" else {}
    new = {"from": edge.source} | port | {"to": edge.target}
    if ("port" in old) == bool(port):
        return old | new
    return new | {key: value for key, value in old.items() if key not in ("from", "port", "to")}


def refusal(graph: Graph, edge: EdgeId) -> str | None:
    """Why this wire cannot be drawn."""
    source, port, target = edge
    if missing := [node for node in (source, target) if node not in graph.nodes]:
        return f"There is no node '{missing[0]}'."
    if graph.kind(source).role == "end":
        return "An End node ends its branch, so no wire leaves it."
    if graph.kind(target).role == "start":
        return "Nothing leads into Start. To repeat steps, wire back to the first of them."
    if graph.kind(target).role == "catch":
        return "A Catch node takes no wires: it runs by itself when a step fails."
    if graph.kind(source).known and port not in (*graph.ports(source), "error", "limit"):
        return f"'{source}' has no port '{port}' any more."
    if "#" in source + target:
        return "Give this node an id of its own first."
    return "These two are already connected." if edge in graph.edges else None


def add_edge(graph: Graph, edge: EdgeId) -> Json:
    if reason := refusal(graph, edge):
        raise EditError(reason)
    return with_parts(graph, edges=[*graph.listed("edges"), edge_dict(edge)], layout=graph.full_layout())


def move_edge(graph: Graph, old: EdgeId, new: EdgeId) -> Json:
    """The edge keeps its place in the file, which is its turn at a join."""
    if new == old:
        return graph.data
    if reason := refusal(graph, new):
        raise EditError(reason)
    return with_parts(graph, edges=redirected(graph, {old: new}), layout=graph.full_layout())


def redirected(graph: Graph, changes: Mapping[EdgeId, EdgeId]) -> list[Any]:
    edges = graph.listed("edges")
    if not changes:
        return edges
    return [
        edge_dict(changes[name], edge) if (name := graph.name_of(edge)) and name in changes else edge for edge in edges
    ]


def order_inputs(graph: Graph, node: str, order: Sequence[EdgeId]) -> Json:
    if sorted(order) != sorted(graph.incoming(node)):
        raise EditError(f"The wires into '{node}' have changed meanwhile.")
    edges = graph.listed("edges").copy()
    slots = [number for number, edge in enumerate(edges) if graph.name_of(edge) in order]
    ranks: dict[EdgeId | None, int] = {edge: rank for rank, edge in enumerate(order)}
    for slot, edge in zip(slots, sorted((edges[n] for n in slots), key=lambda e: ranks[graph.name_of(e)]), strict=True):
        edges[slot] = edge
    return with_parts(graph, edges=edges)


def annotate(graph: Graph, changes: Mapping[int, Json]) -> Json:
    """Change the fields of notes and frames by number; the number after the last adds one."""
    notes = graph.listed("annotations").copy()
    for number, fields in changes.items():
        notes[number : number + 1] = [graph.annotations.get(number, {}) | fields]
    return with_parts(graph, annotations=notes) if changes else graph.data
