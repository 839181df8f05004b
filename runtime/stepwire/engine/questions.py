"""The questions that a run has put to people."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from stepwire.engine.events import Waiting, node_path
from stepwire.engine.tasks import Task
from stepwire.errors import Failure, UsageError, suggestion
from stepwire.values import Json, as_text, to_value
from stepwire.values.requests import Question


def match_answer(waiting: Sequence[Question], name: str, value: Json) -> tuple[str, Json]:
    """The step that an answer is for, and the answer as the step takes it. `name` may be its node."""
    found = [one for one in waiting if one["step"] == name] or [
        one for one in waiting if node_path(one["step"]) == name
    ]
    if len(found) != 1:
        steps = [one["step"] for one in waiting]
        open_steps = f" Waiting: {', '.join(steps[:10])}." if steps else " No step is waiting."
        raise UsageError(f"'{name}' does not name one waiting step.{open_steps}")
    step, choices = found[0]["step"], found[0]["choices"]
    try:
        value = to_value(value)
    except Failure as failure:
        raise UsageError(f"The answer to {step}: {failure.message}") from None
    if not choices or value in choices:
        return step, value
    typed = as_text(value).strip().casefold()
    if len(alike := [choice for choice in choices if choice.casefold() == typed]) == 1:
        return step, alike[0]
    raise UsageError(f"The answer to {step} should be one of: {', '.join(choices)}.{suggestion(typed, choices)}")


def match_answers(waiting: Sequence[Question], answers: Mapping[str, Json] | None) -> dict[str, Json]:
    """The answers, by the step that each is for. Raises UsageError unless all of them fit."""
    by_step = {one["step"]: [one] for one in waiting}
    return dict(match_answer(by_step.get(name, waiting), name, value) for name, value in (answers or {}).items())


class _Open(NamedTuple):
    question: Question
    task: Task
    answer: asyncio.Future[Json]


class Questions:
    def __init__(self) -> None:
        self.given: dict[str, Json] = {}
        """By step, answers that came before the question, as on resuming."""
        self._open: dict[str, _Open] = {}

    @property
    def waiting(self) -> list[Question]:
        return [self._open[step].question for step in sorted(self._open, key=lambda step: (len(step), step))]

    async def ask(self, question: Question, task: Task, tell: Callable[[Waiting], None]) -> Json:
        """Open the question, tell of it, and wait for `answer`."""
        opened = self._open[question["step"]] = _Open(question, task, asyncio.get_running_loop().create_future())
        task.block()
        try:
            tell(Waiting(**question))
            task.raise_if_cancelled()
            return await opened.answer
        finally:
            task.unblock()
            self._open.pop(question["step"], None)

    def answer(self, name: str, value: Json) -> None:
        step, value = match_answer([self._open[name].question] if name in self._open else self.waiting, name, value)
        _, task, answer = self._open.pop(step)
        if not answer.done():
            task.unblock()
            answer.set_result(value)

    def is_open(self, step: str) -> bool:
        return step in self._open
