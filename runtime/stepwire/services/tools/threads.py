"""Threads for blocking work: as many as are needed at once, so that no call waits for one.

`ThreadPoolExecutor` will not do. Its threads are joined at exit, so a tool that hangs would outlive Stop.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

_IDLE_SECONDS = 30.0
_KEPT = 4
"""So many idle threads never end."""

_idle: list[_Worker] = []
"""The last to finish is the next to work, so calls made one after another share a thread."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


class Outcome(Generic[Value]):
    """What work on another thread gave or raised. Any number of tasks, on any loops, may wait for it."""

    value: Value

    def __init__(self) -> None:
        self.error: BaseException | None = None
        self.done = False
        self._waiting: list[asyncio.Future[None]] = []

    async def result(self) -> Value:
        """Cancelling this ends the wait, and leaves the work alone."""
        # `announce` sets `done` and then looks for futures. This adds one and then looks at `done`: one sees the other.
        self._waiting.append(future := asyncio.get_running_loop().create_future())
        if not self.done:
            await future
        if self.error is not None:
            raise self.error
        return self.value

    def announce(self) -> None:
        """For the working thread, once it has set `value` or `error`."""
        self.done = True
        for future in self._waiting:
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                future.get_loop().call_soon_threadsafe(_wake, future)


def _wake(future: asyncio.Future[None]) -> None:
    if not future.done():
        future.set_result(None)


def in_thread(work: Callable[[], Value]) -> Outcome[Value]:
    """Start the work at once, with the caller's context variables."""
    outcome: Outcome[Value] = Outcome()
    context = copy_context()
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()

    def job() -> None:
        try:
            outcome.value = context.run(work)
        except BaseException as error:
            outcome.error = error
        _idle.append(worker)  # Before the caller wakes, so that its next call finds this thread.
        outcome.announce()

    worker.jobs.put(job)
    return outcome


class Executor(ThreadPoolExecutor):
    """Puts a tool's `asyncio.to_thread` on these threads. asyncio takes no executor of another class."""

    def submit(self, function: Callable[..., Value], /, *arguments: Any, **named: Any) -> Future[Value]:
        future: Future[Value] = Future()

        def work() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(function(*arguments, **named))
                except BaseException as error:
                    future.set_exception(error)

        in_thread(work)
        return future


class _Worker:
    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()
        Thread(target=self._serve, name="stepwire-tool", daemon=True).start()

    def _serve(self) -> None:
        while True:
            with suppress(Empty):
                self.jobs.get(timeout=_IDLE_SECONDS)()
                continue
            if self not in _idle[-_KEPT:]:
                with suppress(ValueError):  # It has just been given a job.
                    _idle.remove(self)
                    return
