"""A run that this server is carrying. It is forgotten as soon as it finishes, fails, stops or only waits."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stepwire.engine.events import CallEnded, Event, Progress, Token, Waiting
from stepwire.engine.spec import Result
from stepwire.errors import Abort, StorageError
from stepwire.journal.speech import Speech
from stepwire.runs.launcher import HostedRun

KEPT_TRANSIENT_EVENTS = 4096


class Place(NamedTuple):
    """Orders a run's events, across restarts too."""

    recorded: int
    """How many recorded events there are up to here."""
    transient: int = 0
    """For an event that the journal does not keep, such as a token: its number among all events. Else 0."""

    def __str__(self) -> str:
        return f"{self.recorded}.{self.transient}" if self.transient else str(self.recorded)


class LiveRun:
    """Nothing here waits for a client. Each one reads at its own pace, from the journal and from `transient`."""

    task: asyncio.Task[Result]

    def __init__(self, run: HostedRun, earlier: Sequence[Event] = ()) -> None:
        """`earlier` is what a resumed run had recorded."""
        self.run, self.recorded = run, len(earlier)
        self.speech = Speech(run.program, earlier)
        self.transient: deque[tuple[Place, Event]] = deque(maxlen=KEPT_TRANSIENT_EVENTS)
        """The latest of the events that the journal does not keep."""
        self.events_seen = 0
        self.cancelled = False
        self._unanswered: set[str] = set()
        self._waiters: set[asyncio.Future[None]] = set()
        run.listen(self._note)

    def _note(self, event: Event) -> None:
        self.events_seen += 1
        self.speech.hear(event)
        if isinstance(event, Token | Waiting | Progress):
            self.transient.append((Place(self.recorded, self.events_seen), event))
        else:
            self.recorded += 1
            if self._unanswered and isinstance(event, CallEnded):
                self._unanswered.discard(event.step)
        if self._waiters:
            self.wake()

    def wake(self, *_: object) -> None:
        waiters, self._waiters = self._waiters, set()
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def changed(self, seen: int) -> None:
        """Return once there are more events than `seen`, or the run has come to rest."""
        if self.events_seen == seen and not self.task.done():
            waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._waiters.add(waiter)
            try:
                await waiter
            finally:
                self._waiters.discard(waiter)

    async def result(self) -> Result:
        """A caller that is cancelled leaves the run alone."""
        return await asyncio.shield(self.task)

    async def saved(self) -> None:
        """Return once the run would survive a crash."""
        await self.changed(0)
        if not self.task.done():
            try:
                await self.run.save()
            except Abort as abort:
                raise StorageError(str(abort)) from None
        elif (error := self.task.result().error) and error["kind"] == "storage":
            raise StorageError(error["message"])

    async def answered(self, steps: Iterable[str]) -> None:
        """Return once the answers that these steps were just given would survive a crash."""
        self._unanswered = set(steps)
        while self._unanswered and not self.task.done():
            await self.changed(self.events_seen)
        await self.saved()
