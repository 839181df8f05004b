"""What came of a trial, read from its runs, with each call at the cost and time that it had when it was first made."""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, cast

from typing_extensions import TypedDict

from stepwire.engine.calls import Answer, Usage
from stepwire.engine.events import CallStarted, Event, GraphEntered, RunEnded, StepEnded, node_path, parent_of
from stepwire.errors import ErrorInfo
from stepwire.graph.program import Program
from stepwire.journal.evaluations import AnswerPlace
from stepwire.journal.trace import Trace, TracedStep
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


class Turn:
    """One run of a trial. Most scores need no trace of it, so that is made only when asked for."""

    def __init__(self, run: str, program: Program, events: Sequence[Event]) -> None:
        self.run, self.program, self.events = run, program, events
        self.ended = events[-1] if events and isinstance(events[-1], RunEnded) else None
        self.finished = self.ended is not None and self.ended.status == "finished"
        has_calls = CallStarted in map(type, events)
        self.calls = [call for step in self.trace.steps for call in step.calls.values()] if has_calls else []

    @cached_property
    def trace(self) -> Trace:
        return Trace(self.program, self.events)

    @property
    def cut_off_effect(self) -> CallStarted | None:
        """A side effect that was under way when the run was stopped or killed."""
        if self.ended and self.ended.status != "stopped":
            return None
        return next((call.started for call in self.calls if not call.started.idempotent and not call.answer), None)

    def answer_places(self) -> Iterator[AnswerPlace]:
        """Where it holds answers that later evaluations may reuse."""
        for call in self.calls:
            started, origin = call.started, origin_of(call.answer)
            if origin and call.answer and is_reusable(started, call.answer, self.finished):
                yield AnswerPlace(origin["request"], origin["case"], self.run, started.step, started.number)

    def ways(self) -> Iterator[tuple[str, str | None]]:
        """The path and the port of each step of a node that ran."""
        graphs = {event.step for event in self.events if type(event) is GraphEntered}
        for end in (event for event in self.events if type(event) is StepEnded and event.status != "skipped"):
            if parent_of(end.step) in graphs and not end.step.endswith("]"):
                yield node_path(end.step), end.port


@dataclass
class Outcome:
    turns: list[Turn] = field(default_factory=list)
    outputs: dict[str, Json] = field(default_factory=dict)
    error: ErrorInfo | None = None
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    calls_made: int = 0
    calls_reused: int = 0
    spent: Usage = field(default_factory=Usage)
    fallbacks: int = 0
    kept: bool = False
    """Its runs are an earlier evaluation's."""

    def add(self, turn: Turn) -> None:
        self.turns.append(turn)
        if turn.ended:
            self.outputs, self.error = turn.ended.outputs, turn.ended.error
        for call in turn.calls:
            if call.answer and (origin := origin_of(call.answer)):
                usage = Usage(*origin["usage"] or ())
                self.usage = self.usage.plus(usage)
                if call.started.kind == CallKind.MODEL and not call.answer.error:
                    self.fallbacks += "fallback_from" in call.answer.known_notes
                if self.kept or call.answer.source == "reused":
                    self.calls_reused += 1
                else:
                    self.calls_made, self.spent = self.calls_made + 1, self.spent.plus(usage)
        if turn.calls:
            self.seconds += _seconds_of_all([step for step in turn.trace.steps if step.parent is None], turn.trace)

    @property
    def runs(self) -> list[str]:
        return [turn.run for turn in self.turns]

    @property
    def path(self) -> list[tuple[str, str | None]]:
        return list(dict.fromkeys(way for turn in self.turns for way in turn.ways()))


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
