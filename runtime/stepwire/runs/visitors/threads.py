"""A visitor's conversation, read from the journal each time. At most its last run is open."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from weakref import WeakValueDictionary

from stepwire.engine.replay import Replay
from stepwire.graph.program import Bundle, Program
from stepwire.journal.store import StoredRun
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.ledger import SERVED
from stepwire.runs.hosting.refusals import ShuttingDown
from stepwire.runs.hosting.speaking import speech_of
from stepwire.runs.launcher import HostedRun
from stepwire.runs.visitors.turns import Line, Turn, read_turn, said_lines
from stepwire.values.messages import Message, message

MOST_TURNS = 200
"""Older ones are not shown again."""
_POLL_SECONDS = 1
"""For a waiting run that another process carries on, and for a shutdown."""


class Threads:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._resumed: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._programs: list[tuple[Bundle, Program]] = []
        host.carrier.watchers.append(self._note_resumed)

    def runs(self, graph: ServedGraph, conversation: str, limit: int = MOST_TURNS) -> list[str]:
        """The latest, oldest first. A run that has just begun is not in the journal yet."""
        stored = self._host.ledger.journal.runs(limit, label=(SERVED, [graph.mark]), conversation=(None, conversation))
        specs = (live.run.spec for live in self._host.carrier.live.values())
        live = [spec.id for spec in specs if spec.conversation == conversation and spec.labels[SERVED] == graph.mark]
        return list(dict.fromkeys([*(one.run for one in reversed(stored) if one.parent is None), *live]))[-limit:]

    def is_open(self, run: str) -> bool:
        return run in self._host.carrier.live or self._host.ledger.summary(run).status in ("running", "waiting")

    async def turn(self, run: str) -> Turn:
        if live := self._host.carrier.live.get(run):
            await live.saved()
        # The status first: events that come after it only make the turn look as if it were still working.
        status, stored = self._host.ledger.summary(run).status, self._host.ledger.journal.open(run)
        return read_turn(run, self._program_of(stored), stored.spec.inputs, stored.events, status)

    async def turns(self, graph: ServedGraph, conversation: str) -> list[Turn]:
        turns = []
        for run in self.runs(graph, conversation):
            turns.append(await self.turn(run))
            await asyncio.sleep(0)  # Other visitors are served while a long conversation is read.
        return turns

    async def history(self, graph: ServedGraph, conversation: str) -> list[Message]:
        """The words of the turns that finished, for a graph that keeps no history of its own."""
        turns = [turn for turn in await self.turns(graph, conversation) if turn.standing == "finished"]
        return [message(line.role, line.text) for turn in turns for line in turn.lines if line.text]

    async def stop(self, run: str) -> None:
        """A side effect that has begun is awaited: a visitor must not leave it unknown whether a refund was made."""
        replay = Replay(self._host.ledger.journal.open(run).events if self._host.ledger.find(run) else [])
        is_acting = any(not call.idempotent for key, call in replay.calls.items() if key not in replay.answers)
        await self._host.cancel(run, finish_calls=is_acting)

    async def follow(self, run: str) -> AsyncIterator[Turn | list[Line]]:
        """What the run has said while it works, and the whole turn whenever it comes to rest.

        It ends when the run is over or asks the visitor, and lasts while it waits for an operator.
        """
        while True:
            async for speech in speech_of(self._host, run):
                yield said_lines(run, speech)
            resumed = self._resumed.setdefault(run, asyncio.Event())
            turn = await self.turn(run)
            if self._host.carrier.closing and turn.standing in ("working", "stopped"):
                raise ShuttingDown("The server is restarting.")
            yield turn
            if turn.standing == "waiting":
                await self._until_changed(run, resumed)
                yield Turn(run)
            elif turn.standing != "working":
                return

    async def _until_changed(self, run: str, resumed: asyncio.Event) -> None:
        ledger = self._host.ledger
        ended = ledger.summary(run).ended
        while not resumed.is_set() and (summary := ledger.summary(run)).status == "waiting" and summary.ended == ended:
            if self._host.carrier.closing:
                raise ShuttingDown("The server is restarting.")
            with suppress(TimeoutError):
                await asyncio.wait_for(resumed.wait(), _POLL_SECONDS)

    def _note_resumed(self, run: HostedRun) -> None:
        if resumed := self._resumed.pop(run.spec.id, None):
            resumed.set()

    def _program_of(self, stored: StoredRun) -> Program:
        """The graph as it was run. Loading one takes longer than reading a run, so the last few are kept."""
        for bundle, program in self._programs:
            if bundle == stored.bundle:
                return program
        self._programs = [(stored.bundle, stored.program), *self._programs[:31]]
        return stored.program
