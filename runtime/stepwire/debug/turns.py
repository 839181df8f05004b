"""The studio's conversation with a graph: which conversation that is, and its runs as the turns of a chat."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from stepwire.conversations import STUDIO, AnyGraph, Conversation, list_conversations
from stepwire.debug.forks import ALONE
from stepwire.engine.events import RunEnded
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.chat_binding import message_input, reply_text
from stepwire.graph.program import Program
from stepwire.journal.store import Journal, RunSummary
from stepwire.values import Json

_CHUNKS_AT_ONCE = 20


class Turn(NamedTuple):
    run: str
    status: str
    message: Json
    """All the run's inputs, where no one of them is the message."""
    reply: str | None
    """The error's message, if the run failed."""

    @classmethod
    def of(cls, program: Program, spec: RunSpec, status: str, ended: RunEnded | None) -> Turn:
        message, reply = spec.inputs, None
        with suppress(UsageError, KeyError):
            message = spec.inputs[message_input(program)]
        if ended and ended.error:
            reply = ended.error["message"]
        elif ended and ended.outputs:
            reply = reply_text(program, ended.outputs)
        return cls(spec.id, status, message, reply)


def is_turn(parent: str | None, labels: Mapping[str, Json]) -> bool:
    """Reruns, tests and runs of one node can belong to a conversation too, but leave its keys as they were."""
    return parent is None and ALONE not in labels and "test" not in labels


async def read_turn(journal: Journal, summary: RunSummary) -> Turn:
    stored, last = journal.open(summary.run, most_chunks=0), None
    for events in stored.batches(_CHUNKS_AT_ONCE):
        last = events[-1] if events else last
        await asyncio.sleep(0)
    return Turn.of(stored.program, stored.spec, summary.status, last if isinstance(last, RunEnded) else None)


async def studio_conversations(graph: AnyGraph | str) -> list[Conversation]:
    """The graph's conversations that were begun in the studio, the latest first."""
    return [one for one in await list_conversations(graph) if one.id.partition("-")[0] == STUDIO]


async def latest_conversation(graph: AnyGraph | str) -> str:
    """Where the studio goes on with a graph that it has no note of, such as one that was moved."""
    return next((one.id for one in await studio_conversations(graph)), STUDIO)
