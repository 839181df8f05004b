"""A visitor's conversation in the AG-UI protocol, version 1.0.

One AG-UI *run* is one response: it lasts until the graph's run is over or asks the visitor, which is an *interrupt*.
Lines are text messages. Two kinds of *activity* carry the rest: `outputs`, and `standing`, which says that the run
waits for an operator, or how it ended without an answer. Each message has the graph's run in its `metadata`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from pydantic import ConfigDict, Field

from stepwire.engine.spec import new_run_id
from stepwire.errors import UsageError
from stepwire.files.handle import File
from stepwire.graph.settings import Settings
from stepwire.runs.hosting.chat_messages import text_and_files
from stepwire.runs.hosting.uploads import decoded_file, is_data_url
from stepwire.runs.visitors.turns import Line, Standing, Turn, line_id, shown_of
from stepwire.values import Json
from stepwire.values.answers import answer_schema
from stepwire.values.requests import Question

Event: TypeAlias = dict[str, Json]

_STANDINGS: dict[Standing, str] = {
    "waiting": "A person has to check this first. You can close this page and come back later.",
    "silent": "Done.",
    "stopped": "Stopped.",
    "failed": "Something went wrong. Try again, or tell whoever gave you this link. The reference is {run}.",
    "over_limit": "This has used up its allowance. Try again later, or tell whoever gave you this link.",
}


class _Open(Settings):
    """The protocol lets a client send more than is read here."""

    model_config = ConfigDict(extra="ignore")


class Resumption(_Open):
    interrupt: str = Field(alias="interruptId")
    status: Literal["resolved", "cancelled"]
    payload: Json = None


class Forwarded(_Open):
    inputs: dict[str, Json] = Field({}, description="A form's fields, or those that a chat asks for.")


class RunAgentInput(_Open):
    """The server keeps the history, so only the last message is read. `state`, `tools` and `context` have no effect."""

    thread: str = Field(alias="threadId", min_length=1, max_length=256)
    run: str = Field(alias="runId", max_length=256)
    messages: list[dict[str, Json]]
    forwarded: Forwarded | None = Field(None, alias="forwardedProps")
    resume: list[Resumption] | None = None

    def last_message(self) -> tuple[str, list[File]]:
        """Its text and its files."""
        if not self.messages or self.messages[-1].get("role") != "user":
            raise UsageError("The last message should have the role 'user'.")
        return text_and_files(self.messages[-1].get("content"), _attachment)


def _attachment(part: Json) -> File:
    match part:
        case {"source": {"type": kind, "value": data} as source} if kind == "data" or is_data_url(data):
            about = part["metadata"] if isinstance(part.get("metadata"), dict) else {}
            return decoded_file(data, about.get("filename") or about.get("name"), source.get("mimeType"), "A file")
        case {"type": "binary", "data": data}:
            return decoded_file(data, part.get("filename"), part.get("mimeType"), "A file")
    raise UsageError("A message's parts should be text, or hold their own bytes. No address is fetched.")


class EventWriter:
    """The events of one response. It remembers what the client has, and so sends each piece of text once."""

    def __init__(self, thread: str, request: RunAgentInput | None = None, known: Iterable[Line] = ()) -> None:
        """There is no `request` where a client connects to a thread. `known` are the lines that it has already."""
        self._ids = {"threadId": thread, "runId": request.run if request else new_run_id()}
        self._request = request
        self._sent = {line.id: line.text for line in known}
        self._open: set[str] = set()
        self._standing_shown = self._has_taken_back = False
        self.needs_snapshot = request is None
        """Also once the client has text that is no longer so, since nothing else removes it."""

    def started(self) -> Event:
        return {"type": "RUN_STARTED", **self._ids, "protocolVersion": "1.0"}

    def snapshot(self, turns: list[Turn]) -> Iterator[Event]:
        yield from self._close(self._open)
        self._sent = {line.id: line.text for turn in turns for line in turn.lines}
        self.needs_snapshot = self._has_taken_back = False
        self._standing_shown = bool(turns) and turns[-1].standing in _STANDINGS
        if self._request is None:
            messages = [message for turn in turns for message in _messages(turn)]
        else:  # The client knows its own messages by ids of its own.
            own = {str(message.get("id")) for message in self._request.messages}
            said = (one for turn in turns[-1:] for one in _messages(turn) if one["role"] != "user")
            messages = [*self._request.messages, *(one for one in said if one["id"] not in own)]
        yield {"type": "MESSAGES_SNAPSHOT", "messages": messages}

    def lines(self, run: str, lines: Iterable[Line]) -> Iterator[Event]:
        """What is new in those that the run says. The client has its own."""
        for line in lines:
            if line.role == "assistant":
                yield from self._line(run, line)

    def _line(self, run: str, line: Line) -> Iterator[Event]:
        sent = self._sent.get(line.id, "")
        if line.text.startswith(sent) and (not sent or line.id in self._open):
            if line.text and not sent:
                self._open.add(line.id)
                yield {"type": "TEXT_MESSAGE_START", "messageId": line.id, "role": line.role, "metadata": {"run": run}}
            if delta := line.text[len(sent) :]:
                self._sent[line.id] = line.text
                yield {"type": "TEXT_MESSAGE_CONTENT", "messageId": line.id, "delta": delta}
        elif line.done and not line.text:
            self._has_taken_back = True
        elif line.text != sent:
            self.needs_snapshot = True
        if line.done:
            yield from self._close([line.id])

    def turn(self, turn: Turn) -> Iterator[Event]:
        yield from self.lines(turn.run, turn.lines)
        # Someone who presses Stop still wants to read what was written by then.
        self.needs_snapshot |= self._has_taken_back and turn.standing != "stopped"
        activities = list(_activities(turn))
        if self._standing_shown and turn.standing not in _STANDINGS:
            activities.append(_standing(turn))
        self._standing_shown = turn.standing in _STANDINGS
        for activity in activities:
            yield {"type": "ACTIVITY_SNAPSHOT", "messageId": activity.pop("id"), **activity}

    def ended(self, turn: Turn | None) -> Iterator[Event]:
        if turn and turn.standing in ("failed", "over_limit"):
            yield from self.broken_off(turn.standing, _standing(turn)["content"]["text"])
            return
        yield from self._close(self._open)
        outcome: Event = {"type": "cancelled" if turn and turn.standing == "stopped" else "success"}
        if turn and turn.questions:
            interrupts = [_interrupt(turn.run, name, question) for name, question in turn.questions.items()]
            outcome = {"type": "interrupt", "interrupts": interrupts}
        result = {"result": turn.result} if turn and turn.result is not None else {}
        yield {"type": "RUN_FINISHED", **self._ids, "outcome": outcome, **result}

    def broken_off(self, code: str, message: str) -> Iterator[Event]:
        yield from self._close(self._open)
        yield {"type": "RUN_ERROR", "code": code, "message": message}

    def _close(self, ids: Iterable[str]) -> Iterator[Event]:
        for name in self._open.intersection(ids):
            self._open.remove(name)
            yield {"type": "TEXT_MESSAGE_END", "messageId": name}


def _messages(turn: Turn) -> Iterator[Event]:
    for line in turn.lines:
        about = {"run": turn.run} | ({"values": line.values} if line.values else {})
        yield {"id": line.id, "role": line.role, "content": line.text, "metadata": about}
    yield from (activity | {"role": "activity"} for activity in _activities(turn))


def _activities(turn: Turn) -> Iterator[Event]:
    if turn.outputs:
        yield _activity(turn.run, "outputs", turn.outputs)
    if turn.standing in _STANDINGS:
        yield _standing(turn)


def _standing(turn: Turn) -> Event:
    text = _STANDINGS.get(turn.standing, "").format(run=turn.run)
    return _activity(turn.run, "standing", {"standing": turn.standing, "text": text})


def _activity(run: str, kind: str, content: dict[str, Json]) -> Event:
    return {"id": line_id(run, "activity", kind), "activityType": kind, "content": content, "metadata": {"run": run}}


def _interrupt(run: str, name: str, question: Question) -> Event:
    interrupt: Event = {"id": name, "reason": "input_required", "message": question["prompt"]}
    if schema := answer_schema(question) or (question["choices"] and {"type": "string", "enum": question["choices"]}):
        interrupt["responseSchema"] = schema
    if "deadline" in question:
        interrupt["expiresAt"] = datetime.fromtimestamp(question["deadline"], UTC).isoformat()
    return interrupt | {"metadata": {"run": run, "question": shown_of(question)}}
