"""Slow set-up that the whole process shares, whichever event loop asks for it."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Generic, TypeAlias, TypeVar

from stepwire.services.service import Attempt

Value = TypeVar("Value")
Report: TypeAlias = Callable[[str, int, int], None]
"""Takes what is being done, how much is done, and the total (0 if unknown)."""

_REPORT_EVERY = 0.2


class Preparation(Generic[Value]):
    """Runs once, in a thread that cannot hold up a stop or an exit. After a failure, the next caller tries afresh."""

    def __init__(self, work: Callable[[Report], Value]) -> None:
        self._work = work
        self._lock = threading.Lock()
        self._future: Future[Value] | None = None
        self._progress: tuple[str, int, int] | None = None

    def start(self) -> Future[Value]:
        with self._lock:
            if self._future is None or (self._future.done() and self._future.exception()):
                self._future, self._progress = Future(), None
                self._future.set_running_or_notify_cancel()
                threading.Thread(target=self._run, args=(self._future,), daemon=True).start()
            return self._future

    async def result(self, attempt: Attempt | None) -> Value:
        """The wait uses up none of the attempt's timeout, and its progress is shown."""
        future = self.start()
        if not future.done():
            waiter, shown = asyncio.wrap_future(future), None
            try:
                with attempt.untimed() if attempt else nullcontext(), attempt.held_up() if attempt else nullcontext():
                    while not waiter.done():
                        await asyncio.wait([waiter], timeout=_REPORT_EVERY)
                        if attempt and (progress := self._progress) and progress != shown:
                            attempt.progress(*progress)
                            shown = progress
                return waiter.result()
            finally:
                waiter.cancel()
        return future.result()

    def _run(self, future: Future[Value]) -> None:
        try:
            future.set_result(self._work(self._report))
        except Exception as error:
            future.set_exception(error)

    def _report(self, text: str, done: int, total: int) -> None:
        self._progress = text, done, total
