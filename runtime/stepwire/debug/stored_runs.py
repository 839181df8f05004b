"""Fills a run mirror from the journal, a little at a time, so that opening a long run does not freeze the window."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from stepwire.debug.run_mirror import RunMirror
from stepwire.engine.events import Recorded
from stepwire.journal.packing import Unpacker
from stepwire.journal.store import Journal, StoredRun
from stepwire.values import Json

_POLL_SECONDS = 0.25
_SLICE_SECONDS = 0.008
_BATCH = 200


class Reading(Unpacker):
    """Gives a stored run's events in small batches.

    One commit can hold a whole fast run, which would take seconds to unpack. So this replaces the run's own unpacker,
    keeps each commit's records as they are, and turns them into events only as `take` asks for them.
    """

    def __init__(self, stored: StoredRun) -> None:
        super().__init__()
        self.stored, stored.unpacker = stored, self
        self._unread: Iterator[Recorded] = iter(())

    def events(self, records: Iterable[list[Json]], has_references: bool = True) -> Iterator[Recorded]:
        left = deque(records)
        self._unread = super().events((left.popleft() for _ in range(len(left))), has_references)
        return iter(())

    def take(self) -> list[Recorded]:
        """The next few events. There are none once all that is committed has been taken."""
        while not (batch := list(islice(self._unread, _BATCH))):
            position = self.stored.next_key
            self.stored.read_more(1)
            if self.stored.next_key == position:
                break
        return batch


def open_stored(journal: Journal, run: str) -> tuple[RunMirror, Reading]:
    """The beginning of a stored run. `follow` brings the rest."""
    reading = Reading(stored := journal.open(run, most_chunks=0))
    events = reading.take()
    mirror = RunMirror(stored.id, stored.bundle, reading.spec)
    mirror.add(events)
    return mirror, reading


async def follow(run: RunMirror, reading: Reading, to_its_end: bool = True) -> None:
    """Read the rest of a stored run. With `to_its_end`, keep reading for as long as another process is running it."""
    try:
        running, rested = to_its_end, time.perf_counter()
        while True:
            while events := reading.take():
                run.add(events)
                if time.perf_counter() - rested > _SLICE_SECONDS:
                    run.on_change()
                    await asyncio.sleep(0.001)
                    rested = time.perf_counter()
            if not running:
                return
            run.on_change()
            if running := reading.stored.journal.summary(run.id).status == "running":
                await asyncio.sleep(_POLL_SECONDS)
    finally:
        run.cut_off()
