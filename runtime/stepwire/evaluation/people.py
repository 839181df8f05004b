"""Answers a trial's questions as its case says."""

from __future__ import annotations

from collections import Counter

from stepwire.engine.events import Event, Waiting, innermost_named, node_path
from stepwire.engine.run import Run
from stepwire.errors import ErrorInfo, UsageError
from stepwire.evaluation.results import UNANSWERED
from stepwire.journal.order import by_numbers
from stepwire.values import Json
from stepwire.values.requests import Question

NO_ANSWER = "timeout"
"""As the answer to a question that has a time limit, it lets the time run out."""


class People:
    def __init__(self, answers: dict[str, Json]) -> None:
        self._answers, self._asked = answers, Counter[str]()
        self.failure: ErrorInfo | None = None

    def attend(self, run: Run) -> None:
        """A list's answers are given only once the run is idle. Else the quickest item would get the first of them."""

        def hear(event: Event) -> None:
            if type(event) is Waiting and not isinstance(self._answers.get(self._name_of(event.step)), list):
                self._answer(run, event.question)

        def answer_first() -> None:
            if waiting := run.questions.waiting:
                self._answer(run, min(waiting, key=lambda question: by_numbers(question["step"])))

        run.listen(hear)
        run.attended, run.on_idle = True, answer_first

    def _name_of(self, step: str) -> str:
        """An agent asks from a step inside its own, and the agent's name will do for that."""
        return innermost_named(step, self._answers) or ""

    def _answer(self, run: Run, question: Question) -> None:
        step = question["step"]
        try:
            answer = self._next_answer(question)
            if answer == NO_ANSWER and "timeout" in question and answer not in question["choices"]:
                run.questions.time_out(step)
            else:
                run.answer(step, answer)
        except UsageError as error:
            failure: ErrorInfo = {"node": node_path(step), "kind": UNANSWERED, "message": str(error), "step": step}
            self.failure = self.failure or failure
            run.wind_down()  # Left waiting, it would show among the questions that real people have to answer.

    def _next_answer(self, question: Question) -> Json:
        if not (name := self._name_of(question["step"])):
            column = f"answers.{node_path(question['step']).partition('/')[0]}"
            silence = f" The answer '{NO_ANSWER}' lets its time run out." if "timeout" in question else ""
            raise UsageError(f"It asks a person. Give the case an answer, as {column}.{silence}")
        given, asked = self._answers[name], self._asked[name]
        self._asked[name] += 1
        if not isinstance(given, list):
            return given
        if asked >= len(given):
            raise UsageError("It asks a person more often than the case has answers for it.")
        return given[asked]
