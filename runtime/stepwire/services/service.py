"""What a service is, and what it may do during one attempt at a call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import Progress, Token
from stepwire.values import Json

if TYPE_CHECKING:
    import asyncio
    from collections.abc import Callable

    from stepwire.engine.events import Event
    from stepwire.graph.program import Program
    from stepwire.services.dispatch import Services


class Service:
    """Answers one kind of call. Timeouts, retries, the cache and the hiding of secrets are done for it."""

    failure_kind = "tool"
    """Given to an exception that is not a Failure."""

    def __init__(self, services: Services) -> None:
        self.services = services

    def begin_run(self) -> None:
        """Another run is about to use this service."""

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        """Raise UsageError if a node's calls must not be attempted. See `Node.preflight`."""

    def prepare(self, call: Call) -> None:
        """Fill in the call's open `idempotent`, `timeout`, `retries` and `version`. Quick, and with no effect."""

    async def perform(self, call: Call, attempt: Attempt) -> Json:
        """Give the answer, which is copied as JSON, or raise Failure. Cancelled on a timeout or a stop."""
        raise NotImplementedError

    def worth_caching(self, call: Call, value: Json) -> bool:
        """False for an answer that would fail every step that was given it."""
        return True

    async def aclose(self) -> None:
        """Release connections and processes."""


class Attempt:
    __slots__ = ("call", "deadline", "emit", "notes", "services", "streamed", "task", "timed_out", "usage")

    task: asyncio.Task[object]

    def __init__(self, services: Services, call: Call, emit: Callable[[Event], None]) -> None:
        self.services, self.call, self.emit = services, call, emit
        self.notes: dict[str, Json] = {}
        """Recorded with the answer."""
        self.usage: Usage | None = None
        self.deadline = 0.0
        self.timed_out = 0
        self.streamed = False

    def spend(self, usage: Usage) -> None:
        self.usage = usage if self.usage is None else self.usage.plus(usage)

    def alive(self) -> None:
        """Start the timeout again, for calls whose timeout measures silence."""
        self.services.deadlines.start(self)

    def stream(self, text: str, *, reasoning: bool = False) -> None:
        self.alive()
        if text:
            self.streamed = True
            self.emit(Token(self.call.step, self.services.secrets.hide(text), reasoning))

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        self.emit(Progress(self.call.step, text, done, total))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """For set-up that is not the call itself, such as fetching a model."""
        self.services.deadlines.stop(self)
        yield
        self.alive()

    async def delegate(self, call: Call) -> Answer:
        """Make another prepared call as part of this one, with its own timeout and retries. For fallbacks."""
        answer = await self.services.perform(call, self.emit)
        if answer.usage:
            self.spend(answer.usage)
        return answer
