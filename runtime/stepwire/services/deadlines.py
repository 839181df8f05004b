"""Timeouts for calls. One timer serves them all, because setting a timer costs more than a quick call does."""

from __future__ import annotations

import asyncio
from math import inf
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepwire.services.service import Attempt

_GRAIN = 0.005
_GRACE = 1.0
"""Seconds for cleaning up. A call that has caught its cancellation and carries on is then cancelled again."""


class Deadlines:
    def __init__(self) -> None:
        self._running: set[Attempt] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._due = inf

    def start(self, attempt: Attempt) -> None:
        """Cancel the attempt's task, and count that in `timed_out`, if it is still running after the call's timeout."""
        if attempt.call.timeout is not None and not attempt.timed_out:
            loop = attempt.task.get_loop()
            attempt.deadline = loop.time() + attempt.call.timeout
            self._running.add(attempt)
            if attempt.deadline < self._due:
                self._wake_at(loop, attempt.deadline)

    def stop(self, attempt: Attempt) -> None:
        self._running.discard(attempt)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer, self._due = None, inf

    def _wake_at(self, loop: asyncio.AbstractEventLoop, when: float) -> None:
        self.close()
        self._timer, self._due = loop.call_at(when, self._expire, loop), when

    def _expire(self, loop: asyncio.AbstractEventLoop) -> None:
        self.close()
        now = loop.time()
        for attempt in [attempt for attempt in self._running if attempt.deadline <= now]:
            attempt.deadline = now + _GRACE
            attempt.timed_out += 1
            attempt.task.cancel()
        if self._running:
            self._wake_at(loop, max(now + _GRAIN, min(attempt.deadline for attempt in self._running)))
