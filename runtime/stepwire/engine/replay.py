"""What a run's recorded events mean for carrying it on, or for making a new run that reuses its answers."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage, may_have_acted
from stepwire.engine.events import CallStarted, Caught, Edited, StepEnded, Voided, item_path, node_path, parent_of
from stepwire.graph.program import Program
from stepwire.values import Json, digest
from stepwire.values.requests import ASKS_A_PERSON, Question

CallId: TypeAlias = tuple[str, int]

_UNUSABLE = ("invalid_output", "model")
"""Failures that the step's last answer would cause again, however the graph is edited."""
_UNUSABLE_IN_THIS_GRAPH = (*_UNUSABLE, "repeating", "type")


class Replay:
    def __init__(self, recorded: Iterable[events.Event] = ()) -> None:
        self.calls: dict[CallId, CallStarted] = {}
        self.answers: dict[CallId, Answer] = {}
        self.ended: dict[str, StepEnded] = {}
        """The steps that are replayed as they were, without being recorded again."""
        self.caught: dict[str, Caught] = {}
        """By the step that runs the graph."""
        self.edits: dict[str, Edited] = {}
        self.usage = Usage()
        self.seconds = 0.0
        self.last: events.RunEnded | None = None
        self.graphs: set[str] = set()
        """The steps that have entered a graph."""
        self.composite: set[str] = set()
        """The steps that have others inside them."""
        self.allows_effects = False
        self._last_calls: dict[str, list[CallId]] = {}
        """By the step of a node or item, the calls that it had not yet followed with another."""
        for event in recorded:
            self._add(event)
        self._failed = {step: end for step, end in self.ended.items() if end.error and not self._settled(step, True)}
        for step in self._failed:
            del self.ended[step]

    @property
    def finished(self) -> bool:
        return self.last is not None and self.last.status == "finished"

    def _add(self, event: events.Event) -> None:
        match event:
            case events.StepStarted():
                self.ended.pop(event.step, None)
                if not event.after:
                    self.composite.add(parent_of(event.step))
            case StepEnded() if event.status != "cancelled":
                self.ended[event.step] = event
            case CallStarted():
                self._start_call(event)
            case events.CallEnded():
                self.answers[event.step, event.number] = event.answer
                self.allows_effects |= event.number < 0 and event.answer.value == "all"
                if event.answer.usage:
                    self.usage = self.usage.plus(event.answer.usage)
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

    def _start_call(self, event: CallStarted) -> None:
        call, owner = (event.step, event.number), event.step
        self.calls[call] = event
        self.answers.pop(call, None)
        while not owner.endswith("]") and (parent := parent_of(owner)) and parent not in self.graphs:
            owner = parent
        self._last_calls[owner] = [one for one in self._last_calls.get(owner, ()) if one not in self.answers] + [call]

    def _void(self, event: Voided) -> None:
        self.calls.pop((event.step, event.number), None)
        self.answers.pop((event.step, event.number), None)
        self.ended.pop(event.step, None)

    def _settled(self, step: str, by_catch_too: bool) -> bool:
        """Whether the run has gone on from this step or from one around it."""
        while step:
            end, caught = self.ended.get(step), self.caught.get(parent_of(step))
            if (end and (end.port or not end.error)) or (by_catch_too and caught and caught.step == step):
                return True
            step = parent_of(step)
        return False

    def _at_fault(self, by_catch_too: bool, kinds: tuple[str, ...]) -> Iterator[tuple[str, CallId]]:
        """The answers behind failures that nothing handled."""
        for owner, calls in self._last_calls.items():
            if not self._settled(owner, by_catch_too):
                end = self._failed.get(owner) or self.ended.get(owner)
                unusable = bool(end and end.error and end.error["kind"] in kinds)
                for call in dict.fromkeys(calls):
                    answer = self.answers.get(call)
                    if answer and (answer.error or (unusable and self.calls[call].idempotent)):
                        yield owner, call

    def try_again(self, program: Program, retry_unknown: bool) -> list[Voided]:
        """Make ready to resume: set aside the answers that caused a failure, and give the events that say so."""
        voided = []
        if self.last and self.last.status == "failed":
            for owner, call in list(self._at_fault(True, _UNUSABLE_IN_THIS_GRAPH)):
                if owner not in self._failed and _has_error_wire(program, owner):
                    continue
                if not _may_have_acted(self.answers.pop(call)) or self.calls[call].idempotent:
                    voided.append(Voided(*call))
        if retry_unknown:
            voided += [Voided(*call) for call in self.calls if self.is_unknown(call) and Voided(*call) not in voided]
        for event in voided:
            self._void(event)
        return voided

    def questions(self) -> list[Question]:
        """What was asked of people and is still open, whether the run ended as waiting or its process died."""
        asked = (call for key, call in self.calls.items() if call.kind in ASKS_A_PERSON and key not in self.answers)
        return [
            {"step": call.step, "prompt": call.request["prompt"], "choices": call.request["choices"]}
            for call in asked
            if not self._settled(call.step, True) and not self._ended_by_catch(call.step)
        ]

    def _ended_by_catch(self, step: str) -> bool:
        while step:
            scope = parent_of(step)
            if scope in self.caught and "#c" not in step[len(scope) :]:
                return True
            step = scope
        return False

    def is_unknown(self, call: CallId) -> bool:
        """Whether a call that is not idempotent was begun and has no answer, or none but that its worker was lost."""
        if (answer := self.answers.get(call)) is not None:
            return answer.error is not None and answer.error["kind"] == "unknown_outcome"
        return call in self.calls and not self.calls[call].idempotent

    def first_unknown(self) -> CallStarted | None:
        return next((started for call, started in self.calls.items() if self.is_unknown(call)), None)

    def reusable(self, keep_caught_failures: bool, offered: AnswerPool | None = None) -> AnswerPool:
        """Its answers, and after them those that it was itself `offered` and never came to use."""
        at_fault = {call for _, call in self._at_fault(keep_caught_failures, _UNUSABLE)}
        calls = sorted((call for call in self.answers if call[1] >= 0 and call not in at_fault), key=_in_order)
        pool = AnswerPool()
        for call in calls:
            started = self.calls[call]
            request = fingerprint(started.kind, started.request, started.version)
            pool.add(started.step, request, self.answers[call])
            if offered:
                offered.take(started.step, request)
        for step, request, answer in offered.left() if offered else ():
            pool.add(step, request, answer)
        return pool


def _may_have_acted(answer: Answer) -> bool:
    """An attempt that timed out counts, though a later one failed plainly."""
    errors = [answer.error, *(answer.notes or {}).get("failed_attempts", ())]
    return any(error and may_have_acted(error) for error in errors)


def fingerprint(kind: str, request: Json, version: str) -> str:
    """Names a request. The order in which a tool's arguments are written is no part of it."""
    if kind == "tool" and isinstance(request, dict) and isinstance(args := request.get("args"), dict):
        request = request | {"args": dict(sorted(args.items())), "secrets": sorted(request.get("secrets", ()), key=str)}
    return digest([kind, request, version])


class AnswerPool:
    """Answers by node and request: the nth for the nth."""

    def __init__(self) -> None:
        self._queues: dict[tuple[str, str], deque[list[Answer]]] = {}
        self._slots: list[tuple[str, str, list[Answer]]] = []

    def add(self, step: str, request: str, answer: Answer) -> None:
        slot = [answer]
        self._slots.append((step, request, slot))
        for place in _places(step):
            self._queues.setdefault((place, request), deque()).append(slot)

    def left(self) -> list[tuple[str, str, Answer]]:
        return [(step, request, slot[0]) for step, request, slot in self._slots if slot]

    def take(self, step: str, request: str, own_first: bool = False) -> Answer | None:
        """`own_first` is for a rerun from a step, where an earlier round may run afresh and leave its answer."""
        for place in _places(step)[not own_first :]:
            queue = self._queues.get((place, request))
            while queue:
                if slot := queue.popleft():
                    return slot.pop()._replace(source="reused", usage=None)
        return None


def _places(step: str) -> tuple[str, ...]:
    """An item gets its own old answer first, and another's if the list has changed."""
    return (step, item_path(step), "*" + node_path(step))


def _in_order(call: CallId) -> tuple[list[int], int]:
    return [int(number) + bool(late) * 2**40 for late, number in re.findall(r"[#[](c?)(\d+)", call[0])], call[1]


def _has_error_wire(program: Program | None, step: str) -> bool:
    for node in node_path(step).split("/"):
        if program is None or node not in program.plan.number:
            break
        if "error" in program.plan.outgoing[program.plan.number[node]]:
            return True
        program = program.included.get(node)
    return False
