"""The questions that a run has put to people.

A question is a call: its `CallStarted` is the one record of it, and its `CallEnded` holds the answer or the time-out.
Its deadline counts from when it was first asked, however often the run is resumed. An answer is in time if it is
matched before the deadline, even if the run comes back to the question only afterwards.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, cast

from stepwire.engine.calls import Answer
from stepwire.engine.events import CallStarted, Waiting, node_path
from stepwire.engine.tasks import Task
from stepwire.errors import Failure, UsageError, duration
from stepwire.values import Json, to_value
from stepwire.values.answers import fitting_answer
from stepwire.values.approvals import YES_OR_NO, call_in_prompt, call_in_request
from stepwire.values.requests import CallKind, Question


class TooLate(UsageError):
    """The question has been answered already, or its deadline has passed."""


def question_of(asked: CallStarted) -> Question:
    question = cast(Question, {"step": asked.step, **asked.request})
    call = None
    if asked.kind == CallKind.APPROVAL:
        call = call_in_request(question.pop("call", None))
    elif "/" in asked.step and question["choices"] == YES_OR_NO and "audience" not in question:
        call = call_in_prompt(question["prompt"])
    if call:
        question["call"] = call
        if asked.argument_schema is not None:
            call["schema"] = asked.argument_schema
    if "timeout" in question:
        question["deadline"] = asked.time + question["timeout"]
    return question


def first_deadline(questions: Iterable[Question]) -> float | None:
    return min((question["deadline"] for question in questions if "deadline" in question), default=None)


def is_overdue(question: Question, now: float) -> bool:
    return "deadline" in question and question["deadline"] <= now


def match_answer(waiting: Sequence[Question], name: str, value: Json, now: float | None = None) -> tuple[str, Json]:
    """The step that an answer is for, and the answer as the step takes it. `name` may be its node."""
    found = [one for one in waiting if one["step"] == name] or [
        one for one in waiting if node_path(one["step"]) == name
    ]
    if len(found) != 1:
        steps = [one["step"] for one in waiting]
        open_steps = f" Waiting: {', '.join(steps[:10])}." if steps else " No step is waiting."
        raise UsageError(f"'{name}' does not name one waiting step.{open_steps}")
    step = found[0]["step"]
    if is_overdue(found[0], now or time.time()):
        cure = "Resumed without it, the run goes on by the error port."
        raise TooLate(f"The answer to {step} is too late: the question has timed out. {cure}")
    try:
        return step, fitting_answer(found[0], to_value(value))
    except Failure as failure:
        raise UsageError(f"The answer to {step}: {failure.message}") from None


def match_answers(
    waiting: Sequence[Question], answers: Mapping[str, Json] | None, now: float | None = None
) -> dict[str, Json]:
    """The answers, by the step that each is for. Raises UsageError unless all of them fit."""
    by_step = {one["step"]: [one] for one in waiting}
    return dict(match_answer(by_step.get(name, waiting), name, value, now) for name, value in (answers or {}).items())


class _Open(NamedTuple):
    question: Question
    task: Task
    answer: asyncio.Future[Answer]


class Questions:
    def __init__(self, now: Callable[[], float]) -> None:
        self.given: dict[str, Json] = {}
        """By step, answers that came before the question, as on resuming."""
        self.on_settled: Callable[[], None] | None = None
        """Is called when a question gets its answer, or times out."""
        self._now = now
        self._open: dict[str, _Open] = {}

    @property
    def waiting(self) -> list[Question]:
        return [self._open[step].question for step in sorted(self._open, key=lambda step: (len(step), step))]

    async def ask(self, question: Question, task: Task, tell: Callable[[Waiting], None]) -> Answer:
        """Open the question, tell of it, and wait for `answer` or the deadline."""
        step, loop, timer = question["step"], asyncio.get_running_loop(), None
        if is_overdue(question, self._now()):
            return _timed_out(question)
        if "deadline" in question:
            timer = loop.call_later(question["deadline"] - self._now(), self._settle, step, _timed_out(question))
        opened = self._open[step] = _Open(question, task, loop.create_future())
        task.block()
        try:
            tell(Waiting.of(question))
            task.raise_if_cancelled()
            return await opened.answer
        finally:
            task.unblock()
            self._open.pop(step, None)
            if timer:
                timer.cancel()

    def answer(self, name: str, value: Json) -> None:
        among = [self._open[name].question] if name in self._open else self.waiting
        step, value = match_answer(among, name, value, self._now())
        self._settle(step, Answer(value))

    def time_out(self, step: str) -> None:
        """Before its deadline, as a test does whose recording has the time-out."""
        self._settle(step, _timed_out(self._open[step].question))

    def is_open(self, step: str) -> bool:
        return step in self._open

    def _settle(self, step: str, answer: Answer) -> None:
        if (opened := self._open.pop(step, None)) and not opened.answer.done():
            opened.task.unblock()
            opened.answer.set_result(answer)
            if self.on_settled:
                self.on_settled()


def _timed_out(question: Question) -> Answer:
    return Answer(None, {"kind": "timeout", "message": f"No one answered within {duration(question['timeout'])}."})
