"""The timeout of one attempt at a call."""

from __future__ import annotations

import asyncio
from time import monotonic

CLEAN_UP_SECONDS = 1.0
"""A call that has caught its cancellation and is still running after this long is cancelled again."""


class Timeout:
    """Cancels the current task once its clock has run for `seconds`. With None, it never does.

    `pause` and `restart` only set the clock, so they are cheap, and safe from any thread. The timer looks at the clock
    when it fires, and sets itself again if there is time left.
    """

    def __init__(self, seconds: float | None) -> None:
        task = asyncio.current_task()
        assert task is not None
        self.seconds, self._task = seconds, task
        self._cancellations = 0
        self._timer = None if seconds is None else task.get_loop().call_later(seconds, self._check, seconds)
        self.restart()

    def restart(self) -> None:
        self._began: float | None = monotonic()

    def pause(self) -> None:
        self._began = None

    def finish(self) -> bool:
        """Stop the clock for good, and tell whether the time ran out.

        Afterwards the task's `cancelling()` counts only the cancellations that came from elsewhere.
        """
        if self._timer:
            self._timer.cancel()
        for _ in range(self._cancellations):
            self._task.uncancel()
        return self._cancellations > 0

    def _left(self, seconds: float) -> float:
        began = self._began
        return seconds if began is None else seconds - (monotonic() - began)

    def _check(self, seconds: float) -> None:
        wait = self._left(seconds)
        if wait <= 0 or self._cancellations:
            self._cancellations += 1
            self._task.cancel()
            wait = CLEAN_UP_SECONDS
        self._timer = self._task.get_loop().call_later(wait, self._check, seconds)
