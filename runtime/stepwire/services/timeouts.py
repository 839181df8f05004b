"""The timeout of one attempt at a call.

Its clock counts only the call's own time. It is paused while the call waits for something of ours, such as an import
or a free connection. It also stands still during another call's *stall*: a stretch in which an async tool keeps the
event loop from turning, as `time.sleep` does. The tool that stalls the loop is charged for that time, and no other.
"""

from __future__ import annotations

import asyncio
from time import monotonic
from weakref import WeakKeyDictionary

CLEAN_UP_SECONDS = 1.0
"""A call that has caught its cancellation and is still running after this long is cancelled again."""
SHORTEST_STALL = 0.01
STUCK_SECONDS = 30.0
"""A stall that outlasts its call's timeout by this much is not expected to end."""


class Stalls:
    """The stalls of one event loop. Its own thread records them, and any thread may read them."""

    def __init__(self) -> None:
        self.past_seconds = 0.0
        self.running: tuple[Timeout, float] | None = None
        """The timeout of the tool that has the loop now, and since when."""

    def present_seconds(self) -> float:
        running = self.running
        return monotonic() - running[1] if running else 0.0

    def is_stuck(self) -> bool:
        running = self.running
        return running is not None and self.present_seconds() > (running[0].seconds or 0) + STUCK_SECONDS

    def enter(self, timeout: Timeout) -> None:
        self.running = timeout, monotonic()

    def leave(self, timeout: Timeout) -> None:
        if (seconds := self.present_seconds()) >= SHORTEST_STALL:
            timeout.stalled_seconds += seconds
            self.past_seconds += seconds
        self.running = None


_stalls: WeakKeyDictionary[asyncio.AbstractEventLoop, Stalls] = WeakKeyDictionary()


def stalls_of(loop: asyncio.AbstractEventLoop) -> Stalls:
    return _stalls.get(loop) or _stalls.setdefault(loop, Stalls())


class Timeout:
    """Cancels the current task once its clock has run for `seconds`. With None, it never does.

    `pause` and `restart` only set the clock, so they are cheap, and safe from any thread. The timer looks at the clock
    when it fires, and sets itself again if there is time left.
    """

    def __init__(self, seconds: float | None) -> None:
        task = asyncio.current_task()
        assert task is not None
        self.seconds, self._task = seconds, task
        self.stalls = stalls_of(task.get_loop())
        """Of the loop that the call runs on. Change it only while the clock is paused."""
        self.stalled_seconds = 0.0
        """For how long this call has stalled that loop."""
        self._ran_out = False
        self._cancellations = 0
        self._timer = None if seconds is None else task.get_loop().call_later(seconds, self._check, seconds)
        self.restart()

    def restart(self) -> None:
        self._began: float | None = self._now()

    def pause(self) -> None:
        self._began = None

    def stop(self) -> None:
        """The work has ended. If it was late, it has timed out, even if the timer had no chance to fire."""
        if self.seconds is not None and self._elapsed() > self.seconds:
            self._ran_out = True
        self.pause()

    def finish(self) -> bool:
        """Take the timer away, and tell whether the time ran out. Only for the task itself.

        Afterwards the task's `cancelling()` counts only the cancellations that came from elsewhere.
        """
        self.stop()
        if self._timer:
            self._timer.cancel()
        for _ in range(self._cancellations):
            self._task.uncancel()
        return self._ran_out

    def mostly_stalled(self) -> bool:
        """Whether the call spent over half of its time stalling the loop."""
        present = self.stalls.present_seconds() if self._has_the_loop() else 0
        return self.stalled_seconds + present > (self.seconds or 0) / 2

    def _has_the_loop(self) -> bool:
        running = self.stalls.running
        return running is not None and running[0] is self

    def _now(self) -> float:
        """The time, less all stalls by other calls."""
        others = self.stalls.past_seconds - self.stalled_seconds
        return monotonic() - others - (0 if self._has_the_loop() else self.stalls.present_seconds())

    def _elapsed(self) -> float:
        began = self._began
        return 0.0 if began is None else self._now() - began

    def _check(self, seconds: float) -> None:
        left = seconds - self._elapsed()
        if left <= 0 or self._ran_out or self.stalls.is_stuck():
            self._ran_out = True
            self._cancellations += 1
            self._task.cancel()
            left = CLEAN_UP_SECONDS
        self._timer = self._task.get_loop().call_later(max(left, SHORTEST_STALL), self._check, seconds)
