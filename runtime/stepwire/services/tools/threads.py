"""Threads for blocking tools.

`concurrent.futures` will not do: its threads are joined at exit, so a tool that hangs would outlive Stop, and a
round trip through the event loop costs several times what a quick tool does.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from threading import Lock, Thread
from time import perf_counter
from typing import Any

QUICK_SECONDS = 0.0003
_IDLE_SECONDS = 30.0
_KEPT = 4

_idle: list[_Worker] = []
"""The last to finish is the next to work, so calls made one after another share a thread."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Job:
    """Starts the work at once, in the caller's context. Abandoning a job never waits for it."""

    __slots__ = ("_context", "_done", "_waiting", "_work", "error", "seconds", "value")

    def __init__(self, work: Callable[[], object]) -> None:
        self._work, self._context = work, copy_context()
        self._waiting: list[asyncio.Future[None]] = []
        self.value: Any = None
        self.error: BaseException | None = None
        self.seconds = 0.0
        self._done = Lock()
        self._done.acquire()
        try:
            worker = _idle.pop()
        except IndexError:
            worker = _Worker()
        worker.job = self
        worker.wake.release()

    def ends_quickly(self) -> bool:
        """Hold up the event loop for a moment, which costs less than going round it. If it has, do not `wait`."""
        return self._done.acquire(True, 2 * QUICK_SECONDS)

    async def wait(self) -> None:
        # The worker releases and then looks for futures, and this adds one and then looks: one sees the other.
        self._waiting.append(future := asyncio.get_running_loop().create_future())
        if self._done.locked():
            await future

    def result(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value

    def _run(self, worker: _Worker) -> None:
        began = perf_counter()
        try:
            self.value = self._context.run(self._work)
        except BaseException as error:
            self.error = error
        self.seconds = perf_counter() - began
        worker.job = None
        _idle.append(worker)
        self._done.release()
        for future in self._waiting:
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                future.get_loop().call_soon_threadsafe(_finish, future)


def _finish(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


class _Worker:
    def __init__(self) -> None:
        self.job: Job | None = None
        self.wake = Lock()
        self.wake.acquire()
        Thread(target=self._serve, name="stepwire-tool", daemon=True).start()

    def _serve(self) -> None:
        while True:
            if self.wake.acquire(True, _IDLE_SECONDS):
                assert self.job is not None
                self.job._run(self)
            elif self not in _idle[-_KEPT:]:
                with suppress(ValueError):  # It has just been given a job.
                    _idle.remove(self)
                    return
