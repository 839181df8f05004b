"""How a flow's answers become the chat's reply and its history.

In Dify the reply is all that the answer blocks said, and the history holds each message with that whole reply. Where a
run has one answer and nothing after it, that answer is an End node. Otherwise answers are Reply nodes that add to a
key, and one End joins them.
"""

from __future__ import annotations

from itertools import combinations

from stepwire.graph.settings import inserting
from stepwire.importing.dify.draft import Draft, Exit
from stepwire.importing.dify.flow import Block
from stepwire.importing.dify.values import Value
from stepwire.values import Json

_MOST_COMPARED = 40
"""More answers than these are not compared pair by pair, and are taken to overlap."""
_COUNTS_FROM_ONE = (0, 4)
"""Since about this version of the file, `sys.dialogue_count` includes the present turn."""


def plan_chat(draft: Draft) -> None:
    flow, chat = draft.flow, draft.chat
    answers, counts_turns = flow.of_type("answer"), flow.is_chat and flow.reads["sys", "dialogue_count"]
    readers = [block for block in flow.blocks.values() if flow.is_chat and block.data.raw.get("memory")]
    if readers or counts_turns:
        chat.history = draft.name("history")
        draft.declare(chat.history, {"type": "array", "merge": "append", "scope": "conversation"})
    if counts_turns:
        _count_turns(draft)
    elif len(readers) == len(answers) == 1 and _says_only(answers[0], readers[0]):
        chat.recorder = readers[0].id
    if not _are_ends(draft, answers) or (chat.history and not chat.recorder):
        chat.said, chat.recorder = draft.name("said"), None
        draft.declare(chat.said, {"type": "array", "merge": "append"})
    pairs = ((one, other) for one, other in combinations(answers[:_MOST_COMPARED], 2) if one.parent == other.parent)
    if any(draft.paths[one.parent].run_side_by_side(one.id, other.id) for one, other in pairs):
        draft.differs("Answers from branches that run at once are joined in the order of their wires, not of time.")


def _says_only(answer: Block, model: Block) -> bool:
    return not model.parent and answer.data.raw.get("answer") == "{{#" + model.id + ".text#}}"


def _are_ends(draft: Draft, answers: list[Block]) -> bool:
    paths = draft.paths[None]
    leading_on = {link.source for link in paths.links}
    if len(answers) > _MOST_COMPARED or any(block.parent or block.id in leading_on for block in answers):
        return False
    return all(paths.exclude_each_other(one.id, other.id) for one, other in combinations(answers, 2))


def _count_turns(draft: Draft) -> None:
    version = tuple(int(part) for part in draft.flow.file.text("version")[:20].split(".")[:2] if part.isdecimal())
    first = int(version >= _COUNTS_FROM_ONE)
    draft.variables["sys", "dialogue_count"] = Value(f"{draft.chat.history} | length // 2" + " + 1" * first, "number")
    draft.differs(f"sys.dialogue_count is {first} in the first turn. Dify's versions differ in that.")


def add_ending(draft: Draft, loose: list[Exit]) -> None:
    """A run of Dify succeeds wherever it stops. Here it needs an end, which the loose exits are wired to."""
    chat = draft.chat

    def helper(wanted: str, kind: str, sources: list[Exit], **settings: Json) -> list[Exit]:
        draft.helpers.append(name := draft.name(wanted))
        draft.main.add({"id": name, "type": kind, **settings})
        draft.main.wire(sources, name)
        return [Exit(name)]

    if chat.said:
        answer = inserting(f"{chat.said} | join")
        if chat.history:
            turn = [{"role": "user", "content": inserting("query")}, {"role": "assistant", "content": answer}]
            loose = helper("remember", "set", loose, value=turn, output=chat.history, write="extend")
        helper("done", "end", loose, outputs={"answer": answer})
    elif not draft.paths[None].always_reaches(block.id for block in draft.flow.of_type("end", "answer")):
        helper("done", "end", loose)
    elif fatal := [one for one in loose if one.port in ("error", "limit")]:  # Without a wire, these fail the run.
        helper("done", "end", fatal)
