"""The boundary between a run and the world: calls go out, answers come back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, TypeAlias, cast

from typing_extensions import TypedDict, TypeVar

from stepwire.engine.notes import AnswerNotes
from stepwire.errors import ErrorInfo
from stepwire.graph.program import Program
from stepwire.values import Json, JsonSchema, digest
from stepwire.values.requests import CallKind

Request = TypeVar("Request", default=Json)
AnswerSource: TypeAlias = Literal["fresh", "reused", "cache", "stale"]


@dataclass(slots=True)
class Call(Generic[Request]):
    kind: str
    """A `CallKind`, or the import name of a Service."""
    request: Request
    step: str
    program: Program
    idempotent: bool | None = None
    timeout: float | None = None
    retries: int | None = None
    cache: float | None = None
    stale_on_error: bool = False
    version: str = ""
    """Whatever decides the answer besides the request, such as a digest of a tool's source."""
    safe_retries: int | None = None
    """Set by a node around the step. It becomes `retries` if the call proves idempotent."""
    run: str = ""
    """The id of the run, whose files the call may read. It is no part of the request."""
    memory_address: str | None = None
    """Where the run's long-term memory is kept. It is no part of the request, which is the same in every run."""
    is_current: Callable[[Answer], Awaitable[bool]] | None = None
    """Set by `prepare` where the answer depends on files. Tells whether an earlier run's answer still holds."""
    argument_schema: JsonSchema | None = None
    """See `CallStarted`."""
    unsent: bool = False
    """Set by the outside when the call is cancelled before it could act, as while it waited for a connection."""
    held_up: float = field(default=0.0, init=False)
    """Set by the outside: the seconds for which the call waited for a model to load, or behind other calls."""


class UsageJson(TypedDict, total=False):
    """A `Usage` as JSON. The summary of a run has none of the keys until the run has ended."""

    input_tokens: int
    output_tokens: int
    cost: float | None
    cached_tokens: int
    """Missing in the summary of a run that 0.2.0 recorded."""
    tokens: int


class Usage(NamedTuple):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars; None where a price is unknown."""
    cached_tokens: int = 0
    """Those of the input tokens that the provider read from its prompt cache."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: Usage) -> Usage:
        cost = None if self.cost is None or other.cost is None else self.cost + other.cost
        sent, received = self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        return Usage(sent, received, cost, self.cached_tokens + other.cached_tokens)

    def as_json(self) -> UsageJson:
        return cast(UsageJson, {**self._asdict(), "tokens": self.tokens})


class Answer(NamedTuple):
    value: Json = None
    error: ErrorInfo | None = None
    """`kind`, `message` and any detail."""
    source: AnswerSource = "fresh"
    """A reused answer is an earlier run's. A stale one has expired in the cache, and stands in for a failed call."""
    usage: Usage | None = None
    notes: dict[str, Json] | None = None
    """What the service saw. Any service may add notes of its own."""

    @property
    def known_notes(self) -> AnswerNotes:
        """For reading the notes that Stepwire's own services take."""
        return cast(AnswerNotes, self.notes or {})

    @property
    def may_have_acted(self) -> bool:
        """Whether a failure leaves that open. An attempt that timed out counts, though a later one failed plainly."""
        errors = [self.error, *self.known_notes.get("failed_attempts", ())]
        return any(error and may_have_acted(error) for error in errors)


def may_have_acted(error: ErrorInfo) -> bool:
    """Whether a call's failure leaves that open. A `type` failure is of a tool that ran, and gave what is not JSON."""
    return error["kind"] in ("timeout", "unknown_outcome", "type") or "may_have_acted" in error


def fingerprint(kind: str, request: Json, version: str) -> str:
    """Equal for two requests that an answer to one also answers. The order of a tool's arguments does not count."""
    if kind == CallKind.TOOL and isinstance(request, dict) and isinstance(args := request.get("args"), dict):
        secrets = sorted(map(list, request.get("secrets", ())), key=str)
        request = request | {"args": dict(sorted(args.items())), "secrets": secrets}
    return digest([kind, request, version])


def callee(kind: str, request: Json) -> str:
    """What to call it in a message: the tool's name, or else the kind of call."""
    return str(request.get("tool", kind) if isinstance(request, dict) else kind)
