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
    piece = _with_free_names(graph, pattern.graph)
    entries, last = [node for node in piece.nodes if not piece.incoming(node)], list(piece.nodes)[-1]
    where = where or next((wiring.Loose(n, "next") for n in graph.with_role("start") if not graph.outgoing(n)), None)
    before = graph
    if isinstance(where, EdgeId):
        if where not in wiring.awaited_wires(graph, where.target):
            raise EditError("Several nodes cannot go into a loop's way back. Put them into another wire of the loop.")
        graph, at = _with_gap(graph, piece, where)
    elif where and not (graph.outgoing(where.node) and graph.with_role("end") and graph.kind(where.node).role):
        piece = _with_end(
            graph, piece, last
        )  # Not beside a flow that leads from Start already: it would add an output.
    if isinstance(where, wiring.Loose) and where.replaces:
        graph = GraphIndex(edits.remove(graph, edges=[where.replaces]), graph)
    stateless = GraphIndex(edits.with_parts(piece, state={}, layout=piece.full_layout()))
    graph = GraphIndex(
        fragments.merge(graph, stateless, _shift_to_free_place(graph, piece, at, entries[0])).data, graph
    )
    for entry in entries if where else ():
        assert where
        graph = GraphIndex(edits.add_edge(graph, EdgeId(where[0], where.port or "next", entry)), graph)
    if isinstance(where, EdgeId):
        graph = GraphIndex(edits.move_edge(graph, where, EdgeId(last, "next", where.target)), graph)
        graph = GraphIndex(guesses.guess_again(before, graph, where.target), graph)
    return _with_input(graph, piece, pattern, entries[0])


def _with_free_names(graph: GraphIndex, data: Document) -> GraphIndex:
    piece, in_use, fresh = GraphIndex(data), graph.names(), {}
    for name in sorted(piece.names() & in_use):
        fresh[name] = edits.fresh_name(name, in_use | piece.names())
    return GraphIndex(renames.rename_all(piece, {old: fresh[old] for old in fresh if old in piece.nodes}, fresh))


def _with_end(graph: GraphIndex, piece: GraphIndex, last: str) -> GraphIndex:
    end = edits.fresh_name("done", graph.names() | piece.names())
    node = {"id": end, "type": "end", "outputs": {edits.fresh_name("result", graph.outputs()): inserting(last)}}
    edges = [*piece.listed("edges"), edits.edge_dict(EdgeId(last, "next", end))]
    return GraphIndex(edits.with_parts(piece, nodes=[*piece.listed("nodes"), node], edges=edges))


def _with_gap(graph: GraphIndex, piece: GraphIndex, wire: EdgeId) -> tuple[GraphIndex, Point]:
    """Move the later nodes on, and give the place that this leaves."""
    x, y = graph.positions[wire.source]
    width = max(left for left, _ in piece.positions.values()) + COLUMN
    moves = wiring.pushed_on(graph, wire.target, x + COLUMN + width) if graph.positions[wire.target][0] > x else {}
    return GraphIndex(edits.move(graph, moves), graph), (x + COLUMN, y)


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
