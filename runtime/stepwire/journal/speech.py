"""What a run says in a chat, worked out from its events. Stored events give the same messages as live ones did.

A message is one of these:

- The text of a reply step.
- An *aside*: what an agent writes before it calls tools, if it is a speaker (see `graph.speakers`).
- The chat's output, once the run has finished, less what reply steps have said of it.

A speaker's message is *open* from its first word. It grows with each token, and is done when its outlet is reached.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from operator import itemgetter
from typing import Literal, NamedTuple

from stepwire.engine.events import (
    UNRECORDED,
    CallEnded,
    CallStarted,
    Event,
    RunEnded,
    StepEnded,
    Token,
    node_path,
    parent_of,
    reply_in,
)
from stepwire.errors import Failure
from stepwire.graph.chat_binding import reply_output, reply_text
from stepwire.graph.program import Program
from stepwire.graph.speakers import Speaker, speakers
from stepwire.graph.templates import render, template
from stepwire.journal.store import Journal
from stepwire.journal.trace import Trace
from stepwire.values import Json, as_text
from stepwire.values.requests import CallKind, is_for_chat

BETWEEN_MESSAGES = "\n\n"


@dataclass(slots=True)
class Said:
    id: str
    text: str = ""
    """While it is open, it only grows, unless the model starts again. It is empty if it was taken back."""
    done: bool = False
    aside: bool = False
    lead: str = ""
    """What belongs in front of its text, but went out with an aside before it."""


@dataclass(slots=True)
class _Speaking:
    """A speaker's step whose answer has yet to reach its outlet."""

    speaker: Speaker
    lead: str
    written: str = ""
    message: Said | None = None
    asides: list[Said] = field(default_factory=list)
    answered: bool = False


class Answered(NamedTuple):
    """A question for the chat, which is no message, and its answer."""

    after: int
    """How many messages came before it."""
    prompt: str
    answer: Json


class Speech:
    def __init__(self, program: Program, events: Iterable[Event] = ()) -> None:
        self.said: list[Said] = []
        self.answered: list[Answered] = []
        self._asked: dict[str, str] = {}
        """By step, the prompts of the chat's open questions."""
        self.output: Said | None = None
        """The message that gives the chat's output, if the run has finished and any of that was left to say."""
        self._program, self._speakers = program, speakers(program)
        self._speaking: dict[str, _Speaking | None] = {}
        """By step. None where the lead cannot be filled in, for which the outlet will fail."""
        reads_state = any(template(lead) for speaker in self._speakers.values() for lead in speaker.lead)
        self._trace = Trace(program) if reads_state else None
        self._replies: list[str] = []
        for event in events:
            self.hear(event)

    def text(self, since: int = 0, *, asides: bool = False) -> str:
        """As one text. `since` is the number of messages to leave out."""
        messages = (one for one in self.said[since:] if one.text and (asides or not one.aside))
        return BETWEEN_MESSAGES.join(one.text if asides else one.lead + one.text for one in messages)

    def before_output(self) -> list[tuple[Literal["graph", "person"], Json]]:
        """Who said what: the messages that are done, other than the chat's output, and the questions with answers."""
        lines: list[tuple[float, Literal["graph", "person"], Json]] = [
            (place, "graph", one.text)
            for place, one in enumerate(self.said)
            if one.done and one.text and one is not self.output
        ]
        for after, prompt, answer in self.answered:
            lines.append((after - 0.5, "graph", prompt))
            if answer is not None:
                lines.append((after - 0.5, "person", answer))
        return [(speaker, said) for _, speaker, said in sorted(lines, key=itemgetter(0))]

    def hear(self, event: Event) -> None:
        if self._trace and type(event) not in UNRECORDED:
            self._trace.add(event)
        if isinstance(event, StepEnded):
            self._hear_end(event)
        elif isinstance(event, RunEnded):
            self._hear_run_end(event)
        elif isinstance(event, CallStarted):
            if event.kind == CallKind.HUMAN and is_for_chat(event.request):
                self._asked[event.step] = event.request["prompt"]
        elif isinstance(event, CallEnded) and event.step in self._asked:
            self.answered.append(Answered(len(self.said), self._asked.pop(event.step), event.answer.value))
        elif not self._speakers:
            return
        elif isinstance(event, Token) and not event.reasoning and (step := self._speaker_of(event.step)):
            if speaking := self._begin(step):
                self._write(step, speaking, speaking.written + event.text if event.text else "")
        elif isinstance(event, CallEnded) and (step := self._speaker_of(event.step)):
            self._hear_model(step, event.answer.value)

    def _speaker_of(self, step: str) -> str | None:
        """The speaker's step that this one is, or is an agent's call of its model in."""
        path = node_path(step)
        if path in self._speakers:
            return step
        return parent_of(step) if path.removesuffix(f"/{CallKind.MODEL}") in self._speakers else None

    def _begin(self, step: str) -> _Speaking | None:
        if step not in self._speaking:
            speaker = self._speakers[node_path(step)]
            try:
                self._speaking[step] = _Speaking(speaker, self._lead(step, speaker))
            except Failure:
                self._speaking[step] = None
        return self._speaking[step]

    def _lead(self, step: str, speaker: Speaker) -> str:
        text = ""
        for lead in speaker.lead:
            if self._trace:
                # With text after it, a lead that is one expression is written as text too.
                lead = render(f"{lead}.", partial(self._trace.value, self._trace.by_id[step]))[:-1]
            text, step = lead + text, parent_of(step)
        return text

    def _write(self, step: str, speaking: _Speaking, written: str) -> None:
        speaking.written = written
        words = written.strip()  # As a model's answer is. So white space waits for what follows it.
        if words and not speaking.message:
            speaking.message = Said(f"{step}:{len(speaking.asides)}")
            self.said.append(speaking.message)
        if speaking.message:
            lead = "" if speaking.asides else speaking.lead
            speaking.message.text = (lead + words).lstrip() if words else ""

    def _hear_model(self, step: str, reply: Json) -> None:
        if isinstance(reply, dict) and reply.get("tool_calls") and (speaking := self._begin(step)):
            self._write(step, speaking, reply["text"])
            if message := speaking.message:
                message.done = message.aside = True
                speaking.asides.append(message)
            speaking.message, speaking.written = None, ""

    def _hear_end(self, end: StepEnded) -> None:
        if (text := reply_in(end)) is not None:
            self._replies.append(text)
            self._say(end.step, text, node_path(end.step))
        elif self._speakers and node_path(end.step) in self._speakers:
            if end.port == "next" and (speaking := self._begin(end.step)):
                speaking.answered = True
                self._write(end.step, speaking, as_text(end.result))
            else:
                _take_back(self._speaking.pop(end.step, None))

    def _hear_run_end(self, end: RunEnded) -> None:
        if end.status == "finished":
            is_silent = not end.outputs or (self._replies and reply_output(self._program) not in end.outputs)
            text = "" if is_silent else self._unsaid(reply_text(self._program, end.outputs))
            self.output = self._say("output", text, None)
        if end.status != "waiting":
            while self._speaking:
                _take_back(self._speaking.popitem()[1])

    def _unsaid(self, output: str) -> str:
        rest = output.strip()
        if rest in self._replies:
            return ""
        for reply in self._replies:
            if not rest.startswith(reply):
                return output
            rest = rest.removeprefix(reply).lstrip()
        return rest if self._replies else output

    def _say(self, name: str, text: str, reply_node: str | None) -> Said | None:
        """An outlet is reached. It finishes the open message that was bound for it, or gives a new one."""
        for step, speaking in self._speaking.items():
            outlets = (speaking.speaker.reply_nodes or {None}) if speaking and speaking.answered else ()
            if speaking and speaking.message and reply_node in outlets:
                message = speaking.message
                message.lead = speaking.lead.lstrip() if speaking.asides else ""
                message.text, message.done = text.lstrip().removeprefix(message.lead), True
                del self._speaking[step]
                return message
        if not text:
            return None
        self.said.append(message := Said(name, text, done=True))
        return message


def stored_replies(journal: Journal, run: str, program: Program) -> str:
    """What a run's reply steps have said, for callers that are no chat and would otherwise never see it."""
    if not any(node.says() for node in program.family_nodes) or not journal.has(run):
        return ""
    return BETWEEN_MESSAGES.join(filter(None, map(reply_in, journal.open(run).events)))


def _take_back(speaking: _Speaking | None) -> None:
    if speaking and speaking.message:
        speaking.message.text, speaking.message.done = "", True
