"""What an editor fills in for its user. Only a setting that is new, or still reads as it was guessed, is changed.

Every guess starts from the *working value* of a node: what the steps before it are working on. That is the result of
the nearest earlier node that gives content. Decisions (a condition's port, a person's choice) and receipts (of a
`remember`) are passed over:

    start -> draft -> review (condition) -> here        the working value is `draft`
    start -> draft -error-> here                        `error.message`, since `draft` has no result
    start -> here                                       the input that takes the message
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stepwire.graph.checks.available import Name, names_at
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.node_kinds import parsed
from stepwire.graph.file import Document
from stepwire.graph.node import ResultNode
from stepwire.graph.registry import included_in, type_in
from stepwire.graph.settings import inserting
from stepwire.values import Json, JsonSchema
from stepwire.values.updates import as_dict, as_list

FIRST_INPUT = "question"
_FAILURE = "error.message"


class WorkingValue(NamedTuple):
    expression: str
    query: str = ""
    """If the value is what a search found: the template of what was searched for."""


def wires_before(graph: GraphIndex, node: str) -> Iterator[EdgeId]:
    """The wires on the way to a node, nearest first."""
    wires, seen = list(graph.incoming(node)), {node}
    for wire in wires:
        if wire.source in graph.nodes and wire.source != node:
            yield wire
            wires += [] if wire.source in seen else graph.incoming(wire.source)
            seen.add(wire.source)


def result_expression(graph: GraphIndex, node: str) -> str:
    """How a template reads what this node just gave."""
    settings, key = graph.nodes[node], graph.result_key(node) or node
    if graph.declaration(key).get("merge") == "append":
        return key if settings.get("write") == "extend" else f"{key}[-1]"
    _, inline = included_in(settings) or ("", None)
    outputs = GraphIndex(as_dict(inline)).outputs()
    has_one_output = len(outputs) == 1 and outputs[0].isidentifier() and settings.get("for_each") is None
    return f"{key}.{outputs[0]}" if has_one_output else key


def gives_content(graph: GraphIndex, node: str) -> bool:
    return (graph.kind(node).model or ResultNode).gives_content(graph.nodes[node])


def hands_off(graph: GraphIndex, wire: EdgeId) -> bool:
    """Whether an agent passes the conversation along this wire, and so has given no answer."""
    sender = parsed(graph.nodes[wire.source]) if wire.port != "next" and wire.source in graph.nodes else None
    return sender is not None and wire.port in sender.handoff_ports()


def teammate_settings(graph: GraphIndex, sender: str) -> dict[str, Json]:
    """What an agent takes over from the one that hands off to it."""
    settings, model = graph.nodes[sender], graph.kind(sender).model or ResultNode
    shared = model.settings_to_read("") | model.settings_to_remember("", "said", records=True)
    own = {name: settings[name] for name in (*shared, *model.settings_with(editor="model")) if name in settings}
    return own | {"output": graph.result_key(sender)}


def message_inputs(graph: GraphIndex) -> list[str]:
    """The inputs that may hold what a user says: the one that `chat` names, or else the text inputs."""
    if (named := graph.mapped("chat").get("input")) in graph.inputs():
        return [str(named)]
    texts = [name for name in graph.inputs() if graph.declaration(name).get("type", "string") == "string"]
    return [name for name in texts if "default" not in graph.declaration(name)] or texts


def working_value(graph: GraphIndex, node: str) -> WorkingValue | None:
    if graph.nodes[node].get("for_each") is not None:
        return WorkingValue("item")
    for wire in wires_before(graph, node):
        source, port, _ = wire
        if port == "error" or graph.kind(source).role == "catch":
            return WorkingValue(_FAILURE)
        if gives_content(graph, source) and not hands_off(graph, wire):
            settings = graph.nodes[source]
            query = (type_in(settings) or ResultNode).query_in(settings)
            can_be_read_later = settings.get("for_each") is None and "secrets." not in query
            return WorkingValue(result_expression(graph, source), query if can_be_read_later else "")
    inputs = message_inputs(graph) or graph.inputs()
    return WorkingValue(inputs[0]) if inputs else None


def main_settings(graph: GraphIndex, node: str) -> dict[str, Json]:
    """The settings by which a node would work on its working value."""
    model, value = graph.kind(node).model, working_value(graph, node)
    if model is None or value is None:
        return {}
    is_no_answer = value.query or value.expression in graph.inputs()
    if is_no_answer and (speaker := parsed(graph.nodes[node])) and speaker.says():
        return {}  # The person in the chat has no use for raw passages, or for their own words.

    def refined(text: str, kind: str) -> str:
        if kind == "expression" and text == value.expression:
            return _test_of(text, names_at(graph.data, node))
        needs_question = model.answers_questions and value.query and text == inserting(value.expression)
        return f"{text}\n\n{value.query}" if needs_question else text  # What was found is of no use without it.

    settings = model.settings_to_read(value.expression)
    changed = model.with_texts_changed(settings, ("value", "expression"), refined)
    return {name: changed[name] for name in settings}


def _test_of(expression: str, names: Sequence[Name]) -> str:
    """A test that a value means yes. The bare value would not do: the text "no" counts as true, as does any object."""
    if expression == _FAILURE:
        return "error.kind == 'timeout'"
    for name in names:
        if name.text == expression or name.text.startswith(f"{expression}."):
            if name.type == "boolean":
                return name.text
            if name.choices:
                return f"{name.text} == {'yes' if 'yes' in name.choices else name.choices[0]!r}"
    is_text = any(name.text == expression and name.type == "string" for name in names)
    return f"{expression}.strip().lower().startswith('yes')" if is_text else expression


def fill_in(graph: GraphIndex, node: str) -> Document:
    """Give a node that is still as it was drawn its main settings, and the graph an input if the node needs one."""
    settings, model = graph.nodes[node], graph.kind(node).model
    guessed = model.settings_to_read("") if model else {}
    if not model or not guessed or any(settings.get(name) not in (model.starter.get(name), {}) for name in guessed):
        return graph.data
    if graph.outgoing(node) and model.marked_texts(guessed, "port"):  # Its wires rely on the ports that it has.
        return graph.data
    for wire in graph.incoming(node)[:1]:
        if hands_off(graph, wire) and graph.kind(wire.source).model is model:
            drawn = {name: value for name, value in settings.items() if name not in guessed}
            return edits.replace_node(graph, node, drawn | teammate_settings(graph, wire.source) | drawn)
    if model.answers_questions and working_value(graph, node) is None:
        place = ("state", edits.fresh_name(FIRST_INPUT, graph.names()))
        graph = GraphIndex(edits.set_graph_setting(graph.data, place, {"type": "string", "input": True}), graph)
    return edits.replace_node(graph, node, settings | main_settings(graph, node))


def guess_again(before: GraphIndex, graph: GraphIndex, node: str) -> Document:
    """After a node's only wire has come to start elsewhere: a node that read what the wire carried goes on doing so."""
    if len(graph.incoming(node)) != 1:
        return graph.data
    settings, old = graph.nodes[node], main_settings(before, node)
    if old and before.incoming(node) and all(settings.get(name) == old[name] for name in old):
        return edits.replace_node(graph, node, settings | main_settings(graph, node))
    return fill_in(graph, node)


def texts_now_needed(graph: GraphIndex, node: str, settings: Sequence[str]) -> dict[str, Json]:
    """First values for texts that have just come into play, such as what a condition by meaning is to sort."""
    value = working_value(graph, node)
    return {name: inserting(value.expression) for name in settings if name not in graph.nodes[node]} if value else {}


def likely_values(graph: GraphIndex, node: str) -> list[Name]:
    """The names at a node that are worth guessing, nearest first.

    Left out are decisions, receipts, chat histories, the node's own result, and that of a step that has failed.
    """
    wires = list(wires_before(graph, node))
    unlikely = {"index", "error.node", "error.kind", graph.result_key(node)}
    likely: set[str | None] = set(graph.inputs())
    for source, port, _ in wires:
        (likely if port != "error" and gives_content(graph, source) else unlikely).add(graph.result_key(source))
    for one in filter(None, (parsed(graph.nodes[name]) for name in {node, *(wire.source for wire in wires)})):
        unlikely.update([one.chat_history_key(), *one.takes_from()])
    if any(graph.kind(wire.source).role == "catch" for wire in wires):  # Any step may have been the one to fail.
        unlikely.update(graph.nodes)
    if (value := working_value(graph, node)) is None or value.expression != _FAILURE:
        unlikely.add("error")
    unlikely -= likely
    names = (name for name in names_at(graph.data, node) if name.text != "error")
    return [name for name in names if unlikely.isdisjoint((name.text, name.text.partition(".")[0]))]


def likely_list(graph: GraphIndex, node: str) -> str | None:
    """For `for_each`: the nearest value that is a list, or may be one."""
    return next((name.text for name in likely_values(graph, node) if name.type in ("array", "")), None)


def likely_entry(graph: GraphIndex, node: str, entries: dict[str, Json]) -> str | None:
    """For another output or variable: the nearest value that is not among the entries yet."""
    names = (name.text for name in likely_values(graph, node) if "." not in name.text)
    return next((name for name in names if name not in entries and inserting(name) not in entries.values()), None)


def likely_arguments(graph: GraphIndex, node: str, parameters: JsonSchema) -> dict[str, str]:
    """For each required parameter a value of the same name; for a tool's only one, the nearest value of its type."""
    required, names, found = as_list(parameters.get("required")), likely_values(graph, node), {}
    choices = [name for name in names_at(graph.data, node) if name.choices]  # A person's `size` suits a `size`.
    for argument in required:
        wanted = as_dict(as_dict(parameters.get("properties")).get(argument)).get("type")
        same_name = [name for name in names + choices if name.text.rpartition(".")[2] == argument]
        same_type = [name for name in names if name.type == wanted and not name.choices and len(required) == 1]
        if likely := same_name or same_type:
            found[argument] = inserting(likely[0].text)
    return found
