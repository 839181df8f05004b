"""What came of a trial, read from its runs, with each call at the cost and time that it had when it was first made."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Final, cast

from typing_extensions import TypedDict

from stepwire.engine.calls import Answer, Usage
from stepwire.engine.events import CallStarted, node_path
from stepwire.errors import ErrorInfo
from stepwire.journal.evaluations import AnswerPlace
from stepwire.journal.trace import Trace, TracedCall, TracedStep
from stepwire.values import Json
from stepwire.values.requests import CallKind

ORIGIN: Final = "evaluation"
"""The note in which an answer carries its `Origin`."""


class Origin(TypedDict):
    """It is recorded with the answer, so nothing is lost if the process dies before the answer has been listed."""

    request: str
    case: str
    seconds: float
    usage: list[Json] | None
    """The fields of a `Usage`."""


def origin_of(answer: Answer | None) -> Origin | None:
    """None for what is never reused: a mock, a person's answer, a memory, or a list of tools."""
    return cast(Origin | None, (answer.notes or {}).get(ORIGIN)) if answer else None


def is_reusable(call: CallStarted, answer: Answer, run_finished: bool) -> bool:
    """A failure is tried again, unless the call may have acted, or the graph took a tool's plain refusal as its answer.

    A reply that the graph could not use is no failure of the call. Asking again until it fits would flatter the score.
    """
    if answer.error is None or not call.idempotent:
        return True
    may_pass = answer.error["kind"] == "timeout" or "failed_attempts" in answer.known_notes
    is_of_an_item = "[" in call.step  # As in a rerun, an item that was skipped gets another try.
    return run_finished and call.kind in (CallKind.TOOL, CallKind.CODE) and not (may_pass or is_of_an_item)


def calls_in(trace: Trace) -> Iterator[TracedCall]:
    return (call for step in trace.steps for call in step.calls.values())


def answer_places(run: str, trace: Trace) -> Iterator[AnswerPlace]:
    """Where the run holds answers that later evaluations may reuse."""
    finished = trace.ended is not None and trace.ended.status == "finished"
    for call in calls_in(trace):
        started, origin = call.started, origin_of(call.answer)
        if origin and call.answer and is_reusable(started, call.answer, finished):
            yield AnswerPlace(origin["request"], origin["case"], run, started.step, started.number)


@dataclass
class Outcome:
    runs: list[str] = field(default_factory=list)
    traces: list[Trace] = field(default_factory=list)
    outputs: dict[str, Json] = field(default_factory=dict)
    error: ErrorInfo | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    calls_made: int = 0
    calls_reused: int = 0
    spent: Usage = field(default_factory=Usage)
    kept: bool = False
    """Its runs are an earlier evaluation's."""

    def add(self, run: str, trace: Trace) -> None:
        """The next turn."""
        self.runs.append(run)
        self.traces.append(trace)
        if trace.ended:
            self.outputs, self.error = trace.ended.outputs, trace.ended.error
        calls = self.calls_made + self.calls_reused
        for call in calls_in(trace):
            if call.answer and (origin := origin_of(call.answer)):
                usage = Usage(*origin["usage"] or ())
                self.usage = self.usage.plus(usage)
                if self.kept or call.answer.source == "reused":
                    self.calls_reused += 1
                else:
                    self.calls_made, self.spent = self.calls_made + 1, self.spent.plus(usage)
        if self.calls_made + self.calls_reused > calls:
            self.seconds += _seconds_of_all([step for step in trace.steps if step.parent is None], trace)

    @property
    def path(self) -> list[tuple[str, str | None]]:
        steps = (step for trace in self.traces for step in trace.steps if step.in_graph and step.status != "skipped")
        return list(dict.fromkeys((node_path(step.step), step.port) for step in steps))


def _seconds_of(step: TracedStep, trace: Trace) -> float:
    own = sum(origin["seconds"] for call in step.calls.values() if (origin := origin_of(call.answer)))
    return own + (_seconds_of_all(step.children, trace) if step.children else 0.0)


def _seconds_of_all(steps: Sequence[TracedStep], trace: Trace) -> float:
    """The longest chain of calls. The clock cannot tell it, since a reused call takes no time."""
    ends: dict[str, float] = {}
    if steps and steps[0].is_item:
        lanes = [0.0] * min(trace.node_of(steps[0]).traits.concurrency, len(steps))
        for step in steps:
            heapq.heapreplace(lanes, lanes[0] + _seconds_of(step, trace))
        return max(lanes)
    longest = began = 0.0
    previous: TracedStep | None = None
    for step in steps:
        if step.after:
            began = max(ends.get(source, 0.0) for source in step.after)
        elif previous is None or not _are_parallel(previous, step):
            began = longest
        ends[step.step] = began + _seconds_of(step, trace)
        longest, previous = max(longest, ends[step.step]), step
    return longest


def _are_parallel(first: TracedStep, second: TracedStep) -> bool:
    """Of the steps inside an agent's, the tool calls of one round run together."""
    return all(any(call.started.kind == CallKind.TOOL for call in step.calls.values()) for step in (first, second))
