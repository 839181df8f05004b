"""A run's events from any place on, until the run comes to rest.

Recorded events are read from the journal, also while the run goes on. So a client sees none that a crash could take
back, and a place means the same after a restart.
"""

from __future__ import annotations

import asyncio
import heapq
from collections.abc import AsyncIterator
from itertools import takewhile
from operator import itemgetter

from stepwire.engine.events import Event
from stepwire.headless.server.host import POLL_SECONDS, Host
from stepwire.headless.server.ledger import CHUNKS_AT_ONCE
from stepwire.headless.server.live import LiveRun, Place

_GATHER_SECONDS = 0.02


async def follow(host: Host, run: str, after: Place) -> AsyncIterator[list[tuple[Place, Event]]]:
    stored, read = host.ledger.journal.open(run, most_chunks=0), 0
    latest: LiveRun | None = None
    while True:
        live = host.live.get(run)
        latest, told = live or latest, live.told if live else 0
        running = bool(live) or host.ledger.summary(run).status == "running"
        position = stored.next_key
        new = stored.read_more(CHUNKS_AT_ONCE)
        stored.events.clear()
        recorded = [(Place(number), event) for number, event in enumerate(new, read + 1) if number > after.recorded]
        read += len(new)
        passing = [one for one in _passing(latest, after) if one[0].recorded <= read]
        if batch := list(heapq.merge(recorded, passing, key=itemgetter(0))):
            after = batch[-1][0]
            yield batch
        if stored.next_key - position == CHUNKS_AT_ONCE:
            await asyncio.sleep(0)
        elif live:
            if read >= live.recorded:
                await live.changed(told)
            await asyncio.sleep(_GATHER_SECONDS)
        elif running and not host.closing:
            await asyncio.sleep(POLL_SECONDS)
        else:
            return


def _passing(live: LiveRun | None, after: Place) -> list[tuple[Place, Event]]:
    return list(takewhile(lambda one: one[0] > after, reversed(live.passing)))[::-1] if live else []
