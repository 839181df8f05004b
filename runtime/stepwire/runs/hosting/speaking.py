"""What a hosted run says in its chat, as it says it."""

from __future__ import annotations

from collections.abc import AsyncIterator

from stepwire.journal.speech import Speech
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.live import LiveRun


def speech_of(host: Host, run: str) -> AsyncIterator[Speech]:
    """All that the run has said since it began, again whenever that may have changed, until it comes to rest."""
    live = host.carrier.live.get(run)
    return _live_speech(live) if live else _stored_speech(host, run)


async def _live_speech(live: LiveRun) -> AsyncIterator[Speech]:
    while not live.task.done():
        seen = live.events_seen
        yield live.speech
        await live.changed(seen)
    yield live.speech


async def _stored_speech(host: Host, run: str) -> AsyncIterator[Speech]:
    await host.settled(run)  # Another server may be carrying it.
    stored = host.ledger.journal.open(run)
    yield Speech(stored.program, stored.events)


async def settled_speech(updates: AsyncIterator[Speech]) -> Speech:
    """The last that `speech_of` gives."""
    return [speech async for speech in updates][-1]
