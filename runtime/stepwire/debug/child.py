"""Starts a worker process and speaks to it. Whatever a run does to that process, it costs only that run."""

from __future__ import annotations

import asyncio
import os
import signal
import sys
from contextlib import suppress

from pydantic_core import to_json

from stepwire.child_process import start_module
from stepwire.debug.client import ENDED, Client, Disconnected
from stepwire.debug.pipe import Pipe
from stepwire.values import Json

_STOP_PATIENCE = 1.5


class Child(Client):
    """Make one on a running loop. Requests may be sent at once; they wait for the process to start."""

    def __init__(self) -> None:
        super().__init__()
        self.process = start_module("stepwire.debug.worker", own_group=True)
        assert self.process.stdin and self.process.stdout
        self.killed = False
        """It was ended from here, and did not crash."""
        self._pipe = Pipe(self.process.stdout, self.process.stdin, self.receive)

    async def stop(self, run: str) -> None:
        """Stop a run, by force if a tool keeps the process from answering."""
        watched = self.runs.get(run)
        stopping = asyncio.ensure_future(super().stop(run))
        stopping.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not (await asyncio.wait([stopping], timeout=_STOP_PATIENCE))[0]:
            if not self._news:  # Else it may have answered, behind the news of a fast run.
                self.close()
        if watched:
            await watched.until_over()

    def close(self) -> None:
        """Its journal is safe: every answer is on disk before anything acts on it."""
        self.killed = self.killed or self.connected
        self._end_process()
        self.receive(None)

    def _end_process(self) -> None:
        if self.process.returncode is None:
            if sys.platform == "win32":
                self.process.kill()
            else:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._pipe.close()

    def _lose(self) -> None:
        self._end_process()
        super()._lose()

    async def _exchange(self, request: dict[str, Json]) -> Json:
        if not self.connected:
            raise Disconnected(ENDED)
        number = next(self._numbers)
        reply = self._replies[number] = self._loop.create_future()
        self._pipe.send(to_json({"id": number, **request}))
        return await reply
