"""What an evaluation is made of, and what comes of it.

All of it is plain data: `pydantic_core.to_json` writes any of these, and a `TypeAdapter` reads it back.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from stepwire.engine.calls import Usage
from stepwire.errors import ErrorInfo
from stepwire.evaluation.file import ScoreRule, Variant
from stepwire.values import Json

PASS_MARK = 0.5
"""A score below this counts as a failure of its cell."""

NEEDS_A_MOCK = "side_effect"
UNANSWERED = "unanswered"
"""Kinds of error for a cell that lacks a mock, or a person's answer."""

EvaluationStatus: TypeAlias = Literal["running", "finished", "stopped", "over_budget"]


@dataclass(slots=True)
class Case:
    key: str
    """Made from what the graph is given, so it is the same case in every evaluation, wherever its row stands."""
    name: str
    """Its `name` or `id` column, or else its number."""
    row: dict[str, Json]
    """Every column. Scores know it as `case`."""
    turns: list[dict[str, Json]]
    """The inputs of each run. Only a chat has more than one."""
    answers: dict[str, Json] = field(default_factory=dict)
    """By node, what a person answers. A list gives one answer for each time that the node asks."""
    mocks: dict[str, Json] = field(default_factory=dict)
    remembered: dict[str, Json] = field(default_factory=dict)
    """The conversation's keys before the first turn."""

    @property
    def distinct_columns(self) -> dict[str, Json]:
        """For showing it: its inputs, and then each column that does not merely fill an input of another name."""
        inputs = {name: value for name, value in self.row.items() if name in self.turns[0]}
        return inputs | {name: value for name, value in self.row.items() if value not in ("", *inputs.values())}


@dataclass(slots=True)
class Score:
    value: float | None
    """From 0 to 1. None where there is nothing to count: no mark yet, or no expected value."""
    reason: str = ""
    failed: bool = False
    """The score could not be worked out, as when a judge did not answer. It counts as 0, and `reason` says why."""
    expected: Json = None
    got: Json = None
    """With `expected`, what a rule about a column compared."""
    run: str | None = None
    """A judge's own run."""

    @property
    def passed(self) -> bool:
        return self.value is None or self.value >= PASS_MARK


@dataclass(slots=True)
class Cell:
    case: int
    """Its place in `Evaluation.cases`."""
    variant: str
    repeat: int
    """From 0."""
    runs: list[str]
    """One for each turn that began. An earlier evaluation may have made them, and pruning may have deleted them."""
    outputs: dict[str, Json] = field(default_factory=dict)
    """Of the last turn."""
    error: ErrorInfo | None = None
    """Why it did not finish. Every score is then 0."""
    scores: dict[str, Score] = field(default_factory=dict)
    marks: dict[str, bool] = field(default_factory=dict)
    """By score, a person's verdict."""
    path: list[tuple[str, str | None]] = field(default_factory=list)
    """The path of each node that ran, with the port that it left by. A pair comes once, however often it ran."""
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    """With `usage`, what its calls took when they were first made, whether or not they were reused here."""
    calls_made: int = 0
    calls_reused: int = 0
    spent: Usage = field(default_factory=Usage)
    """What this evaluation paid for its runs."""
    judge_calls_made: int = 0
    judge_spent: Usage = field(default_factory=Usage)
    fallbacks: int = 0
    """How many of its calls a fallback answered, in place of the variant's own model."""

    @property
    def run(self) -> str | None:
        """The one to open in the debugger."""
        return self.runs[-1] if self.runs else None

    @property
    def passed(self) -> bool:
        return self.error is None and all(score.passed for score in self.scores.values())

    @property
    def verdict(self) -> bool | None:
        """Whether it passed. None if its run has finished and no score says whether the result is right."""
        is_scored = any(score.value is not None for score in self.scores.values())
        return self.passed if is_scored or self.error else None


@dataclass(slots=True)
class Heading:
    """What a list of evaluations shows of one."""

    id: str
    file: str
    """The evaluation file's whole path."""
    graph: str
    """The graph file's whole path."""
    graph_id: str
    """Answers and marks are shared among the evaluations of one graph."""
    name: str
    started: float
    status: EvaluationStatus
    case_count: int
    repeats: int
    variants: dict[str, Variant]
    scores: dict[str, ScoreRule]
    require: dict[str, float]
    notes: list[str] = field(default_factory=list)
    """What the user should know, such as a row of the table that was left out."""
    means: dict[str, dict[str, float | None]] = field(default_factory=dict)
    """By variant and score, as they were when it ended."""

    @property
    def cell_count(self) -> int:
        """When it has finished."""
        return self.case_count * len(self.variants) * self.repeats


@dataclass(slots=True)
class Evaluation:
    heading: Heading
    cases: list[Case]
    cells: list[Cell] = field(default_factory=list)
    """Those that are done, in no particular order."""


@dataclass(frozen=True)
class Options:
    fresh: bool = False
    """Reuse nothing from earlier evaluations. Variants still share their common calls."""
    allow_effects: bool = False
    budget: float | None = None
    """US dollars. No call begins that is likely to go beyond them."""
    max_calls: int | None = None
    """The same for calls to models, which also holds where no price is known."""
    concurrency: int = 8


@dataclass(frozen=True)
class Estimate:
    cells: int
    cells_kept: int
    """Those that an earlier evaluation has run already."""
    model_calls: int
    """About how many will be made. Those of judges are included."""
    judge_calls: int
    other_calls: int
    """To tools, mostly."""
    cost: float | None
    """About how many US dollars. None where a price is unknown."""
    effects: list[str]
    """The tools with side effects that may be called, and have no mock."""
    may_be_more: bool = False
    """How many calls there are depends on the answers, as it does for an agent."""
