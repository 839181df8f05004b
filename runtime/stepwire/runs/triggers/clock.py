"""Fires a schedule's times.

The *position* is the moment up to which every time has had its run or has been passed over. It moves only after a run
is on disk. A time is *missed* if it passed while the server was down, or while the machine slept.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from stepwire.graph.schedule import Schedule
from stepwire.runs.triggers.inputs import time_event
from stepwire.runs.triggers.source import Source, UnfitEvent

LATE_SECONDS = 60.0
"""A time that is less late than this was not missed, so a quick restart changes nothing."""
MOST_MADE_UP = 1000
_LONGEST_SLEEP = 10.0
"""The wall clock may jump while this process sleeps."""

_log = logging.getLogger("stepwire")


class Clock:
    def __init__(self, source: Source, now: Callable[[], float] = time.time) -> None:
        self.source, self._now = source, now
        self.schedule = Schedule(source.trigger.cron or "", source.trigger.timezone)
        self._line = [source.trigger.cron, source.trigger.timezone]
        self._due: deque[tuple[datetime, bool]] = deque()
        """The times that have come and have no run yet, each with whether it was missed."""
        stored = source.records.position(source.id)
        if isinstance(stored, dict) and stored.get("line") == self._line:
            self._seen_until = float(stored["until"])
        else:  # A schedule that is new or was changed has missed nothing.
            self._seen_until = now()
            self._keep_position(self._seen_until)

    @property
    def next_time(self) -> datetime | None:
        return next(self.schedule.times_after(self._now()), None)

    async def look(self) -> float:
        """Start what is due. Gives the seconds until it should look again."""
        now = self._now()
        # If the clock was set back, its times come again and find their runs. Waiting could lose months of them.
        since, self._seen_until = min(self._seen_until, now), now
        self._due += await asyncio.to_thread(self._times_to_run, since, now)
        while self._due:
            due, was_missed = self._due[0]
            if was_missed and self.source.runs_going_on():  # A week's reports are made one after the other.
                return 0.05
            with suppress(UnfitEvent):
                await self.source.fire(f"time {due.timestamp():.0f}", time_event(due))
            self._keep_position(due.timestamp())
            self._due.popleft()
        coming = next(self.schedule.times_after(now), None)
        return min(max(coming.timestamp() - self._now(), 0), _LONGEST_SLEEP) if coming else _LONGEST_SLEEP

    def _times_to_run(self, since: float, now: float) -> list[tuple[datetime, bool]]:
        late = now - LATE_SECONDS
        wanted = {"all": MOST_MADE_UP, "latest": 1, "skip": 0}[self.source.trigger.missed]
        missed = self.schedule.last_times(since, late, wanted + 1)
        if len(missed) > wanted:
            until = missed.pop(0).isoformat(" ")
            _log.warning("The trigger %s passes over the times that it missed up to %s.", self.source, until)
        recent = self.schedule.last_times(max(since, late), now, MOST_MADE_UP)
        return [(due, True) for due in missed] + [(due, False) for due in recent]

    def _keep_position(self, until: float) -> None:
        self.source.records.set_position(self.source.id, {"line": self._line, "until": until})
