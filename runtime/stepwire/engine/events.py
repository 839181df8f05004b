"""The one vocabulary in which a run tells what it does, to the journal, the canvas, the terminal and the network.

A step's id is its node and the visit count of the last join that its branch passed: `check#3`. An item of `for_each`
adds its index, and a nested step follows the step around it: `refund#1[2]/check#3`. Times are seconds since the epoch.
"""

from __future__ import annotations

import re
from collections.abc import Container
from typing import Literal, NamedTuple, TypeAlias

from stepwire.engine.calls import Answer, Usage
from stepwire.engine.notes import StepNotes
from stepwire.errors import ErrorInfo
from stepwire.values import Json, JsonSchema, as_text
from stepwire.values.operations import Change, Op
from stepwire.values.requests import Question

StepOutcome: TypeAlias = Literal["finished", "failed", "skipped", "cancelled"]
RunOutcome: TypeAlias = Literal["finished", "failed", "waiting", "stopped"]
RunStatus: TypeAlias = Literal["running", RunOutcome]
StepStatus: TypeAlias = Literal["running", "waiting", "stopped", StepOutcome]
"""A step is `stopped` if its run ended before it did."""


class RunStarted(NamedTuple):
    """Also sent each time that the run is resumed."""

    time: float


class GraphEntered(NamedTuple):
    step: str
    """The step that runs this graph; empty for the outermost."""
    state: dict[str, Json]


class StepStarted(NamedTuple):
    """Sent again if a step that never ended, or failed, is tried again."""

    step: str
    time: float
    after: tuple[str, ...] = ()
    """The steps whose branches arrived here, in edge order. Empty for a start, an item or a nested step."""


class CallStarted(NamedTuple):
    step: str
    number: int
    time: float
    kind: str
    request: Json
    idempotent: bool
    version: str
    argument_schema: JsonSchema | None = None
    """For an agent's approval: what changed arguments must fit. It is no part of the request."""


class CallEnded(NamedTuple):
    step: str
    number: int
    time: float
    answer: Answer


class StepEnded(NamedTuple):
    step: str
    time: float
    status: StepOutcome
    result: Json = None
    port: str | None = None
    """None where no wire took the branch on from a failure, and for an item or a nested step."""
    changes: tuple[Change, ...] = ()
    error: ErrorInfo | None = None
    notes: StepNotes | None = None


class Caught(NamedTuple):
    """The failure of a step has ended its graph's other branches, and the graph goes on from `catch`."""

    step: str
    error: ErrorInfo


class Edited(NamedTuple):
    """Someone changed the state before a step, or the settings of its node from that step on."""

    step: str
    values: dict[str, Json]
    node: dict[str, Json] | None = None
    changes: tuple[Change, ...] = ()
    """The writes that gave the keys those values. Without any, each key was simply set."""

    @property
    def writes(self) -> tuple[Change, ...]:
        return self.changes or tuple((key, Op.SET, value) for key, value in self.values.items())

    def then(self, later: Edited) -> Edited:
        return Edited(self.step, self.values | later.values, later.node or self.node, self.writes + later.writes)


class Voided(NamedTuple):
    """A call is set aside: it was never made, or is to be made again."""

    step: str
    number: int


class RunEnded(NamedTuple):
    time: float
    status: RunOutcome
    outputs: dict[str, Json]
    error: ErrorInfo | None
    waiting: list[Question]
    usage: Usage
    seconds: float
    """Running time so far, as the time budget counts it."""


class Waiting(NamedTuple):
    """Not recorded: the question is the request of a `human` or `approval` call."""

    step: str
    prompt: str
    choices: list[str]
    question: Question
    """All of it, with its form, its call and its deadline."""

    @classmethod
    def of(cls, question: Question) -> Waiting:
        return cls(question["step"], question["prompt"], question["choices"], question)


class Token(NamedTuple):
    """Not recorded: a piece of a model's reply. An empty one means that a new attempt begins the reply again."""

    step: str
    text: str
    reasoning: bool = False


class Progress(NamedTuple):
    """Not recorded: slow preparation for a call, such as fetching a model. `total` is 0 where it is unknown."""

    step: str
    text: str
    done: int = 0
    total: int = 0


Recorded: TypeAlias = (
    RunStarted | GraphEntered | StepStarted | CallStarted | CallEnded | StepEnded | Caught | Edited | Voided | RunEnded
)
Event: TypeAlias = Recorded | Waiting | Token | Progress
UNRECORDED = frozenset((Waiting, Token, Progress))

_VISIT = re.compile(r"#c?\d+")
_VISIT_AND_ITEM = re.compile(r"#c?\d+(\[\d+\])?")


def node_path(step: str) -> str:
    """`refund#1[2]/check#3` is a step of `refund/check`."""
    return _VISIT_AND_ITEM.sub("", step)


def innermost_named(step: str, paths: Container[str]) -> str | None:
    """Of the node paths, that of the step's own node, or else that of the nearest node around it."""
    path = node_path(step)
    while path and path not in paths:
        path = path.rpartition("/")[0]
    return path or None


def item_path(step: str) -> str:
    """`refund#1[2]/check#3` is a step of `refund[2]/check`."""
    return _VISIT.sub("", step)


def node_of(step: str) -> str:
    return step.rpartition("/")[2].partition("#")[0]


def parent_of(step: str) -> str:
    """The step that this one is an item of, or nested in; empty at the top."""
    return step.rpartition("[" if step.endswith("]") else "/")[0]


def reply_in(event: Event) -> str | None:
    """The text, if the event ends a reply step."""
    if type(event) is StepEnded and event.notes and event.notes.get("said") and event.status == "finished":
        return as_text(event.result).strip()
    return None
