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
from stepwire.runs.hosting.host import POLL_SECONDS, Host
from stepwire.runs.hosting.ledger import CHUNKS_AT_ONCE
from stepwire.runs.hosting.live import LiveRun, Place

_GATHER_SECONDS = 0.02


async def follow(host: Host, run: str, after: Place) -> AsyncIterator[list[tuple[Place, Event]]]:
    stored, read = host.ledger.journal.open(run, most_chunks=0), 0
    latest: LiveRun | None = None
    while True:
        live = host.carrier.live.get(run)
        latest = live or latest  # Its last tokens are still sent after it has come to rest.
        seen = live.events_seen if live else 0
        running = bool(live) or host.ledger.summary(run).status == "running"
        position = stored.next_key
        new = stored.read_more(CHUNKS_AT_ONCE)
        stored.events.clear()
        recorded = [(Place(number), event) for number, event in enumerate(new, read + 1) if number > after.recorded]
        read += len(new)
        transient = [one for one in _transient(latest, after) if one[0].recorded <= read]
        if batch := list(heapq.merge(recorded, transient, key=itemgetter(0))):
            after = batch[-1][0]
            yield batch
        if stored.next_key - position == CHUNKS_AT_ONCE:
            await asyncio.sleep(0)
        elif live:
            if read >= live.recorded:
                await live.changed(seen)
            await asyncio.sleep(_GATHER_SECONDS)
        elif running and not host.carrier.closing:
            await asyncio.sleep(POLL_SECONDS)
        else:
            return


def _transient(live: LiveRun | None, after: Place) -> list[tuple[Place, Event]]:
    return list(takewhile(lambda one: one[0] > after, reversed(live.transient)))[::-1] if live else []
