"""Carries a host's live runs, each as a task of its own: admits them up to a limit, and winds them down at the end."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from stepwire.engine.events import Event
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.graph.program import Program
from stepwire.journal.store import Journal
from stepwire.runs.hosting.ledger import CANCELLED
from stepwire.runs.hosting.live import LiveRun
from stepwire.runs.hosting.refusals import AtCapacity, ShuttingDown
from stepwire.runs.launcher import HostedRun, Launcher
from stepwire.services.dispatch import Services
from stepwire.values import Json

FINISHING_SECONDS = 3.0
"""At a shutdown, short runs are given this long to finish before all are wound down."""


class Carrier:
    def __init__(self, journal: Journal, launcher: Launcher, most_runs: int) -> None:
        self.live: dict[str, LiveRun] = {}
        self.watchers: list[Callable[[HostedRun], None]] = []
        """Each is called with every run, before that is executed."""
        self.closing = False
        self.on_closing: set[Callable[[], None]] = set()
        self._journal, self._launcher, self._most_runs = journal, launcher, most_runs
        self._services: dict[str | None, Services] = {}
        self._starting = 0

    def services(self, model: str | None) -> Services:
        """Shared by all runs with this default model. A resumed run keeps the one that it began with."""
        if model not in self._services:
            self._services[model] = Services(model)
        return self._services[model]

    @contextmanager
    def admitted(self) -> Iterator[None]:
        """Holds a place for a run while it is being started or resumed, or refuses it."""
        if self.closing:
            raise ShuttingDown("The server is shutting down.")
        if len(self.live) + self._starting >= self._most_runs:
            raise AtCapacity(f"The server is at its limit of {self._most_runs:,} runs at once. Try again shortly.")
        self._starting += 1
        try:
            yield
        finally:
            self._starting -= 1

    async def start(self, program: Program, spec: RunSpec) -> LiveRun:
        with self.admitted():
            services = self.services(spec.model)
            return self._carry(await self._launcher.start(program, spec, services=services, journal=self._journal))

    async def resume(self, run: str, answers: Mapping[str, Json], retry_unknown: bool = False) -> LiveRun:
        """Whatever the limit, since recovering or cancelling a run is never refused. Other callers use `admitted`."""
        stored = self._journal.open(run)
        services = self.services(stored.spec.model)
        resumed = await self._launcher.resume(
            run, answers, retry_unknown=retry_unknown, services=services, journal=self._journal
        )
        return self._carry(resumed, stored.events)

    def _carry(self, run: HostedRun, earlier: Sequence[Event] = ()) -> LiveRun:
        live = self.live[run.spec.id] = LiveRun(run, earlier)
        for watch in self.watchers:
            watch(run)
        live.task = asyncio.create_task(self._execute(live))
        live.task.add_done_callback(live.wake)
        return live

    async def _execute(self, live: LiveRun) -> Result:
        try:
            result = await live.run.execute()
            # Only a shutdown stops a run that is meant to go on.
            if result.status == "stopped" and (live.cancelled or not self.closing):
                self._journal.add_labels(result.run, {CANCELLED: True})
            return result
        finally:
            del self.live[live.run.spec.id]

    async def close(self, grace: float, hurry: Callable[[], bool]) -> None:
        """Let the runs reach a point from which nothing is lost. A call that outlasts `grace` is cut off."""
        self.closing = True
        for tell in self.on_closing:
            tell()
        await self._until_idle(min(FINISHING_SECONDS, grace), hurry)
        for live in self.live.values():
            live.run.wind_down()
        await self._until_idle(grace - FINISHING_SECONDS, hurry)
        for live in self.live.values():
            if isinstance(live.run, Run):
                live.run.stop()
            else:  # Stopping a run on a cluster would cancel it there.
                live.run.wind_down()
        await asyncio.gather(*(live.task for live in self.live.values()), return_exceptions=True)
        for services in self._services.values():
            await services.aclose()

    async def _until_idle(self, seconds: float, hurry: Callable[[], bool]) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while (self.live or self._starting) and loop.time() < deadline and not hurry():
            await asyncio.sleep(0.02)
