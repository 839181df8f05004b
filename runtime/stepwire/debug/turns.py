"""The studio's conversation with a graph: which conversation that is, and its runs as the turns of a chat."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from stepwire.conversations import STUDIO, AnyGraph, Conversation, list_conversations
from stepwire.debug.forks import ALONE
from stepwire.debug.sources import Sources
from stepwire.engine.events import CallEnded, Event, RunEnded
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.chat_binding import message_input, reply_output
from stepwire.graph.program import Program
from stepwire.journal.speech import Speech
from stepwire.journal.store import Journal
from stepwire.journal.summaries import RunSummary
from stepwire.journal.warnings import RunWarning, warning_in
from stepwire.values import Json
from stepwire.values.files import FileValue, files_in, is_file

_CHUNKS_AT_ONCE = 20


class Turn(NamedTuple):
    run: str
    status: str
    message: Json
    """All the run's inputs but its files, where no one of them is the message."""
    attached: list[FileValue]
    replies: dict[str, Json]
    """By name: the output that is the reply, and any that hold files; or, where none is the reply, all of them."""
    error: str | None
    warnings: list[RunWarning]
    sources: Sources
    dialogue: Sequence[tuple[str, Json]]
    """Who said what before the outputs, such as reply nodes, and the chat's questions with their answers."""

    @classmethod
    def of(
        cls,
        program: Program,
        spec: RunSpec,
        status: str,
        ended: RunEnded | None,
        speech: Speech | None = None,
        notable: Sequence[Event] = (),
    ) -> Turn:
        """`notable` are the events that hold a warning, or an answer with files."""
        of_files = [name for name, key in program.inputs.items() if key.takes_files]
        attached = list(files_in([spec.inputs.get(name) for name in of_files]))
        message = {name: value for name, value in spec.inputs.items() if name not in of_files}
        with suppress(UsageError, KeyError):
            message = spec.inputs[message_input(program)]
        replies = outputs = (ended and ended.outputs) or {}
        said = speech.before_output() if speech else []
        if (reply := reply_output(program)) in outputs:
            replies = {reply: outputs[reply]}
            if speech and said and isinstance(outputs[reply], str):
                replies = {reply: speech.output.text} if speech.output else {}
            replies |= {name: one for name, one in outputs.items() if _is_files(one)}
        error = ended.error["message"] if ended and ended.error else None
        sources = Sources(program, spec, [outputs, *(one.answer.value for one in notable if type(one) is CallEnded)])
        warnings = {warning.text: warning for warning in map(warning_in, notable) if warning}
        return cls(spec.id, status, message, attached, replies, error, list(warnings.values()), sources, said)


class Exchange(NamedTuple):
    """A turn with its reruns and forks, and theirs, oldest first."""

    turn: RunSummary
    reruns: list[RunSummary]

    def has(self, run: str | None) -> bool:
        return any(one.run == run for one in (self.turn, *self.reruns))

    @property
    def rerun(self) -> RunSummary | None:
        return self.reruns[-1] if self.reruns else None


def exchanges_in(runs: Sequence[RunSummary]) -> list[Exchange]:
    """The turns among a conversation's runs, which come oldest first."""
    exchanges, by_run = [], dict[str | None, Exchange]()
    for run in runs:
        if is_turn(run.parent, run.labels):
            by_run[run.run] = Exchange(run, [])
            exchanges.append(by_run[run.run])
        elif run.parent in by_run and is_turn(None, run.labels):
            by_run[run.run] = by_run[run.parent]
            by_run[run.run].reruns.append(run)
    return exchanges


def _is_files(value: Json) -> bool:
    return is_file(value[0] if isinstance(value, list) and value else value)


def is_turn(parent: str | None, labels: Mapping[str, Json]) -> bool:
    """Reruns, tests and runs of one node can belong to a conversation too, but leave its keys as they were."""
    return parent is None and ALONE not in labels and "test" not in labels


async def read_turn(journal: Journal, summary: RunSummary) -> Turn:
    stored, last = journal.open(summary.run, most_chunks=0), None
    speech = Speech(stored.program)
    notable: list[Event] = []  # Only these are kept, since a long run has many answers.
    for events in stored.batches(_CHUNKS_AT_ONCE):
        for last in events:
            speech.hear(last)
            if warning_in(last) or (type(last) is CallEnded and _is_files(last.answer.value)):
                notable.append(last)
        await asyncio.sleep(0)
    ended = last if isinstance(last, RunEnded) else None
    return Turn.of(stored.program, stored.spec, summary.status, ended, speech, notable)


async def studio_conversations(graph: AnyGraph | str) -> list[Conversation]:
    """The graph's conversations that were begun in the studio, the latest first."""
    return [one for one in await list_conversations(graph) if one.id.partition("-")[0] == STUDIO]


async def latest_conversation(graph: AnyGraph | str) -> str:
    """Where the studio goes on with a graph that it has no note of, such as one that was moved."""
    return next((one.id for one in await studio_conversations(graph)), STUDIO)
