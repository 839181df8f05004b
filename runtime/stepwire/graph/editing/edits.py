"""The basic edits. Each takes a graph and returns a new document that shares whatever it left alone."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from stepwire.graph.editing.card_size import Point
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import FORMAT, Document
from stepwire.graph.names import why_unreadable
from stepwire.graph.settings import RESERVED
from stepwire.values import Json
from stepwire.values.updates import EditError, JsonPath, numbered_name, with_value

_TEMPLATE_WORDS = ("and", "or", "in", "is", "if", "else", "self", "loop", "range", "dict", "namespace")
_KEY_ORDER = (
    *("$schema", "format", "name", "description"),
    *("state", "tools", "access", "secrets", "triggers", "chat", "limits"),
)
_PARTS = ("nodes", "edges", "layout", "annotations")


def new_graph() -> Document:
    return {"format": FORMAT, "nodes": [{"id": "start", "type": "start"}], "edges": [], "layout": {"start": [0, 0]}}


def set_graph_setting(data: Document, path: JsonPath, value: Any) -> Document:
    """As `with_value`, but a new top-level key goes where a person would write it, not after the layout."""
    changed: Document = with_value(data, path, value)
    order = _KEY_ORDER + _PARTS
    if len(changed) <= len(data) or (added := next(reversed(changed))) not in order:
        return changed
    keys, later = list(data), order[order.index(added) :]
    keys.insert(next((number for number, key in enumerate(keys) if key in later), len(keys)), added)
    return {key: changed[key] for key in keys}


def with_parts(graph: GraphIndex, **parts: list[Any] | dict[str, Json]) -> Document:
    """Replace top-level lists and objects, such as `nodes`. An empty one is not added to a file that lacks it."""
    data = graph.data
    for key, value in parts.items():
        if not isinstance(data.get(key, value), type(value)):
            raise EditError(f"The file's “{key}” has the wrong shape, and this edit would lose it. Mend it as text.")
        if key in data:
            data = data if data[key] is value else data | {key: value}
        elif value:
            data = set_graph_setting(data, key, value)
    return data


def node_of(graph: GraphIndex, node: str) -> dict[str, Json]:
    if node not in graph.nodes:
        raise EditError(f"There is no node '{node}' any more.")
    return graph.nodes[node]


def _swapped(items: list[Any], old: dict[str, Json], new: dict[str, Json]) -> list[Any]:
    return items if new is old else [new if item is old else item for item in items]


def replace_node(graph: GraphIndex, node: str, settings: dict[str, Json]) -> Document:
    return with_parts(graph, nodes=_swapped(graph.listed("nodes"), node_of(graph, node), settings))


def set_setting(graph: GraphIndex, node: str, path: JsonPath, value: Any) -> Document:
    return replace_node(graph, node, with_value(node_of(graph, node), path, value))


def set_edge_setting(graph: GraphIndex, edge: EdgeId, path: JsonPath, value: Any) -> Document:
    if edge not in graph.edges:
        raise EditError("That wire is gone.")
    old = graph.edges[edge]
    return with_parts(graph, edges=_swapped(graph.listed("edges"), old, with_value(old, path, value)))


def is_good_name(name: str) -> bool:
    """Whether a node or a key can have this name, with templates reading it for nothing else."""
    return name.isidentifier() and name not in (*RESERVED, *_TEMPLATE_WORDS) and not why_unreadable(name)


def fresh_name(wanted: str, taken: Container[str]) -> str:
    """A good name that is not taken: `fetch`, else `fetch_2`, `fetch_3` and so on."""
    return numbered_name(wanted if is_good_name(wanted) else "node", taken)


def point(at: Point) -> list[int]:
    return [round(at[0]), round(at[1])]


def add_node(graph: GraphIndex, node: str, node_type: str, at: Point, settings: dict[str, Json]) -> Document:
    kind = kind_of(node_type)
    if kind.role in ("start", "catch") and (present := graph.with_role(kind.role)):
        raise EditError(f"A graph has only one {kind.label} node, and this one has '{present[0]}'.")
    starter = deepcopy(kind.model.starter) if kind.model else {}
    nodes = [*graph.listed("nodes"), {"id": node, "type": node_type} | starter | settings]
    return with_parts(graph, nodes=nodes, layout=graph.full_layout() | {node: point(at)})


def move(graph: GraphIndex, positions: Mapping[str, Point]) -> Document:
    moved = {node: point(at) for node, at in positions.items() if at != graph.positions[node]}
    return with_parts(graph, layout=graph.full_layout() | moved) if moved else graph.data


def shifted(
    graph: GraphIndex, nodes: Iterable[str], annotations: Iterable[int], by: Point
) -> tuple[dict[str, Point], dict[int, list[float]]]:
    """Where nodes and annotations would be after a move."""
    (dx, dy), at = by, graph.positions
    rects = {number: graph.annotations[number]["rect"] for number in annotations}
    moved = {number: [x + dx, y + dy, width, height] for number, (x, y, width, height) in rects.items()}
    return {node: (at[node][0] + dx, at[node][1] + dy) for node in nodes}, moved


def shift(graph: GraphIndex, nodes: Iterable[str], annotations: Iterable[int], by: Point) -> Document:
    positions, rects = shifted(graph, nodes, annotations, by)
    return annotate(
        GraphIndex(move(graph, positions), graph), {number: {"rect": rect} for number, rect in rects.items()}
    )


def remove(
    graph: GraphIndex, nodes: Iterable[str] = (), edges: Iterable[EdgeId] = (), annotations: Collection[int] = ()
) -> Document:
    gone = {node for node in nodes if node in graph.nodes}
    cut = {*edges, *(edge for node in gone for edge in graph.incoming(node) + graph.outgoing(node))}
    parts: dict[str, Json] = {}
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


def edge_dict(edge: EdgeId, old: dict[str, Json] | None = None) -> dict[str, Json]:
    """The file's form of an edge, keeping the other settings and the key order of the one that it replaces."""
    old = old or {}
    port = {"port": edge.port} if edge.port != "next" or old.get("port") == "next" else {}
    new = {"from": edge.source} | port | {"to": edge.target}
    if ("port" in old) == bool(port):
        return old | new
    return new | {key: value for key, value in old.items() if key not in ("from", "port", "to")}


def refusal(graph: GraphIndex, edge: EdgeId) -> str | None:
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


def add_edge(graph: GraphIndex, edge: EdgeId) -> Document:
    if reason := refusal(graph, edge):
        raise EditError(reason)
    return with_parts(graph, edges=[*graph.listed("edges"), edge_dict(edge)], layout=graph.full_layout())


def move_edge(graph: GraphIndex, old: EdgeId, new: EdgeId) -> Document:
    """The edge keeps its place in the file, which is its turn at a join."""
    if new == old:
        return graph.data
    if reason := refusal(graph, new):
        raise EditError(reason)
    return with_parts(graph, edges=redirected(graph, {old: new}), layout=graph.full_layout())


def redirected(graph: GraphIndex, changes: Mapping[EdgeId, EdgeId]) -> list[Any]:
    edges = graph.listed("edges")
    if not changes:
        return edges
    return [
        edge_dict(changes[name], edge) if (name := graph.name_of(edge)) and name in changes else edge for edge in edges
    ]


def order_inputs(graph: GraphIndex, node: str, order: Sequence[EdgeId]) -> Document:
    if sorted(order) != sorted(graph.incoming(node)):
        raise EditError(f"The wires into '{node}' have changed meanwhile.")
    edges = graph.listed("edges").copy()
    slots = [number for number, edge in enumerate(edges) if graph.name_of(edge) in order]
    ranks: dict[EdgeId | None, int] = {edge: rank for rank, edge in enumerate(order)}
    for slot, edge in zip(slots, sorted((edges[n] for n in slots), key=lambda e: ranks[graph.name_of(e)]), strict=True):
        edges[slot] = edge
    return with_parts(graph, edges=edges)


def annotate(graph: GraphIndex, changes: Mapping[int, dict[str, Json]]) -> Document:
    """Change the fields of notes and frames by number; the number after the last adds one."""
    notes = graph.listed("annotations").copy()
    for number, fields in changes.items():
        notes[number : number + 1] = [graph.annotations.get(number, {}) | fields]
    return with_parts(graph, annotations=notes) if changes else graph.data
