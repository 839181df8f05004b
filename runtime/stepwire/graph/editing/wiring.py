"""Drawing a wire, and the help that comes with it: a new node refers to what it was wired from."""

from typing import NamedTuple

from stepwire.graph.editing import edits
from stepwire.graph.editing.card_size import CARD_WIDTH, COLUMN, card_height
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.node import Node, ResultNode
from stepwire.graph.plan import reach
from stepwire.graph.registry import type_in
from stepwire.values import Json
from stepwire.values.updates import EditError

_FIRST_INPUT = "question"


class Loose(NamedTuple):
    """A wire held at one end: by this port of the node, or with no port by its input."""

    node: str
    port: str | None
    replaces: EdgeId | None = None


def _gives_content(node: dict[str, Json]) -> bool:
    return (type_in(node) or ResultNode).gives_content(node)


def connect(graph: GraphIndex, edge: EdgeId) -> Document:
    """Add a wire. If it is the first into a node that is still as it was drawn, fill in that node's main setting."""
    data = edits.add_edge(graph, edge)
    node, model = graph.nodes[edge.target], graph.kind(edge.target).model
    if not model or graph.incoming(edge.target) or not (filled := model.settings_to_read("")):
        return data
    if any(node.get(name) != model.starter.get(name) for name in filled):
        return data
    upstream = reach([edge.source], graph.predecessors)
    key = next(
        (graph.result_key(one) for one in upstream if one != edge.target and _gives_content(graph.nodes[one])), None
    )
    if edge.port == "error" or graph.kind(edge.source).role == "catch":
        key = "error.message"
    key = key or next(iter(graph.inputs()), None)
    if key is None and model.answers_questions:
        key = edits.fresh_name(_FIRST_INPUT, graph.names())
        data = edits.set_graph_setting(data, ("state", key), {"type": "string", "input": True})
    suggestions = model.settings_to_read(key) if key else {}
    if (
        model.answers_questions
        and edge.port == "next"
        and (query := (graph.kind(edge.source).model or Node).query_in(graph.nodes[edge.source]))
    ):
        suggestions["prompt"] += f"\n\n{query}"  # What was found is of no use without the question.
    if model.marked_texts(suggestions, "port") and graph.outgoing(edge.target):
        return data
    for name, value in suggestions.items():
        data = edits.set_setting(GraphIndex(data), edge.target, name, value)
    return data


def attach(graph: GraphIndex, loose: Loose, node: str) -> Document:
    """Tie a loose wire to a node."""
    if loose.port:
        edge = EdgeId(loose.node, loose.port, node)
    else:
        edge = EdgeId(node, next(iter(graph.ports(node)), "next"), loose.node)
    return edits.move_edge(graph, loose.replaces, edge) if loose.replaces else connect(graph, edge)


def awaited_wires(graph: GraphIndex, node: str) -> list[EdgeId]:
    """The wires in, without those that loop back: such a one begins a round, and nothing waits for it."""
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
    graph = GraphIndex(connect(graph, edge._replace(target=node)), graph)
    graph = GraphIndex(edits.move_edge(graph, edge, EdgeId(node, graph.ports(node)[0], edge.target)), graph)
    at = graph.positions
    (source_x, source_y), (x, y), (target_x, target_y) = at[edge.source], at[node], at[edge.target]
    if target_x <= source_x:
        return graph.data
    if abs(y - source_y) < card_height(graph.shown_ports(edge.source)):
        x, y = max(x, source_x + COLUMN), source_y if source_y == target_y else y
    moves = {node: (x, y)}
    if target_x < x + CARD_WIDTH + (COLUMN - CARD_WIDTH) / 2:
        later = reach([edge.target], lambda one: (n for n in graph.successors(one) if at[n][0] >= target_x))
        moves |= {one: (at[one][0] + x + COLUMN - target_x, at[one][1]) for one in later if one != node}
    return edits.move(graph, moves)
