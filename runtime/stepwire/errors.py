"""What can go wrong, sorted by who has to act on it, and the phrases that messages share."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple, NotRequired, Unpack, cast

from typing_extensions import TypedDict


class StepwireError(Exception):
    """An error whose message is fit to show to the user as it is."""


class UsageError(StepwireError):
    """A bad graph, input or request. Nothing has run."""


class StorageError(StepwireError):
    """The journal or another store cannot be read or written."""


class Problem(NamedTuple):
    severity: Literal["error", "warning"]
    node: str | None
    message: str
    setting: str | None = None
    inside: tuple[str, ...] = ()
    """The subgraph nodes that lead to the graph which holds `node`."""

    def __str__(self) -> str:
        place = "/".join((*self.inside, self.node) if self.node else self.inside)
        return f"{place}: {self.message}" if place else self.message

    @classmethod
    def of(cls, fields: Sequence[Any]) -> Problem:
        """From the list that JSON makes of one."""
        return cls._make([*fields[:-1], tuple(fields[-1])])


class GraphError(UsageError):
    """A graph that cannot start."""

    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n".join(map(str, problems)))
        self.problems = list(problems)


class AwaitedCall(TypedDict):
    """A side effect that was under way when a failure cancelled its branch, and how it ended."""

    step: str
    node: str
    call: str
    result: NotRequired[Any]
    error: NotRequired[ErrorInfo]


class ErrorDetail(TypedDict, total=False):
    step: str
    """The innermost step that failed."""
    calls: list[AwaitedCall]
    may_have_acted: bool
    status: int | None
    """Of an HTTP reply."""
    overflow: bool
    """The request did not fit the model's context."""
    truncated: bool
    """The model's reply was cut off."""


class ErrorInfo(ErrorDetail):
    """A failure as the journal, the state key `error` and a run's result hold it."""

    kind: str
    message: str
    node: NotRequired[str | None]


class Failure(Exception):
    """A step's failure, which a graph may handle.

    `passing` marks a transient fault, which is worth another attempt. `detail` is recorded with the error.
    """

    def __init__(
        self,
        kind: str,
        message: str,
        *,
        passing: bool = False,
        retry_after: float | None = None,
        **detail: Unpack[ErrorDetail],
    ) -> None:
        super().__init__(message)
        self.kind, self.message, self.detail = kind, message, detail
        self.passing, self.retry_after = passing, retry_after

    def as_json(self) -> ErrorInfo:
        return cast(ErrorInfo, {"kind": self.kind, "message": self.message, **self.detail})

    def at(self, node: str | None) -> ErrorInfo:
        """As the failure of a node, or with None of a graph as a whole."""
        return {"node": node, **self.as_json()}

    @classmethod
    def of(cls, error: ErrorInfo) -> Failure:
        """From a recorded error."""
        fields: dict[str, Any] = {key: value for key, value in error.items() if key != "node"}
        return cls(**fields)


class Abort(Exception):
    """Ends the whole run (`budget`, `unknown_outcome`). Not a Failure, so that no node handles it by accident."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.error: ErrorInfo = {"node": None, "kind": kind, "message": message}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def dollars(cost: float) -> str:
    """A small cost keeps two digits, and so never reads as nothing."""
    return f"${cost:,.2f}" if cost >= 0.1 or not cost else f"${Decimal(f'{cost:.2g}'):f}"


def duration(seconds: float) -> str:
    """Such as 0.25 ms, 40 ms, 1.5 s or 2.1 min."""
    if seconds >= 120:
        return f"{round(seconds / 60, 1):,g} min"
    if seconds >= 0.9995 or not seconds:
        return f"{seconds:.3g} s"
    return f"{seconds * 1000:.0f} ms" if seconds >= 0.01 else f"{max(round(seconds * 1000, 2), 0.01):.2g} ms"


def other_format(place: object, found: object, known: int) -> str:
    return f"{place} has format {found}, and this version reads format {known}. Upgrade Stepwire."


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence to add to a message about an unknown name, or nothing."""
    close = get_close_matches(word, list(known), n=1)
    return f" Did you mean '{close[0]}'?" if close else ""
