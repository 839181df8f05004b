"""The flow as a whole: its variables, its chat and its features, and the graph that holds the converted blocks."""

from __future__ import annotations

from collections import Counter
from itertools import combinations

from stepwire.graph.editing.edits import edge_dict
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.file import FORMAT, Document
from stepwire.graph.key_search import keys_in_value
from stepwire.importing.dify.blocks.starts import declare_inputs
from stepwire.importing.dify.blocks.variables import assignments_to, is_only_added_to
from stepwire.importing.dify.draft import Draft, Exit, Scope
from stepwire.importing.dify.fields import Fields, empty_of, typed
from stepwire.importing.dify.flow import Block
from stepwire.importing.dify.layout import laid_out
from stepwire.importing.dify.levels import convert_level
from stepwire.importing.dify.paths import Paths
from stepwire.importing.dify.values import Value, inserted, json_type
from stepwire.importing.report import Difference
from stepwire.values import Json, fits

_GIVEN_BY_DIFY = ("conversation_id", "user_id", "app_id", "workflow_id", "workflow_run_id", "timestamp")
_FEATURES = {
    "suggested_questions_after_answer": "suggested follow-up questions",
    "speech_to_text": "speech to text",
    "text_to_speech": "text to speech",
    "sensitive_word_avoidance": "content moderation",
    "annotation_reply": "annotated replies",
    "more_like_this": "“more like this”",
}
_COUNTS_FROM_ONE = (0, 4)
"""Since about this version of the file, `sys.dialogue_count` includes the present turn."""


def convert(draft: Draft) -> Document:
    flow = draft.flow
    for level in (None, *(block.id for block in flow.of_type("iteration", "loop"))):
        draft.paths[level] = Paths(flow.levels[level], flow.links[level])
    differences = _declare_system_variables(draft)
    for block in flow.of_type("start"):
        differences += declare_inputs(draft, block)
    _declare_variables(draft)
    differences += _plan_chat(draft)
    draft.ids |= {block.id: draft.name(block.title, block.type.replace("-", "_")) for block in flow.blocks.values()}
    _finish(draft, convert_level(draft, None, draft.main, []))
    app = flow.file.part("app")
    head = {"format": FORMAT, "name": app.text("name") or "Imported flow", "description": _description(draft, app)}
    draft.differences[:0] = [Difference(draft.start, why) for why in (*differences, *_left_behind(draft))]
    access = {"folder": draft.documents_folder if draft.datasets else None, "hosts": draft.hosts}
    settings = {
        "state": draft.main.state,
        "tools": draft.tools,
        "access": {name: value for name, value in access.items() if value},
        "secrets": list(draft.keys.values),
        "triggers": draft.triggers,
        "chat": {"input": "query", "output": "answer"} if flow.is_chat else None,
    }
    document = head | settings | _drawing(draft, draft.main, None)
    return {name: value for name, value in document.items() if value not in (None, "")}


def _declare_system_variables(draft: Draft) -> list[str]:
    flow, differences = draft.flow, []

    def declare(name: str, kind: str, **settings: Json) -> None:
        draft.declare(key := draft.exact_name(name), {**json_type(kind), "input": True, **settings})
        draft.variables["sys", name] = Value(key, kind)

    own = {str(one.raw.get("variable")) for block in flow.of_type("start") for one in block.data.parts("variables")}
    if flow.is_chat or (flow.reads["sys", "query"] and "query" not in own):
        declare("query", "string", **({} if flow.is_chat else {"default": ""}))
    draft.names |= (kept := own - draft.names)  # The flow's own inputs come first.
    sees = any(Fields(block.data.raw.get("vision")).get("enabled") for block in flow.blocks.values())
    if flow.reads["sys", "files"] or sees:
        declare("files", "array[file]", default=[])
    for name in (name for name in _GIVEN_BY_DIFY if flow.reads["sys", name]):
        declare(name, *(("number",) if name == "timestamp" else ("string",)), default=0 if name == "timestamp" else "")
        differences.append(f"sys.{name} is the input {draft.variables['sys', name].code}, which is empty unless given.")
    draft.names -= kept
    return differences


def _declare_variables(draft: Draft) -> None:
    flow = draft.flow
    for group in ("env", "conversation"):
        for variable in flow.workflow.parts("environment_variables" if group == "env" else "conversation_variables"):
            variable.ignore("selector")
            label, about = variable.text("name"), variable.text("description")
            kind = {"integer": "number", "float": "number"}.get(
                variable.text("value_type"), variable.text("value_type")
            )
            value = variable.text("value") if kind in ("string", "secret") else typed(variable.get("value"), kind)
            if kind == "secret" or (
                group == "env" and any(keys_in_value(value, label, is_sent=True)) and kind == "string"
            ):
                secret = draft.keys.secret_for(label, value)
                draft.variables[group, label] = Value(f"secrets.{secret}", "string", is_secret=True)
                continue
            value = empty_of(kind) if value is None else value
            # An assigner of the first version writes any value, whatever the variable's type.
            is_typed = all(one.skips_null for _, one in assignments_to(flow, (group, label)))
            key = json_type(kind) if is_typed and fits(value, json_type(kind).get("type")) else {}
            key |= {"default": value} | ({"constant": True} if group == "env" else {"scope": "conversation"})
            if isinstance(value, list) and is_only_added_to(flow, (group, label)):
                key["merge"] = "append"
            draft.declare(name := draft.name(label, "variable"), key | ({"description": about} if about else {}))
            draft.variables[group, label] = Value(name, kind, nullable=not is_typed and "merge" not in key)


def _plan_chat(draft: Draft) -> list[str]:
    """In Dify the answer is all that the answer blocks said, and the history holds each query with that answer."""
    flow, chat, paths = draft.flow, draft.chat, draft.paths[None]
    answers, counts = flow.of_type("answer"), flow.is_chat and flow.reads["sys", "dialogue_count"]
    readers = [block for block in flow.blocks.values() if flow.is_chat and block.data.raw.get("memory")]
    if readers or counts:
        chat.history = draft.name("history")
        draft.declare(chat.history, {"type": "array", "merge": "append", "scope": "conversation"})
    if len(readers) == len(answers) == 1 and not counts and not readers[0].parent:
        chat.recorder = (
            readers[0].id if answers[0].data.raw.get("answer") == f"{{{{#{readers[0].id}.text#}}}}" else None
        )
    leading = {link.source for link in paths.links}
    are_ends = all(not block.parent and block.id not in leading for block in answers) and (
        all(paths.exclude_each_other(one.id, other.id) for one, other in combinations(answers, 2))
    )
    if not are_ends or (chat.history and not chat.recorder):
        chat.said, chat.recorder = draft.name("said"), None
        draft.declare(chat.said, {"type": "array", "merge": "append"})
    differences = []
    if any(
        one.parent == other.parent and draft.paths[one.parent].run_side_by_side(one.id, other.id)
        for one, other in combinations(answers[:50], 2)
    ):
        differences.append(
            "Answers from branches that run at once are joined in the order of their wires, not of time."
        )
    if counts:
        version = tuple(int(part) for part in flow.file.text("version").split(".")[:2] if part.isdecimal())
        first = int(version >= _COUNTS_FROM_ONE)
        draft.variables["sys", "dialogue_count"] = Value(f"{chat.history} | length // 2" + " + 1" * first, "number")
        differences.append(f"sys.dialogue_count is {first} in the first turn. Dify's versions differ in that.")
    return differences


def _finish(draft: Draft, loose: list[Exit]) -> None:
    """A run of Dify succeeds wherever it stops. Here it needs an end."""
    flow, chat, scope = draft.flow, draft.chat, draft.main

    def helper(wanted: str, kind: str, sources: list[Exit], **settings: Json) -> list[Exit]:
        draft.helpers.append(name := draft.name(wanted))
        scope.add({"id": name, "type": kind, **settings})
        scope.wire(sources, name)
        return [Exit(name)]

    if chat.said:
        answer = inserted(f"{chat.said} | join")
        if chat.history:
            turn = [{"role": "user", "content": inserted("query")}, {"role": "assistant", "content": answer}]
            loose = helper("remember", "set", loose, value=turn, output=chat.history, write="extend")
        helper("done", "end", loose, outputs={"answer": answer})
    elif not draft.paths[None].always_reaches(block.id for block in flow.of_type("end", "answer")):
        helper("done", "end", loose)
    else:  # A failure that Dify let end its branch needs a wire, or it would fail the run.
        if failures := [one for one in loose if one.port in ("error", "limit")]:
            helper("done", "end", failures)


def _description(draft: Draft, app: Fields) -> str:
    features = draft.flow.workflow.part("features")
    questions = (f"- {question}" for question in features.items("suggested_questions"))
    return "\n\n".join(
        filter(None, (app.text("description"), features.text("opening_statement"), "\n".join(questions)))
    )


def _left_behind(draft: Draft) -> list[str]:
    flow, differences = draft.flow, []
    features = flow.workflow.part("features")
    flow.file.ignore("kind", "version", "dependencies")
    flow.file.part("app").ignore("icon", "icon_type", "icon_background", "use_icon_as_answer_icon")
    features.ignore("file_upload", "retriever_resource", *_FEATURES)
    if features.get("opening_statement") or features.get("suggested_questions"):
        differences.append("The opening statement and its suggested questions are in the graph's description.")
    if lost := [label for name, label in _FEATURES.items() if Fields(features.get(name)).get("enabled")]:
        differences.append(f"These features were not carried over: {', '.join(lost)}.")
    if Fields(features.get("retriever_resource")).get("enabled") and draft.datasets:
        differences.append("The sources of passages are not listed under an answer.")
    if unread := list(dict.fromkeys(flow.file.unread())):
        differences.append(f"These settings were not carried over: {', '.join(unread[:20])}.")
    if flow.stray_links:
        differences.append(
            f"Connections that lead to no node, or out of an iteration, are left out: {flow.stray_links}."
        )
    return differences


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
