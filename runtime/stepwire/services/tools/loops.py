"""Where async tools run. An `async def` that blocks stalls its event loop, and all else on it (see `timeouts`).

- A function that a program hands over runs on the run's own loop, because it may use objects that are bound to it.
  Its stalls are measured, so that they are charged to it alone.
- A function in a tool file runs on a `ToolLoop`, on another thread, so that no stall reaches the run or the server.
  All calls of a file share one loop, on which the file can keep clients and locks from call to call.
- A call that finds that loop stalled waits, untimed. If it can have nothing bound to the loop, it takes a spare one.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from contextvars import ContextVar
from threading import Lock, Thread
from typing import Any, TypeAlias

from stepwire.services.service import Attempt
from stepwire.services.timeouts import CLEAN_UP_SECONDS, Timeout, stalls_of
from stepwire.services.tools.threads import Executor, Outcome

Work: TypeAlias = Callable[[], Coroutine[Any, Any, object]]

_PATIENCE = 0.05
"""Seconds of a stall after which a call stops counting on its loop."""

_calling: ContextVar[Timeout] = ContextVar("calling")
"""The timeout of the call that a task on a ToolLoop belongs to."""


class Measured(Coroutine[Any, Any, Any], Generator[Any, Any, Any]):
    """Stands in for a tool's coroutine, and reports each stretch between two of its awaits to the loop's `Stalls`."""

    def __init__(self, coroutine: Any, timeout: Timeout) -> None:
        self._coroutine, self._timeout = coroutine, timeout

    def send(self, value: Any) -> Any:
        return self._step(self._coroutine.send, value)

    def throw(self, *error: Any) -> Any:
        return self._step(self._coroutine.throw, *error)

    def close(self) -> None:
        self._coroutine.close()

    def __await__(self) -> Measured:
        return self

    def __getattr__(self, name: str) -> Any:
        return getattr(self._coroutine, name)  # asyncio and anyio look at `cr_frame` and the like.

    def _step(self, resume: Callable[..., Any], *arguments: Any) -> Any:
        stalls = self._timeout.stalls
        stalls.enter(self._timeout)
        try:
            return resume(*arguments)
        finally:
            stalls.leave(self._timeout)


class ToolLoop:
    """An event loop on a thread of its own, which starts at the first call."""

    def __init__(self) -> None:
        self._thread: _LoopThread | None = None
        self._spare: ToolLoop | None = None
        self._lock = Lock()

    async def run(self, work: Work, attempt: Attempt, may_move: Callable[[], bool]) -> object:
        """Await the work on this loop. `may_move` is asked only if the loop is stalled before the work has begun."""
        job = _Job(work, attempt, may_move)
        attempt.timeout.pause()
        attempt.waiting_for = "another async tool of its file, which is blocking"
        self._offer(job)
        try:
            return await job.outcome.result()
        except asyncio.CancelledError:
            await job.cancel()
            raise
        finally:
            job.reminder.cancel()

    def is_stuck(self) -> bool:
        return self._thread is not None and stalls_of(self._thread.loop).is_stuck()

    def close(self) -> None:
        """End the thread once its calls have ended. A later call starts another."""
        with self._lock:
            if self._thread:
                self._thread.loop.call_soon_threadsafe(self._thread.closing.set)
            self._thread = None
        if self._spare:
            self._spare.close()

    def _offer(self, job: _Job) -> None:
        with self._lock:
            if self._thread is None or self._thread.process != os.getpid():  # Threads do not survive a fork.
                self._thread = _LoopThread()
            job.wait_for(self._thread.loop)
            self._thread.loop.call_soon_threadsafe(self._thread.begin, job)  # With these context variables.
        job.reminder = asyncio.get_running_loop().call_later(_PATIENCE, self._reconsider, job)

    def _reconsider(self, job: _Job) -> None:
        if job.task:
            return
        if job.timeout.stalls.present_seconds() < _PATIENCE / 2:  # The loop is only busy.
            job.reminder = asyncio.get_running_loop().call_later(_PATIENCE, self._reconsider, job)
        elif job.may_move():
            self._spare = self._spare or ToolLoop()
            self._spare._offer(job)


class _Job:
    """One call. It may have been offered to several loops: the first to come to it runs it, unless it was withdrawn."""

    reminder: asyncio.TimerHandle

    def __init__(self, work: Work, attempt: Attempt, may_move: Callable[[], bool]) -> None:
        self._work, self._attempt, self.may_move = work, attempt, may_move
        self.timeout = attempt.timeout
        self.outcome: Outcome[object] = Outcome()
        self.task: asyncio.Task[Any] | None = None
        self._withdrawn = False
        self._lock = Lock()

    def wait_for(self, loop: asyncio.AbstractEventLoop) -> None:
        with self._lock:
            if not self.task:
                self.timeout.stalls = stalls_of(loop)

    async def run(self) -> None:
        with self._lock:
            if self.task or self._withdrawn:
                return
            self.task = asyncio.current_task()
            self._attempt.waiting_for = ""
            self.timeout.stalls = stalls_of(asyncio.get_running_loop())
        _calling.set(self.timeout)
        self.timeout.restart()
        try:
            self.outcome.value = await Measured(self._work(), self.timeout)
        except BaseException as error:
            self.outcome.error = error
        self.timeout.stop()
        self.outcome.announce()

    async def cancel(self) -> None:
        """Cancel the tool, and wait while it cleans up, unless its loop is stalled or this wait is cancelled too."""
        with self._lock:
            self._withdrawn = True
        if self.task is None or self.outcome.done:
            return
        with suppress(RuntimeError):  # It has just ended, and its loop has closed.
            self.task.get_loop().call_soon_threadsafe(_cancel_until_done, self.task)
        while not self.outcome.done and self.timeout.stalls.present_seconds() < _PATIENCE:
            await asyncio.sleep(_PATIENCE / 10)


def _cancel_until_done(task: asyncio.Task[Any]) -> None:
    if task.cancel():
        task.get_loop().call_later(CLEAN_UP_SECONDS, _cancel_until_done, task)


class _LoopThread:
    def __init__(self) -> None:
        self.loop, self.process, self.closing = asyncio.new_event_loop(), os.getpid(), asyncio.Event()
        self._jobs: dict[_Job, asyncio.Task[None]] = {}
        self.loop.set_task_factory(_measured_task)
        self.loop.set_default_executor(Executor())
        Thread(target=self._serve, name="stepwire-async-tools", daemon=True).start()

    def begin(self, job: _Job) -> None:
        self._jobs[job] = asyncio.Task(self._run(job), loop=self.loop)

    async def _run(self, job: _Job) -> None:
        try:
            await job.run()
        finally:
            del self._jobs[job]

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            serving = runner.get_loop().create_task(self._until_closed())
            while not serving.done():
                with suppress(SystemExit, KeyboardInterrupt):  # asyncio lets these out of a task that a tool started.
                    self.loop.run_until_complete(serving)

    async def _until_closed(self) -> None:
        await self.closing.wait()
        while self._jobs:
            await asyncio.wait(self._jobs.values())


def _measured_task(loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
    """A task that a tool starts, as `gather` does, stalls the loop on that tool's account."""
    timeout = _calling.get(None)
    return asyncio.Task(Measured(coroutine, timeout) if timeout else coroutine, loop=loop, **options)
