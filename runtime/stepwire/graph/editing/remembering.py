"""Letting a node take part in the graph's conversation.

A graph has one history, and each turn belongs in it once: what the user said, then the reply. So of the nodes that
run in one turn, only one *records*. The others only read the history.
"""

from itertools import permutations

from stepwire.graph.editing import edits, fragments, guesses
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.node_kinds import parsed
from stepwire.graph.file import Document
from stepwire.graph.plan import reach
from stepwire.graph.settings import inserting
from stepwire.values.updates import as_dict

_HISTORY = {"type": "array", "merge": "append", "default": [], "scope": "conversation"}
_USUAL_NAME = "messages"


def remember(graph: GraphIndex, node: str, history: str = "") -> Document:
    """Give a node a history: the one named, else the graph's own, else a new one."""
    history = history or _conversation_key(graph) or edits.fresh_name(_USUAL_NAME, graph.names())
    if history not in graph.mapped("state"):
        history = edits.fresh_name(history, graph.names())
        graph = GraphIndex(edits.set_graph_setting(graph.data, ("state", history), dict(_HISTORY)), graph)
    graph = _searching_for_follow_ups(graph, node, history)
    rivals = [other for other in recorders(graph, history) if other != node and _run_together(graph, node, other)]
    # The reply is the later node's, so that one takes the recording over if no turn can end without it.
    records = all(_always_follows(graph, node, rival) for rival in rivals)
    for rival in rivals if records else ():
        graph = GraphIndex(_take_part(graph, rival, history, records=False), graph)
    return _take_part(graph, node, history, records=records)


def recorders(graph: GraphIndex, history: str) -> list[str]:
    """The nodes that add turns to a history."""
    named = ((name, parsed(settings)) for name, settings in graph.nodes.items() if history in settings.values())
    return [name for name, node in named if node and node.chat_history_key() == history and history in node.writes()]


def _searching_for_follow_ups(graph: GraphIndex, node: str, history: str) -> GraphIndex:
    """Tell the last turn to each search that the node answers from. "And abroad?" would find nothing by itself."""
    last_turn = inserting(f"{history}[-2:] | join(' ', attribute='content')")
    used = fragments.keys_used(graph, [node])
    for source in dict.fromkeys(wire.source for wire in guesses.wires_before(graph, node)):
        settings = graph.nodes[source]
        args, is_used = as_dict(settings.get("args")), graph.result_key(source) in used
        if settings.get("tool") == "search_files" and is_used and "query" in args and "earlier" not in args:
            graph = GraphIndex(edits.set_setting(graph, source, ("args", "earlier"), last_turn), graph)
    return graph


def _take_part(graph: GraphIndex, node: str, history: str, *, records: bool) -> Document:
    settings, model = graph.nodes[node], graph.kind(node).model
    if model is None:
        return graph.data
    said = words_of_user(graph, node)
    reading = model.settings_to_remember(history, said, records=False)
    if not records:
        return edits.replace_node(graph, node, settings | reading)
    # What the user wrote stays, apart from whatever made the node only read.
    own = {name: value for name, value in settings.items() if name not in reading}
    guessed = model.settings_to_remember(history, said, records=True)
    return edits.replace_node(graph, node, own | {name: value for name, value in guessed.items() if name not in own})


def _conversation_key(graph: GraphIndex) -> str | None:
    """A lasting history that a node uses, or one of the usual name that none writes any more."""
    lasting = [
        key
        for key in graph.mapped("state")
        if (graph.declaration(key).get("merge"), graph.declaration(key).get("scope")) == ("append", "conversation")
    ]
    used = {node.chat_history_key() for node in map(parsed, graph.nodes.values()) if node} if lasting else set()
    if _USUAL_NAME not in map(graph.result_key, graph.nodes):
        used.add(_USUAL_NAME)
    return next((key for key in lasting if key in used), None)


def words_of_user(graph: GraphIndex, node: str) -> str | None:
    """Where the user's words are. None if that is not clear, and then the prompt is what gets stored."""
    if graph.nodes[node].get("for_each") is not None:
        return None
    for source, port, _ in guesses.wires_before(graph, node):
        if port != "error" and _begins_turn(graph, source):
            is_always_asked = node not in _reached_around(graph, graph.with_role("start"), source)
            return guesses.result_expression(graph, source) if is_always_asked else None
    inputs = guesses.message_inputs(graph)
    if len(inputs) > 1:
        inputs = [name for name in inputs if name in fragments.keys_used(graph, [node])]
    return inputs[0] if len(inputs) == 1 else None


def _reached_around(graph: GraphIndex, first: list[str], avoided: str) -> set[str]:
    """The nodes that these lead to without passing the avoided one."""
    return set(reach(first, lambda one: () if one == avoided else graph.successors(one))) - {avoided}


def _begins_turn(graph: GraphIndex, node: str) -> bool:
    """Whether a person says something new at this node."""
    model = graph.kind(node).model
    return model is not None and model.asks_person and guesses.gives_content(graph, node)


def _turn_up_to(graph: GraphIndex, node: str) -> set[str]:
    """The node, and those that can run before it in the same turn."""
    return set(reach([node], lambda one: () if _begins_turn(graph, one) else graph.predecessors(one)))


def _after_answer(graph: GraphIndex, node: str) -> set[str]:
    """What can run in the same turn once the node has answered. Agents that hand off share the recording."""
    answered = [wire.target for wire in graph.outgoing(node) if not guesses.hands_off(graph, wire)]
    return set(reach(answered, lambda one: () if _begins_turn(graph, one) else graph.successors(one)))


def _run_together(graph: GraphIndex, one: str, other: str) -> bool:
    """Whether both can run in one turn: one after the other, or on branches that start from the same port."""
    if other in _after_answer(graph, one) or one in _after_answer(graph, other):
        return True
    before_one, before_other = _turn_up_to(graph, one), _turn_up_to(graph, other)
    only_one, only_other = before_one - before_other, before_other - before_one
    pairs = (pair for fork in before_one & before_other for pair in permutations(graph.outgoing(fork), 2))
    return any(
        left.port == right.port and left.target in only_one and right.target in only_other for left, right in pairs
    )


def _always_follows(graph: GraphIndex, node: str, earlier: str) -> bool:
    if earlier not in _turn_up_to(graph, node) or node in _turn_up_to(graph, earlier):
        return False
    bypass = _reached_around(graph, [earlier], node)
    return not any(graph.kind(one).role == "end" or _begins_turn(graph, one) for one in bypass)
