"""Building a *team*: agents that hand-off wires connect. They share a message, a history and the answer's key."""

from stepwire.graph.editing import edits, layout, remembering, renames, wiring
from stepwire.graph.editing.card_size import COLUMN, ROW_GAP, card_height
from stepwire.graph.editing.guesses import hands_off, teammate_settings
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.plan import reach
from stepwire.graph.settings import inserting
from stepwire.values.updates import as_list

_BACK = {"port": "back", "means": "The user asks about something that is not your job."}


def team_of(graph: GraphIndex, node: str) -> list[str]:
    """Nearest first, beginning with the node itself."""

    def teammates(one: str) -> list[str]:
        wires = (wire for wire in (*graph.incoming(one), *graph.outgoing(one)) if hands_off(graph, wire))
        return [end for wire in wires for end in (wire.source, wire.target) if graph.kind(end).setting_with("handoffs")]

    return list(reach([node], teammates))


def remember(graph: GraphIndex, node: str, history: str = "") -> Document:
    """As `remembering.remember`, for the node's whole team."""
    for member in team_of(graph, node):
        graph = GraphIndex(remembering.remember(graph, member, history), graph)
        history = graph.nodes[node].get(graph.kind(node).setting_with("history") or "", "")
    return graph.data


def add_agent(graph: GraphIndex, sender: str, port: str) -> tuple[Document, str]:
    """A new agent for a hand-off, and its id. Its answer goes where the sender's does, and it can hand back."""
    if renames.owns_key(graph, sender):
        key = edits.fresh_name("response" if "answer" in graph.names() else "answer", graph.names())
        graph = GraphIndex(renames.rename_key(graph, sender, key), graph)
    agent = edits.fresh_name(port if edits.is_good_name(port) else "agent", graph.names())
    (x, y), height = graph.positions[sender], card_height(graph.shown_ports(sender))
    graph = _with_room_after(graph, sender, x + 2 * (COLUMN + ROW_GAP))
    at = layout.free_spot(graph, (x + COLUMN + ROW_GAP, y + height), height)
    settings = {"id": agent, "type": graph.kind(sender).type} | teammate_settings(graph, sender)
    if (model := graph.kind(sender).model) and (said := remembering.words_of_user(graph, sender)):
        settings |= model.settings_to_read(said)  # The sender's prompt may tell it how to do the sender's job.
    nodes, places = [*graph.listed("nodes"), settings], graph.full_layout() | {agent: edits.point(at)}
    graph = GraphIndex(edits.with_parts(graph, nodes=nodes, layout=places), graph)
    onward = [EdgeId(agent, "next", wire.target) for wire in graph.outgoing(sender) if wire.port == "next"]
    for wire in (EdgeId(sender, port, agent), *onward):
        graph = GraphIndex(edits.add_edge(graph, wire), graph)
    return add_way_back(graph, agent), agent


def _with_room_after(graph: GraphIndex, sender: str, x: float) -> GraphIndex:
    """What follows the sender's answer moves to `x`. If nothing does, an End is put there."""
    if not (onward := [wire.target for wire in graph.outgoing(sender) if wire.port == "next"]):
        end, key = edits.fresh_name("done", graph.names()), graph.result_key(sender) or sender
        at = layout.free_spot(graph, (x, graph.positions[sender][1]), card_height([]))
        graph = GraphIndex(edits.add_node(graph, end, "end", at, {"outputs": {key: inserting(key)}}), graph)
        return GraphIndex(edits.add_edge(graph, EdgeId(sender, "next", end)), graph)
    moved = {node: at for target in onward for node, at in wiring.pushed_on(graph, target, x).items()}
    return GraphIndex(edits.move(graph, moved), graph)


def add_way_back(graph: GraphIndex, agent: str) -> Document:
    """A hand-off to the first agent that hands to this one."""
    sender = next((wire.source for wire in graph.incoming(agent) if hands_off(graph, wire)), None)
    if sender is None or not (setting := graph.kind(agent).setting_with("handoffs")):
        return graph.data
    back = _BACK | {"port": edits.fresh_name(_BACK["port"], graph.ports(agent))}
    data = edits.set_setting(graph, agent, setting, [*as_list(graph.nodes[agent].get(setting)), back])
    return edits.add_edge(GraphIndex(data, graph), EdgeId(agent, back["port"], sender))
