"""What a visitor may see of a run. Nothing reaches a visitor that is not put into a `Turn` here.

That is: what they sent, what the run says, the questions for them with their answers, a form's outputs or the files
among a chat's, and where the run stands. Ids are digests, since a step's own id names a node.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, TypeAlias, cast

from stepwire.engine.events import CallEnded, CallStarted, Recorded, RunEnded, RunStatus
from stepwire.engine.questions import question_of
from stepwire.graph.chat_binding import reply_output
from stepwire.graph.program import Program
from stepwire.journal.speech import Said, Speech
from stepwire.runs.visitors.inputs import offer_of
from stepwire.values import Json, as_text, digest
from stepwire.values.files import FileValue, files_in
from stepwire.values.requests import CallKind, Question, is_for_chat

Standing: TypeAlias = Literal["working", "asking", "waiting", "finished", "silent", "stopped", "failed", "over_limit"]
"""A run is `asking` the visitor, and `waiting` for an operator. A `silent` one has finished with nothing to show."""

_SHOWN_OF_A_QUESTION = ("prompt", "choices", "schema", "value", "skip_form", "documents", "deadline")


@dataclass(slots=True)
class Line:
    """One message of a conversation."""

    id: str
    role: Literal["user", "assistant"]
    text: str
    done: bool = True
    values: dict[str, Json] = field(default_factory=dict)
    """What goes with the text, by name: a message's files, a form's inputs, or an answer's fields."""


@dataclass(slots=True)
class Turn:
    run: str
    standing: Standing = "working"
    lines: list[Line] = field(default_factory=list)
    questions: dict[str, Question] = field(default_factory=dict)
    """Those that wait for the visitor, by the id of their line. Send only what `shown_of` gives."""
    outputs: dict[str, Json] = field(default_factory=dict)
    """Those that no line gives."""
    result: dict[str, Json] | None = None
    """All of a form's outputs."""

    def files(self) -> Iterator[FileValue]:
        questions = [shown_of(question) for question in self.questions.values()]
        return files_in([[line.values for line in self.lines], questions, self.outputs])


def shown_of(question: Question) -> dict[str, Json]:
    return {name: value for name, value in question.items() if name in _SHOWN_OF_A_QUESTION}


@lru_cache(maxsize=4096)  # It is asked for with each token.
def line_id(run: str, *parts: str | int) -> str:
    return digest([run, *parts])[:24]


def said_lines(run: str, speech: Speech) -> list[Line]:
    """While the run goes on. Whether its output is shown as a line is known only from the whole turn."""
    return [_line_of(run, said) for said in speech.said if said is not speech.output]


def read_turn(run: str, program: Program, inputs: dict[str, Json], events: list[Recorded], status: RunStatus) -> Turn:
    speech = Speech(program)
    asked: dict[tuple[str, int], str] = {}
    between: dict[int, list[Line]] = {0: [_first_line(run, program, inputs)]}
    """Lines that the run does not say, by the number of messages that it said before them."""
    for event in events:
        speech.hear(event)
        if line := _question_or_answer(run, event, asked):
            between.setdefault(len(speech.said), []).append(line)

    ended = events[-1] if events and isinstance(events[-1], RunEnded) and events[-1].status == status else None
    turn = Turn(run, _standing(status, ended))
    shows_output = True
    if ended and status == "finished":
        shows_output = _share_outputs(turn, program, ended.outputs)
    if ended and turn.standing == "asking":
        ids = {step: line for (step, _), line in asked.items()}
        turn.questions = {ids[one["step"]]: one for one in ended.waiting if is_for_chat(one)}
    for number, said in enumerate(speech.said):
        turn.lines += between.pop(number, [])
        if said.done and said.text and (shows_output or said is not speech.output):
            turn.lines.append(_line_of(run, said))
    turn.lines += between.pop(len(speech.said), [])
    if turn.standing == "finished" and not turn.outputs and turn.lines[-1].role == "user":
        turn.standing = "silent"
    return turn


def _line_of(run: str, said: Said) -> Line:
    return Line(line_id(run, said.id), "assistant", said.text, said.done)


def _first_line(run: str, program: Program, inputs: dict[str, Json]) -> Line:
    offer = offer_of(program)
    names = [offer.files] if offer.message else offer.fields
    values = {name: inputs[name] for name in names if name and inputs.get(name) not in (None, "", [])}
    return Line(line_id(run), "user", as_text(inputs.get(offer.message or "", "")), values=values)


def _question_or_answer(run: str, event: Recorded, asked: dict[tuple[str, int], str]) -> Line | None:
    """`asked` keeps the id of each question's line, by its call."""
    if isinstance(event, CallStarted) and event.kind == CallKind.HUMAN and (event.step, event.number) not in asked:
        if is_for_chat(question := question_of(event)):
            asked[event.step, event.number] = line_id(run, event.step, event.number)
            return Line(asked[event.step, event.number], "assistant", question["prompt"])
    elif isinstance(event, CallEnded) and (event.step, event.number) in asked and not event.answer.error:
        answer, name = event.answer.value, line_id(run, event.step, event.number, "answer")
        return (
            Line(name, "user", "", values=answer) if isinstance(answer, dict) else Line(name, "user", as_text(answer))
        )
    return None


def _standing(status: RunStatus, ended: RunEnded | None) -> Standing:
    if status == "running" or (ended is None and status != "stopped"):
        return "working"
    if ended and status == "waiting":
        return "asking" if any(map(is_for_chat, ended.waiting)) else "waiting"
    return "over_limit" if ended and ended.error and ended.error["kind"] == "budget" else cast(Standing, status)


def _share_outputs(turn: Turn, program: Program, outputs: dict[str, Json]) -> bool:
    """Give the turn the outputs that are shown as values, and tell whether the reply is shown as a line."""
    reply = reply_output(program)
    if offer_of(program).message:
        files = {file["sha256"]: file for file in files_in(outputs)}
        turn.outputs = {"files": list(files.values())} if files else {}
        return not any(files_in(outputs.get(reply or "", outputs)))
    is_text = isinstance(outputs.get(reply or ""), str)
    turn.result, turn.outputs = outputs, {name: one for name, one in outputs.items() if not is_text or name != reply}
    return is_text
