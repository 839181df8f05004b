"""What a run's recorded events mean for resuming it, and for a rerun that reuses its answers (run rule 11).

Resuming restores nothing. The graph runs again from its start, and each call that the journal has an answer to is
given that answer. The scheduler is deterministic, so the same steps come about with the same ids, until the journal
runs out and the run goes on live.

Terms:

- A call is identified by its step and its number in that step.
- A failure is *handled* once the run has gone on from it: by an error wire, a catch node, or a step around it that
  succeeded all the same or told its model. A handled failure is replayed, since what followed depends on it.
- An answer is *at fault* if it caused a failure that nothing handled. Resuming *voids* it, so the call is made again.
- A call's outcome is *unknown* if it is not idempotent, was begun, and has no answer that says how it went.

Invariant: a call that may have acted is never made again unless the user asks, with `retry_unknown`.

An example. The journal of `look_up → refund → reply` ends like this:

    look_up#1   call 0 answered, step ended        On resuming: replayed, and not recorded again
    refund#1    call 0 answered with a 404 error   At fault: voided, and made again

Had the error been a timeout, the refund might have been paid. Its answer would be dropped but not its call, which
leaves the outcome unknown, and the run would fail with `unknown_outcome`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeAlias

from stepwire.engine import events
from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.calls import Answer, Usage, callee, fingerprint
from stepwire.engine.events import CallStarted, Caught, Edited, StepEnded, Voided, node_of, node_path, parent_of
from stepwire.engine.questions import TooLate, match_answers, question_of
from stepwire.errors import Abort, ErrorInfo, Failure
from stepwire.graph.program import Program
from stepwire.values import Json
from stepwire.values.requests import ASKS_A_PERSON, Question

CallId: TypeAlias = tuple[str, int]

_BAD_ANSWER = ("invalid_output", "model")
"""Kinds of failure that a step's last answer would cause again, however the graph is edited."""
_BAD_ANSWER_FOR_THIS_GRAPH = (*_BAD_ANSWER, "repeating", "type")


class Replay:
    def __init__(self, recorded: Iterable[events.Event] = ()) -> None:
        self.calls: dict[CallId, CallStarted] = {}
        self.answers: dict[CallId, Answer] = {}
        self.ended: dict[str, StepEnded] = {}
        """The steps to replay as they were: all that ended, except failures that nothing handled."""
        self.caught: dict[str, Caught] = {}
        """By the step that includes the graph; "" for the outermost."""
        self.edits: dict[str, Edited] = {}
        self.graphs: set[str] = set()
        """The steps that have entered a graph."""
        self.usage = Usage()
        self.seconds = 0.0
        self.last: events.RunEnded | None = None
        """How the run ended, unless its process died."""
        self.allows_effects = False
        """A person has answered "all" to a request for consent."""
        self._parents: set[str] = set()
        self._usage_inside: dict[str, Usage] = {}
        self._last_calls: dict[str, list[CallId]] = {}
        """By the step of a node or item, the calls that it had not yet followed with another."""
        self._failed_tools: dict[str, list[str]] = {}
        """By an agent's step, the graph tools that have failed since it last began a nested step."""
        self._told: set[str] = set()
        """The failed graph tools that an agent has gone on from."""
        self._unknown: CallStarted | None = None
        for event in recorded:
            self._add(event)
        self._unhandled = {step: end for step, end in self.ended.items() if end.error and not self._went_on(step)}
        for step in self._unhandled:
            del self.ended[step]

    @property
    def finished(self) -> bool:
        return self.last is not None and self.last.status == "finished"

    def usage_inside(self, step: str) -> Usage:
        return self._usage_inside.get(step, Usage())

    def questions(self) -> list[Question]:
        """What was asked of people and is still open, whether the run ended as waiting or its process died."""
        return list(map(question_of, self.open_calls()))

    def matched(self, answers: Mapping[str, Json] | None) -> dict[str, Json]:
        """The answers, by the open question that each is for. Raises UsageError unless all of them fit."""
        waiting = self.questions()
        closed = {
            call.step: self.answers[key]
            for key, call in self.calls.items()
            if call.kind in ASKS_A_PERSON and key in self.answers
        }
        for step in (closed.keys() & (answers or {}).keys()) - {question["step"] for question in waiting}:
            timed_out = (error := closed[step].error) and error["kind"] == "timeout"
            cause = "the question has timed out" if timed_out else "it has been answered already"
            raise TooLate(f"The answer to {step} is too late: {cause}.")
        return match_answers(waiting, answers)

    def open_calls(self) -> list[CallStarted]:
        """The calls by which those questions were asked."""
        asked = (call for key, call in self.calls.items() if call.kind in ASKS_A_PERSON and key not in self.answers)
        return [call for call in asked if not self._went_on(call.step) and not self._cancelled_by_catch(call.step)]

    def prepare_to_resume(self, program: Program, retry_unknown: bool) -> list[Voided]:
        """Set aside the answers that are at fault, and give the events that say so."""
        voided = []
        if self.last and self.last.status == "failed":
            for owner, call in list(self._at_fault(_BAD_ANSWER_FOR_THIS_GRAPH, catch_handles=True)):
                if owner not in self._unhandled and _has_error_wire(program, owner):
                    continue  # It was cancelled before it could take that wire.
                if not self.answers.pop(call).may_have_acted or self.calls[call].idempotent:
                    voided.append(Voided(*call))
        if retry_unknown:
            voided += [Voided(*call) for call in self.calls if self.is_unknown(call) and Voided(*call) not in voided]
        for event in voided:
            self._void(event)
        self._unknown = next((started for call, started in self.calls.items() if self.is_unknown(call)), None)
        return voided

    def is_unknown(self, call: CallId) -> bool:
        if (answer := self.answers.get(call)) is not None:  # Temporal answers so for a call whose worker was lost.
            return answer.error is not None and answer.error["kind"] == "unknown_outcome"
        return call in self.calls and not self.calls[call].idempotent

    def unknown_outcome_error(self) -> ErrorInfo | None:
        """The error for the first call whose outcome was unknown when the run was resumed."""
        call = self._unknown
        return {**unknown_outcome(call).error, "node": node_of(call.step), "step": call.step} if call else None

    def raise_recorded_failure(self, step: str) -> None:
        """Some handled failures cannot be worked out again, and are taken from the record.

        How far the steps inside a step got depended on timing, and a later release may accept a template.
        """
        error = self.ended[step].error
        if error and (step in self._parents or error["kind"] == "template"):
            raise Failure.of(error)

    def ended_otherwise(self, step: str, result: Json, failed: bool) -> StepEnded | None:
        """How a replayed step finished, if it would now give something else, as it may after an upgrade."""
        end = self.ended[step]
        differs = end.status == "finished" and (failed or result != end.result)
        return end if differs else None

    def reusable(self, keep_caught_failures: bool, inherited: AnswerPool | None = None) -> AnswerPool:
        """The run's answers for a rerun. After them come those that it had itself `inherited`, and never used."""
        at_fault = {call for _, call in self._at_fault(_BAD_ANSWER, catch_handles=keep_caught_failures)}
        calls = sorted((call for call in self.answers if call[1] >= 0 and call not in at_fault), key=_visit_order)
        pool = AnswerPool()
        for call in calls:
            started = self.calls[call]
            request = fingerprint(started.kind, started.request, started.version)
            pool.add(started.step, request, self.answers[call])
            if inherited:
                inherited.take(started.step, request)
        for left in inherited.untaken() if inherited else ():
            pool.add(left.step, left.request, left.answer)
        return pool

    def _add(self, event: events.Event) -> None:
        match event:
            case events.StepStarted():
                self.ended.pop(event.step, None)
                if not event.after:
                    self._parents.add(parent := parent_of(event.step))
                    self._told.update(step for step in self._failed_tools.pop(parent, ()) if step != event.step)
            case StepEnded() if event.status != "cancelled":
                self.ended[event.step] = event
                if event.error and event.step in self.graphs and self._is_nested(event.step):
                    self._failed_tools.setdefault(parent_of(event.step), []).append(event.step)
            case CallStarted():
                self._start_call(event)
            case events.CallEnded():
                self.answers[event.step, event.number] = event.answer
                self.allows_effects |= event.number < 0 and event.answer.value == "all"
                if event.answer.usage:
                    self._spend(event.step, event.answer.usage)
            case Voided():
                self._void(event)
            case events.GraphEntered():
                self.graphs.add(event.step)
            case Caught():
                self.caught[parent_of(event.step)] = event
            case Edited():
                self.edits[event.step] = self.edits[event.step].then(event) if event.step in self.edits else event
            case events.RunStarted():
                self.last = None
            case events.RunEnded():
                self.last, self.seconds = event, event.seconds

    def _is_nested(self, step: str) -> bool:
        """Whether it is neither a node's step nor an item."""
        return not step.endswith("]") and bool(parent := parent_of(step)) and parent not in self.graphs

    def _start_call(self, event: CallStarted) -> None:
        call, owner = (event.step, event.number), event.step
        self.calls[call] = event
        self.answers.pop(call, None)
        while self._is_nested(owner):
            owner = parent_of(owner)
        self._last_calls[owner] = [one for one in self._last_calls.get(owner, ()) if one not in self.answers] + [call]

    def _spend(self, step: str, usage: Usage) -> None:
        self.usage = self.usage.plus(usage)
        while step := parent_of(step):
            if step in self.graphs:
                self._usage_inside[step] = self.usage_inside(step).plus(usage)

    def _void(self, event: Voided) -> None:
        self.calls.pop((event.step, event.number), None)
        self.answers.pop((event.step, event.number), None)
        self.ended.pop(event.step, None)

    def _went_on(self, step: str, catch_handles: bool = True) -> bool:
        """Whether the run has gone on from this step, or from one around it.

        Without `catch_handles`, going on from a catch node or past a failed item does not count.
        """
        while step:
            end, caught = self.ended.get(step), self.caught.get(parent_of(step))
            if not catch_handles and step.endswith("]") and not (end and end.status == "finished"):
                around = self.ended.get(parent_of(step))
                if around and not around.error:
                    return False
            if (end and (end.port or not end.error)) or (catch_handles and caught and caught.step == step):
                return True
            if step in self._told:
                return True
            step = parent_of(step)
        return False

    def _cancelled_by_catch(self, step: str) -> bool:
        while step:
            scope = parent_of(step)
            if scope in self.caught and "#c" not in step[len(scope) :]:
                return True
            step = scope
        return False

    def _at_fault(self, bad_answer_kinds: tuple[str, ...], *, catch_handles: bool) -> Iterator[tuple[str, CallId]]:
        """The calls at fault, each with the step of the node or item that made it."""
        for owner, calls in self._last_calls.items():
            if not self._went_on(owner, catch_handles):
                end = self._unhandled.get(owner) or self.ended.get(owner)
                is_bad = bool(end and end.error and end.error["kind"] in bad_answer_kinds)
                for call in dict.fromkeys(calls):
                    answer = self.answers.get(call)
                    if answer and (answer.error or (is_bad and self.calls[call].idempotent)):
                        yield owner, call


def unknown_outcome(call: CallStarted) -> Abort:
    cause = f"The call of {callee(call.kind, call.request)} was begun and may have acted, but its outcome is unknown."
    return Abort("unknown_outcome", f"{cause} If it is safe to make again, resume with --retry-unknown.")


def _visit_order(call: CallId) -> tuple[list[tuple[bool, int]], int]:
    """By the visit counts and item indexes in the step's id. Visits after a catch come last."""
    step, number = call
    return [(bool(after_catch), int(count)) for after_catch, count in re.findall(r"[#[](c?)(\d+)", step)], number


def _has_error_wire(program: Program, step: str) -> bool:
    stops = ((stop.program.plan, stop.name) for stop in program.trail(node_path(step)) if stop.node)
    return any("error" in plan.outgoing[plan.number[name]] for plan, name in stops)
