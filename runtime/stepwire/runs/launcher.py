"""What a host needs of a run and of whatever makes one. `stepwire.launch` fits, and so does a Temporal cluster."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

from stepwire.engine.calls import Usage
from stepwire.engine.spec import Result, RunSpec
from stepwire.graph.program import Program
from stepwire.journal.store import Journal
from stepwire.services.dispatch import Services
from stepwire.telemetry.watch import Watchable
from stepwire.values import Json
from stepwire.values.requests import Question


class OpenQuestions(Protocol):
    @property
    def waiting(self) -> list[Question]: ...


class HostedRun(Watchable, Protocol):
    """The members are those of `engine.run.Run`."""

    @property
    def usage(self) -> Usage: ...

    @property
    def questions(self) -> OpenQuestions: ...

    async def execute(self) -> Result: ...

    async def save(self) -> None: ...

    def answer(self, step: str, value: Json) -> None: ...

    def stop(self) -> None: ...

    def wind_down(self) -> None: ...


class Launcher(Protocol):
    async def start(self, program: Program, spec: RunSpec, *, services: Services, journal: Journal) -> HostedRun: ...

    async def resume(
        self, run: str, answers: Mapping[str, Json], *, retry_unknown: bool, services: Services, journal: Journal
    ) -> HostedRun: ...
