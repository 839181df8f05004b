"""Queues for what this process has only so much of.

A library's own queue, such as a connection pool, cannot be told from a slow answer, so the wait in it would use up the
call's timeout. Calls therefore queue here, with their clock paused, and the libraries' queues stay empty.
"""

from __future__ import annotations

import asyncio
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future
from contextlib import asynccontextmanager
from functools import partial
from threading import Lock

from stepwire.services.service import Attempt


class Turns:
    """A semaphore for the whole process, across event loops and threads. First come, first served."""

    def __init__(self, at_once: Callable[[], int], what: str) -> None:
        self._at_once, self._what = at_once, what
        self._taken = 0
        self._waiting: deque[Future[None]] = deque()
        self._lock = Lock()

    @property
    def is_taken(self) -> bool:
        return self._taken > 0

    @asynccontextmanager
    async def turn(self, attempt: Attempt) -> AsyncIterator[None]:
        with attempt.untimed(), attempt.held_up(), attempt.not_yet_sent(self._what):
            await self._acquire()
        try:
            yield
        finally:
            self._release()

    async def _acquire(self) -> None:
        with self._lock:
            if not self._waiting and self._taken < self._at_once():
                self._taken += 1
                return
            self._waiting.append(ticket := Future[None]())
        try:
            await asyncio.wrap_future(ticket)
        except asyncio.CancelledError:
            if not ticket.cancel():  # Its turn had just come.
                self._release()
            raise

    def _release(self) -> None:
        with self._lock:
            while self._waiting:
                if (ticket := self._waiting.popleft()).set_running_or_notify_cancel():
                    ticket.set_result(None)
                    return
            self._taken -= 1


def _most_connections(ceiling: int) -> int:
    """Tools and models may each use a quarter of the open files, which leaves half for journals and clients."""
    if sys.platform == "win32":
        return ceiling
    import resource

    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return ceiling if open_files < 0 else min(ceiling, open_files // 4)


TOOL_CONNECTIONS = Turns(partial(_most_connections, 500), "a free connection")
MODEL_CONNECTIONS = Turns(partial(_most_connections, 2000), "a free connection")
