"""Putting a pattern into a graph: with names of its own, wired in, and working on what comes before it."""

from typing import NamedTuple

from stepwire.graph.editing import edits, fragments, guesses, layout, references, renames, wiring
from stepwire.graph.editing.card_size import COLUMN, ROW_GAP, Point, card_height, snapped
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.patterns import Pattern
from stepwire.graph.file import Document
from stepwire.graph.settings import inserting
from stepwire.values.updates import EditError


class Placed(NamedTuple):
    data: Document
    nodes: list[str]
    input: str | None
    """The input that the graph gained, if it did."""


def place(graph: GraphIndex, pattern: Pattern, at: Point, where: wiring.Loose | EdgeId | None = None) -> Placed:
    """`where` is the port that it is to follow or the wire that it goes into; by default a Start that has no wire."""
    whole = _with_free_names(graph, pattern.graph)
    piece = GraphIndex(edits.remove(whole, whole.with_role("end")))
    entries, last = [node for node in piece.nodes if not piece.incoming(node)], list(piece.nodes)[-1]
    where = where or next((wiring.Loose(n, "next") for n in graph.with_role("start") if not graph.outgoing(n)), None)
    if isinstance(where, EdgeId):
        placed = _into_wire(graph, piece, entries, last, where)
    elif where and where.into:
        placed = _into_wire(graph, piece, entries, last, where.into)
    elif where:
        # Beside a whole flow from Start, an End of its own would only add an output.
        is_aside = graph.kind(where.node).role == "start" and graph.outgoing(where.node) and graph.with_role("end")
        piece = piece if is_aside else whole if whole.with_role("end") else _with_end(graph, piece, last)
        freed = GraphIndex(edits.remove(graph, edges=filter(None, [where.replaces])), graph)
        placed = _wired(_merged(freed, piece, entries[0], at), where.node, where.port or "next", entries)
    else:
        placed = _merged(graph, piece, entries[0], at)
    return _with_input(placed, piece, pattern, entries[0])


def _merged(graph: GraphIndex, piece: GraphIndex, first: str, at: Point) -> GraphIndex:
    """The input is left out, since the piece may turn out to need none."""
    stateless = GraphIndex(edits.with_parts(piece, state={}, layout=piece.full_layout()))
    return GraphIndex(fragments.merge(graph, stateless, _shift_to_free_place(graph, piece, at, first)).data, graph)


def _wired(graph: GraphIndex, source: str, port: str, targets: list[str]) -> GraphIndex:
    for target in targets:
        graph = GraphIndex(edits.add_edge(graph, EdgeId(source, port, target)), graph)
    return graph


def _into_wire(graph: GraphIndex, piece: GraphIndex, entries: list[str], last: str, wire: EdgeId) -> GraphIndex:
    """The later nodes make room, and the wire goes on from the piece's last node."""
    if wire not in wiring.awaited_wires(graph, wire.target):
        raise EditError("Several nodes cannot go into a loop's way back. Put them into another wire of the loop.")
    x, y = graph.positions[wire.source]
    width = max(left for left, _ in piece.positions.values()) + COLUMN
    moves = wiring.pushed_on(graph, wire.target, x + COLUMN + width) if graph.positions[wire.target][0] > x else {}
    placed = _merged(GraphIndex(edits.move(graph, moves), graph), piece, entries[0], (x + COLUMN, y))
    placed = _wired(placed, wire.source, wire.port, entries)
    placed = GraphIndex(edits.move_edge(placed, wire, EdgeId(last, "next", wire.target)), placed)
    return GraphIndex(guesses.guess_again(graph, placed, wire.target), placed)


def _with_free_names(graph: GraphIndex, data: Document) -> GraphIndex:
    piece, in_use, fresh = GraphIndex(data), graph.names(), {}
    for name in sorted(piece.names() & in_use):
        fresh[name] = edits.fresh_name(name, in_use | piece.names())
    return GraphIndex(renames.rename_all(piece, {old: fresh[old] for old in fresh if old in piece.nodes}, fresh))


def _with_end(graph: GraphIndex, piece: GraphIndex, last: str) -> GraphIndex:
    end = edits.fresh_name("done", graph.names() | piece.names())
    node = {"id": end, "type": "end", "outputs": {edits.fresh_name("result", graph.outputs()): inserting(last)}}
    edges = [*piece.listed("edges"), edits.edge_dict(EdgeId(last, "next", end))]
    x, y = piece.positions[last]
    places = piece.full_layout() | {end: edits.point((x + COLUMN, y))}
    return GraphIndex(edits.with_parts(piece, nodes=[*piece.listed("nodes"), node], edges=edges, layout=places))


def _shift_to_free_place(graph: GraphIndex, piece: GraphIndex, at: Point, first: str) -> Point:
    """Puts the first node at the point, or as far below it as it takes for no card to cover another."""
    dx, dy = snapped(at[0] - piece.positions[first][0]), snapped(at[1] - piece.positions[first][1])

    def drop(node: str) -> float:
        x, y = piece.positions[node]
        return layout.free_spot(graph, (x + dx, y + dy), card_height(piece.shown_ports(node)))[1] - y - dy

    while further := max(map(drop, piece.nodes)):
        dy += snapped(max(further, ROW_GAP))
    return dx, dy


def _with_input(graph: GraphIndex, piece: GraphIndex, pattern: Pattern, first: str) -> Placed:
    """Have the new nodes read what comes before them, or else declare their input."""
    nodes = list(piece.nodes)
    if not (inputs := piece.inputs()):
        return Placed(graph.data, nodes, None)
    if (value := _stand_in(graph, pattern, first)) is None:
        data = edits.set_graph_setting(graph.data, ("state", inputs[0]), piece.declaration(inputs[0]))
        return Placed(data, nodes, inputs[0])
    for node in nodes:
        settings = references.rewrite_node(graph.nodes[node], references.renaming({inputs[0]: value}))
        graph = GraphIndex(edits.replace_node(graph, node, settings), graph)
    return Placed(graph.data, nodes, None)


def _stand_in(graph: GraphIndex, pattern: Pattern, first: str) -> str | None:
    if pattern.takes == "list":
        return next((name.text for name in guesses.likely_values(graph, first) if name.type == "array"), None)
    value = guesses.working_value(graph, first) if pattern.takes == "value" else None
    return value.expression if value and graph.declaration(value.expression).get("type") != "file" else None
