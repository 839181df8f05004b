"""The debug protocol: JSON objects, a line each, over a pipe or HTTP.

A client sends `{"do": NAME, ...}`, where NAME is a method of `Session` and the other fields are its parameters, and
gets a `Reply`. Unasked, it is sent messages whose first field, `is`, says what they are:

    hello       once, with `protocol` and `may_debug`
    opened      a `RunRecords` for each run that starts or is resumed
    news        `News` of that run, until one has `over`
    reply       over a pipe, a `Reply` with the `id` of its request
    explaining  the next `text` of a step's explanation
    trying      `TrialNews` of a prompt that is being tried
"""

from __future__ import annotations

from typing import Literal, NotRequired

from typing_extensions import TypedDict

from stepwire.errors import ErrorInfo, Problem
from stepwire.graph.program import Bundle
from stepwire.values import Json
from stepwire.values.requests import Question

VERSION = 1


class Reply(TypedDict, total=False):
    value: Json
    error: str
    problems: list[Problem]
    """Beside `error`, for a graph that cannot start."""


class RunRecords(TypedDict):
    """A run so far. The records are the journal's own (see `journal.packing`), and the first holds the spec."""

    run: str
    bundle: Bundle
    records: list[list[Json]]


class HoldInfo(TypedDict):
    """See `debugger.Hold`."""

    step: str
    phase: Literal["before", "after", "failure", "lost"]
    reason: str
    error: ErrorInfo | None


class Pause(TypedDict):
    paused: bool
    holds: list[HoldInfo]
    focus: str | None


class TrialNews(TypedDict):
    """The fields of a `Token` or a `Progress` event."""

    trial: int
    token: NotRequired[tuple[str, str, bool]]
    progress: NotRequired[tuple[str, str, int, int]]


class News(TypedDict):
    """What has happened since the last news. A field that is left out has not changed."""

    run: str
    records: NotRequired[list[list[Json]]]
    tokens: NotRequired[list[tuple[str, str, bool]]]
    """The fields of each `Token` event."""
    progress: NotRequired[tuple[str, str, int, int]]
    """The fields of the latest `Progress` event."""
    log: NotRequired[list[tuple[str, str]]]
    """The step and the message of each breakpoint that logged."""
    waiting: NotRequired[list[Question]]
    pause: NotRequired[Pause]
    over: NotRequired[bool]
