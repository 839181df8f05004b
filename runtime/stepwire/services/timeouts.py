"""The timeout of one attempt at a call.

Its clock counts only the call's own time. It is paused while the call waits for something of ours, such as an import
or a free connection. It also stands still during another call's *stall*: a stretch in which an async tool keeps the
event loop from turning, as `time.sleep` does. The tool that stalls the loop is charged for that time, and no other.
"""

from __future__ import annotations

import asyncio
from math import inf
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
        return running is not None and self.present_seconds() > running[0].seconds + STUCK_SECONDS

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


class Watchdog:
    """Looks at each running timeout when it is due. One timer serves all, as a timer costs more than a quick call."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop, self.stalls = loop, stalls_of(loop)
        self.due: dict[Timeout, float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._wakes_at = inf

    def watch(self, timeout: Timeout, when: float) -> None:
        self.due[timeout] = when
        if when < self._wakes_at:
            self._wake_at(when)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _wake_at(self, when: float) -> None:
        self.close()
        self._timer, self._wakes_at = self.loop.call_later(max(when - monotonic(), SHORTEST_STALL), self._wake), when

    def _wake(self) -> None:
        now, self._wakes_at = monotonic(), inf
        self.due |= {timeout: now + timeout.enforce() for timeout, when in self.due.items() if when <= now}
        if (first := min(self.due.values(), default=inf)) < inf:
            self._wake_at(first)


class Timeout:
    """Cancels the current task once its clock has run for `seconds`. With None, it never does.

    `pause`, `restart` and `stop` only set the clock, so they are safe from any thread. The watchdog reads the clock
    when the time could be up, and comes back later if it is not.
    """

    def __init__(self, seconds: float | None, watchdog: Watchdog) -> None:
        task = asyncio.current_task(watchdog.loop)
        assert task is not None
        self.seconds, self._task, self._watchdog = inf if seconds is None else seconds, task, watchdog
        self.stalls = watchdog.stalls
        """Of the loop that the call runs on. Change it only while the clock is paused."""
        self.stalled_seconds = 0.0
        """For how long this call has stalled that loop."""
        self._ran_out = False
        self._cancellations = 0
        self._began: float | None = self._now()
        watchdog.watch(self, monotonic() + self.seconds)

    def restart(self) -> None:
        self._began = self._now()

    def pause(self) -> None:
        self._began = None

    def stop(self) -> None:
        """The work has ended. If it was late, it has timed out, even if the watchdog had no chance to say so."""
        if self._began is not None and self._now() - self._began > self.seconds:
            self._ran_out = True
        self._began = None

    def finish(self) -> bool:
        """Leave the watchdog, and tell whether the time ran out. Only for the task itself.

        Afterwards the task's `cancelling()` counts only the cancellations that came from elsewhere.
        """
        self.stop()
        del self._watchdog.due[self]
        for _ in range(self._cancellations):
            self._task.uncancel()
        return self._ran_out

    def enforce(self) -> float:
        """Cancel the task if its time is up. Gives the seconds after which to ask again."""
        began = self._began
        left = self.seconds if began is None else self.seconds - (self._now() - began)
        if left > 0 and not self._ran_out and not self.stalls.is_stuck():
            return left
        self._ran_out = True
        self._cancellations += 1
        self._task.cancel()
        return CLEAN_UP_SECONDS

    def mostly_stalled(self) -> bool:
        """Whether the call spent over half of its time stalling the loop."""
        running = self.stalls.running
        present = monotonic() - running[1] if running and running[0] is self else 0
        return self.stalled_seconds + present > self.seconds / 2

    def _now(self) -> float:
        """The time, less all stalls by other calls. So it stands still while another call has the loop."""
        running = self.stalls.running
        now = running[1] if running and running[0] is not self else monotonic()
        return now - (self.stalls.past_seconds - self.stalled_seconds)
