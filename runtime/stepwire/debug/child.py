"""Starts a worker process and speaks to it. A tool that crashes or hangs costs that process, and not the studio."""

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
from stepwire.debug.protocol import Reply
from stepwire.values import Json

_STOP_PATIENCE = 1.5


class Child(Client):
    """Make one on a running loop. Requests may be sent at once; they wait for the process to start."""

    def __init__(self, module: str = "stepwire.debug.worker") -> None:
        super().__init__()
        self.process = start_module(module, own_group=True)
        assert self.process.stdin and self.process.stdout
        self.killed = False
        """It was ended from here, and did not crash."""
        self._pipe = Pipe(self.process.stdout, self.process.stdin, self.receive)

    async def stop(self, run: str) -> None:
        """Stop a run, by force if a tool keeps the process from answering."""
        mirror = self.runs.get(run)
        stopping = asyncio.ensure_future(super().stop(run))
        # If the process is killed the request fails, and that is no error.
        stopping.add_done_callback(lambda done: done.cancelled() or done.exception())
        while not (await asyncio.wait([stopping], timeout=_STOP_PATIENCE))[0]:
            if not self._news:  # While news is queued, the process is still responding.
                self.close()
        if mirror:
            await mirror.until_over()

    def close(self) -> None:
        """Kill the process. No answer is lost, since each is in the journal before anything acts on it."""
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

    async def _exchange(self, request: dict[str, Json]) -> Reply:
        if not self.connected:
            raise Disconnected(ENDED)
        number = next(self._numbers)
        self._replies[number] = self._loop.create_future()
        self._pipe.send(to_json({"id": number, **request}))
        return await self._replies[number]
