"""The flow as a whole: its features, and the graph that holds the converted blocks."""

from __future__ import annotations

from collections import Counter

from stepwire.graph.editing.edits import edge_dict
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import FORMAT, Document
from stepwire.importing.dify.chat import add_ending, plan_chat
from stepwire.importing.dify.declarations import declare_variables
from stepwire.importing.dify.draft import Draft, Scope
from stepwire.importing.dify.fields import Fields
from stepwire.importing.dify.flow import CONTAINERS, Block, Flow
from stepwire.importing.dify.layout import laid_out
from stepwire.importing.dify.levels import convert_level
from stepwire.importing.dify.paths import Paths

_FEATURES = {
    "suggested_questions_after_answer": "suggested follow-up questions",
    "speech_to_text": "speech to text",
    "text_to_speech": "text to speech",
    "sensitive_word_avoidance": "content moderation",
    "annotation_reply": "annotated replies",
    "more_like_this": "“more like this”",
}


def convert(draft: Draft) -> Document:
    """Its keys are still in it, and some of its parts may be empty."""
    flow = draft.flow
    for level in (None, *(block.id for block in flow.of_type(*CONTAINERS))):
        draft.paths[level] = Paths(flow.levels[level], flow.links[level])
    declare_variables(draft)
    plan_chat(draft)
    draft.ids |= {block.id: draft.name(block.title, block.type.replace("-", "_")) for block in flow.blocks.values()}
    add_ending(draft, convert_level(draft, None, draft.main, []))
    access = {"folder": draft.documents_folder if draft.datasets else None, "hosts": draft.hosts}
    document = {
        "format": FORMAT,
        "name": flow.file.part("app").text("name"),
        "description": _description(flow),
        "state": draft.main.state,
        "tools": draft.tools,
        "access": {name: value for name, value in access.items() if value},
        "secrets": list(draft.keys.values),
        "triggers": draft.triggers,
        "chat": {"input": "query", "output": "answer"} if flow.is_chat else None,
    }
    _report_the_rest(draft)
    return document | _drawing(draft, draft.main, None)


def _description(flow: Flow) -> str:
    features = flow.workflow.part("features")
    questions = "\n".join(f"- {question}" for question in features.items("suggested_questions"))
    parts = flow.file.part("app").text("description"), features.text("opening_statement"), questions
    return "\n\n".join(filter(None, parts))


def _report_the_rest(draft: Draft) -> None:
    flow, features = draft.flow, draft.flow.workflow.part("features")
    flow.file.ignore("kind", "version", "dependencies")
    flow.file.part("app").ignore("icon", "icon_type", "icon_background", "use_icon_as_answer_icon")
    features.ignore("file_upload")
    if any([features.get("opening_statement"), features.get("suggested_questions")]):
        draft.differs("The opening statement and its suggested questions are in the graph's description.")
    if lost := [label for name, label in _FEATURES.items() if Fields(features.get(name)).get("enabled")]:
        draft.differs(f"These features were not carried over: {', '.join(lost)}.")
    if Fields(features.get("retriever_resource")).get("enabled") and draft.datasets:
        draft.differs("The sources of passages are not listed under an answer.")
    if unread := flow.file.unread_text():
        draft.differs(unread)
    if flow.stray_links:
        draft.differs(f"Connections to no node, or across the edge of a loop, are left out: {flow.stray_links}.")


def _drawing(draft: Draft, scope: Scope, container: Block | None) -> Document:
    """A scope's nodes, wires and layout."""
    arrivals = Counter(target for _, target in scope.wires)
    nodes = []
    for name, node in scope.nodes.items():
        if arrivals[name] > 1 and kind_of(node["type"]).role != "end":
            node["needs"] = "any"  # In Dify, one branch that arrives is enough.
        if isinstance(inner := node.get("graph"), Scope):
            drawn = _drawing(draft, inner, owner := scope.owners[name])
            head = {"format": FORMAT, "name": owner and owner.title, "state": inner.state}
            node["graph"] = {part: value for part, value in (head | drawn).items() if value}
        nodes.append(node)
    edges = [
        edge_dict(EdgeId(*source, target)) | ({} if rounds is None else {"max": rounds})
        for (source, target), rounds in scope.wires.items()
    ]
    return laid_out(draft, scope, container, {"nodes": nodes, "edges": edges})
