"""Drawing a wire, and the help that comes with it: a new node refers to what it was wired from."""

from typing import NamedTuple

from stepwire.graph.editing import edits, guesses
from stepwire.graph.editing.card_size import CARD_WIDTH, COLUMN, Point, card_height
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.plan import reach
from stepwire.values.updates import EditError


class Loose(NamedTuple):
    """A wire held at one end: by this port of the node, or with no port by its input."""

    node: str
    port: str | None
    replaces: EdgeId | None = None
    into: EdgeId | None = None
    """The port's present wire, if a new node is to go into that rather than begin a branch beside it."""


def next_after(graph: GraphIndex, node: str, port: str) -> Loose:
    """Where the next step goes. After a branch's last step, that is before its End, which then gives the new result."""
    wires = [wire for wire in graph.outgoing(node) if wire.port == port]
    if len(wires) != 1 or graph.kind(node).role or (end := wires[0].target) not in graph.with_role("end"):
        return Loose(node, port)
    return Loose(node, port, into=wires[0] if len(graph.incoming(end)) == 1 else None)


def connect(graph: GraphIndex, edge: EdgeId) -> Document:
    """Add a wire. If it is the first into a node, that node is filled in."""
    data = edits.add_edge(graph, edge)
    return data if graph.incoming(edge.target) else guesses.fill_in(GraphIndex(data, graph), edge.target)


def reconnect(graph: GraphIndex, old: EdgeId, new: EdgeId) -> Document:
    """Move either end of a wire."""
    moved = GraphIndex(edits.move_edge(graph, old, new), graph)
    return graph.data if new == old else guesses.guess_again(graph, moved, new.target)


def attach(graph: GraphIndex, loose: Loose, node: str) -> Document:
    """Tie a loose wire to a node."""
    if loose.into and can_insert(graph, node):
        place = graph.positions[loose.into.target]
        if place[0] > graph.positions[loose.node][0]:  # The End will move on, and leave its place free.
            graph = GraphIndex(edits.move(graph, {node: place}), graph)
        return insert(graph, node, loose.into)
    if loose.port:
        edge = EdgeId(loose.node, loose.port, node)
    else:
        edge = EdgeId(node, next(iter(graph.ports(node)), "next"), loose.node)
    return reconnect(graph, loose.replaces, edge) if loose.replaces else connect(graph, edge)


def awaited_wires(graph: GraphIndex, node: str) -> list[EdgeId]:
    """The incoming wires that a node waits for. A wire that loops back is left out, since it begins a new round."""
    wires = graph.incoming(node)
    if len(wires) < 2:
        return wires
    before = reach(graph.with_role("start"), lambda one: () if one == node else graph.successors(one))
    after = reach([node], graph.successors)
    return [wire for wire in wires if wire.source != node and (wire.source in before or wire.source not in after)]


def can_insert(graph: GraphIndex, node: str) -> bool:
    wired = graph.incoming(node) or graph.outgoing(node)
    return not wired and graph.kind(node).has_input and bool(graph.ports(node))


def insert(graph: GraphIndex, node: str, edge: EdgeId) -> Document:
    """Put a node into a wire. The second half keeps the wire's place and limit, and later nodes make room."""
    if not can_insert(graph, node):
        raise EditError(f"'{node}' cannot go into a wire: it needs a free input and an output.")
    before, graph = graph, GraphIndex(connect(graph, edge._replace(target=node)), graph)
    graph = GraphIndex(edits.move_edge(graph, edge, EdgeId(node, graph.ports(node)[0], edge.target)), graph)
    graph = GraphIndex(_with_limit_wires_moved(graph, edge, node), graph)
    if graph.nodes[node] is not before.nodes[node]:  # It was filled in, so it works on what the wire carried.
        graph = GraphIndex(guesses.guess_again(before, graph, edge.target), graph)
    return _with_room_for(graph, node, edge)


def _with_limit_wires_moved(graph: GraphIndex, edge: EdgeId, node: str) -> Document:
    """A spent loop leaves by the `limit` of the node with the wire back, which may now be the inserted one."""
    way_back = graph.outgoing(node)[0]
    if way_back in awaited_wires(graph, edge.target) or edge.port == "limit":
        return graph.data
    wires = [wire for wire in graph.outgoing(edge.source) if wire.port == "limit"]
    moved = [wire._replace(source=node) for wire in wires]
    if any(wire not in awaited_wires(graph, wire.target) for wire in graph.outgoing(edge.source)):
        # It has another way back, for which it still needs its own.
        return edits.with_parts(graph, edges=[*graph.listed("edges"), *map(edits.edge_dict, moved)])
    return edits.with_parts(graph, edges=edits.redirected(graph, dict(zip(wires, moved, strict=True))))


def _with_room_for(graph: GraphIndex, node: str, edge: EdgeId) -> Document:
    at = graph.positions
    (source_x, source_y), (x, y), (target_x, target_y) = at[edge.source], at[node], at[edge.target]
    if target_x <= source_x:
        return graph.data
    if abs(y - source_y) < card_height(graph.shown_ports(edge.source)):
        x, y = max(x, source_x + COLUMN), source_y if source_y == target_y else y
    moves = {node: (x, y)}
    if target_x < x + CARD_WIDTH + (COLUMN - CARD_WIDTH) / 2:
        moves = pushed_on(graph, edge.target, x + COLUMN) | moves
    return edits.move(graph, moves)


def pushed_on(graph: GraphIndex, node: str, x: float) -> dict[str, Point]:
    """Where a node and those after it go, for it to stand at least this far to the right."""
    at = graph.positions
    left = at[node][0]
    later = reach([node], lambda one: (other for other in graph.successors(one) if at[other][0] >= left))
    return {one: (at[one][0] + max(x - left, 0), at[one][1]) for one in later}
