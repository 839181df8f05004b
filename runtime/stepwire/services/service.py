"""What a service is, and what it may do during one attempt at a call.

A *service* answers one kind of call. The *dispatcher* (`dispatch.Services`) holds one service of each kind, and makes
one *attempt* at a call, or several if it retries.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import TYPE_CHECKING, Any, Generic, Protocol

from typing_extensions import TypeVar

from stepwire.engine.calls import Answer, Call, Usage
from stepwire.engine.events import Event, Progress, Token
from stepwire.graph.program import Program
from stepwire.services.secrets import Secrets
from stepwire.services.timeouts import Timeout
from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.services.store import Store

FILES_READ = "files_read"
"""The note that holds a call's `Service.stamp`."""

Request = TypeVar("Request", default=Any)


class Closable(Protocol):
    async def aclose(self) -> None: ...


Resource = TypeVar("Resource", bound=Closable)


class Dispatcher(Protocol):
    """What a service may use of `dispatch.Services`."""

    model: str | None
    secrets: Secrets

    @property
    def store(self) -> Store: ...

    def service(self, kind: str) -> Service: ...

    def resource(self, make: Callable[[], Resource]) -> Resource: ...

    def perform(self, call: Call, emit: Callable[[Event], None]) -> Awaitable[Answer]: ...


class Service(Generic[Request]):
    """Answers one kind of call. Timeouts, retries, the cache and the hiding of secrets are done for it."""

    failure_kind = "tool"
    """The kind of the error when `perform` raises anything but a Failure."""

    def __init__(self, services: Dispatcher) -> None:
        self.services = services

    def begin_run(self) -> None:
        """Another run is about to use this service."""

    def preflight(self, program: Program, known: Json, root: Program) -> None:
        """Raise UsageError if a node's calls must not be attempted. See `Node.preflight`."""

    def prepare(self, call: Call[Request]) -> None:
        """Fill in the call's open `idempotent`, `timeout`, `retries` and `version`. Quick, and with no effect."""

    async def perform(self, call: Call[Request], attempt: Attempt) -> Json:
        """Give the answer, which is copied as JSON, or raise Failure. Cancelled on a timeout or a stop."""
        raise NotImplementedError

    def rate_key(self, call: Call[Request]) -> str | None:
        """Names the account or host whose rate limit a prepared call counts against, if any. See `rate_limits`."""
        return None

    async def stamp(self, call: Call[Request]) -> str:
        """The present state of any files that the answer depends on. The cache keeps an answer for each state."""
        return ""

    def worth_caching(self, call: Call[Request], value: Json) -> bool:
        """False for an answer that would fail every step that was given it."""
        return True

    async def aclose(self) -> None:
        """Release connections and processes."""


class Attempt:
    """One try at a call."""

    def __init__(self, services: Dispatcher, call: Call, emit: Callable[[Event], None], timeout: Timeout) -> None:
        self.services, self.call, self.emit, self.timeout = services, call, emit, timeout
        self.notes: dict[str, Json] = {}
        """Recorded with the answer."""
        self.usage: Usage | None = None
        """What the call has cost, earlier attempts included."""
        self.waiting_for = ""
        """What the call needs before it can be sent. While this is set, it cannot have acted."""
        self.was_refused = False
        """It ended with a refusal by a rate limit, and so did not act."""
        self.streamed = False

    def spend(self, usage: Usage) -> None:
        self.usage = usage if self.usage is None else self.usage.plus(usage)

    def alive(self) -> None:
        """Start the timeout again, for calls whose timeout measures silence."""
        self.timeout.restart()

    def stream(self, text: str, *, reasoning: bool = False) -> None:
        self.alive()
        if text:
            self.streamed = True
            self.emit(Token(self.call.step, self.services.secrets.hide(text), reasoning))

    def progress(self, text: str, done: int = 0, total: int = 0) -> None:
        """Say what the call is waiting for. An empty text says that the wait is over."""
        self.emit(Progress(self.call.step, text, done, total))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """For what comes before the call itself, such as fetching a model. The timeout starts afresh after it."""
        self.timeout.pause()
        yield
        self.timeout.restart()

    @contextmanager
    def held_up(self) -> Iterator[None]:
        """For a wait that says nothing of how quick the call is, as in a queue. An evaluation leaves it out."""
        began, before = perf_counter(), self.call.held_up
        yield
        self.call.held_up = before + perf_counter() - began

    @contextmanager
    def not_yet_sent(self, waiting_for: str) -> Iterator[None]:
        """A timeout or a stop inside this block leaves no doubt about the call's outcome."""
        self.waiting_for = waiting_for
        yield
        self.waiting_for = ""

    async def delegate(self, call: Call) -> Answer:
        """Make another prepared call as part of this one, with its own timeout and retries. For fallbacks."""
        answer = await self.services.perform(call, self.emit)
        self.call.held_up += call.held_up
        if answer.usage:
            self.spend(answer.usage)
        return answer
