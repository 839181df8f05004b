"""A run's running time, which leaves out pauses in the debugger and waits for people."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopwatch:
    def __init__(self, seconds: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._before, self._since = seconds, self._loop.time()
        self._pauses = 0
        self._alarms: dict[Callable[[], None], tuple[float, asyncio.TimerHandle | None]] = {}

    @property
    def seconds(self) -> float:
        return self._before + (0 if self._pauses else self._loop.time() - self._since)

    def pause(self) -> None:
        """Pauses nest: the watch runs again after as many calls of `unpause`."""
        self._before = self.seconds
        self._pauses += 1
        self._set_all()

    def unpause(self) -> None:
        self._pauses -= 1
        self._since = self._loop.time()
        self._set_all()

    @contextmanager
    def alarm(self, at: float | None, ring: Callable[[], None]) -> Iterator[None]:
        """Call `ring` if the watch reads `at` before the block ends."""
        if at is not None:
            self._set(ring, at)
        try:
            yield
        finally:
            if handle := self._alarms.pop(ring, (0, None))[1]:
                handle.cancel()

    def _set(self, ring: Callable[[], None], at: float) -> None:
        self._alarms[ring] = at, None if self._pauses else self._loop.call_later(max(0, at - self.seconds), ring)

    def _set_all(self) -> None:
        for ring, (at, handle) in list(self._alarms.items()):
            if handle:
                handle.cancel()
            self._set(ring, at)
