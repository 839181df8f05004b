"""The side of the debug `protocol` that watches runs. A subclass supplies the transport.

Lines may arrive on any thread, and faster than they can be shown. They are queued, and handled on the event loop in
short slices so that the window stays responsive. Replies overtake news; news stays in order.
"""

from __future__ import annotations

import asyncio
import itertools
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from pydantic_core import from_json

from stepwire.debug import protocol
from stepwire.debug.run_mirror import RunMirror
from stepwire.errors import GraphError, Problem, StepwireError, UsageError
from stepwire.values import Json

ENDED = "The process that runs graphs has ended. Try again."
_SLICE = 0.008
"""Seconds of work before the event loop gets a turn."""


class Disconnected(StepwireError):
    pass


class Client(ABC):
    def __init__(self) -> None:
        self.runs: dict[str, RunMirror] = {}
        """The runs that are under way, by id."""
        self.may_debug = False
        self.connected = True
        self.on_opened: Callable[[RunMirror], None] = lambda run: None
        self.on_paused: Callable[[RunMirror], None] = lambda run: None
        self.on_over: Callable[[RunMirror], None] = lambda run: None
        self.on_explaining: Callable[[str], None] = lambda text: None
        self.on_trying: Callable[[protocol.TrialNews], None] = lambda news: None
        self.on_lost: Callable[[list[RunMirror]], None] = lambda runs: None
        """Is given the runs that the end of the connection cut off."""
        self._loop = asyncio.get_running_loop()
        self.greeted: asyncio.Future[None] = self._loop.create_future()
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[protocol.Reply]] = {}
        self._urgent: deque[bytes] = deque()
        self._news: deque[bytes | None] = deque()
        self._draining = False

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    async def _exchange(self, request: dict[str, Json]) -> protocol.Reply:
        """Send a request, and wait for its reply."""

    async def request(self, do: str, **arguments: Json) -> Json:
        reply = await self._exchange({"do": do, **arguments})
        if "problems" in reply:
            raise GraphError([Problem.of(fields) for fields in reply["problems"]])
        if "error" in reply:
            raise UsageError(reply["error"])
        return reply["value"]

    async def stop(self, run: str) -> None:
        """Return once the run has ended."""
        mirror = self.runs.get(run)
        await self.request("stop", run=run)
        if mirror:
            await mirror.until_over()

    def receive(self, line: bytes | None) -> None:
        """From any thread. None says that the connection has ended."""
        if line is None or line.startswith(b'{"is":"news"'):
            self._news.append(line)
        else:  # A reply does not queue behind the news of a fast run.
            self._urgent.append(line)
        if not self._draining:
            self._draining = True
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._drain)

    def _drain(self) -> None:
        deadline = time.perf_counter() + _SLICE
        try:
            while (self._urgent or self._news) and time.perf_counter() < deadline:
                line = (self._urgent or self._news).popleft()
                if line is None:
                    self._lose()
                else:
                    self._take(from_json(line))
        finally:
            self._draining = False
            if self._urgent or self._news:
                self._draining = True
                self._loop.call_later(0.001, self._drain)

    def _take(self, message: Json) -> None:
        match message["is"]:
            case "news" if run := self.runs.get(message["run"]):
                run.take(message)
                if "over" in message:
                    self.on_over(self.runs.pop(run.id))
                elif "pause" in message and run.focus:
                    self.on_paused(run)
            case "opened":
                run = self.runs[message["run"]] = RunMirror.unpacked(message, self)
                self.on_opened(run)
            case "reply" if (reply := self._replies.pop(message["id"], None)) and not reply.done():
                reply.set_result(message)
            case "trying":
                self.on_trying(message)
            case "explaining":
                self.on_explaining(message["text"])
            case "hello" if message["protocol"] != protocol.VERSION:
                versions = (
                    f"It speaks debug protocol {message['protocol']}, and this Stepwire speaks {protocol.VERSION}."
                )
                self.greeted.set_exception(UsageError(f"{versions} Use the same release on both sides."))
            case "hello":
                self.may_debug = message["may_debug"]
                self.greeted.set_result(None)

    def _lose(self) -> None:
        if not self.connected:
            return
        self.connected = False
        for reply in self._replies.values():
            if not reply.done():
                reply.set_exception(Disconnected(ENDED))
        runs, self.runs, self._replies = list(self.runs.values()), {}, {}
        for run in runs:
            run.cut_off()
        self.on_lost(runs)
