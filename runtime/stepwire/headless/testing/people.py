"""Answers the questions that a test's run puts to people: from the recording where that holds, else by asking.

An approval holds only for what the person saw:

- A recorded answer serves only the very same question. An agent's question spells out the call that it is about.
- A Human node's question need not name the calls that follow it. So once its recorded answer is used, a side effect
  that the recording does not hold needs a person, even where side effects are allowed.
- Any other real side effect needs a person too, unless side effects are allowed.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from stepwire.debug.faults import is_replaced
from stepwire.engine.calls import Call
from stepwire.engine.events import CallStarted, Event, Waiting, node_of, node_path
from stepwire.engine.run import Run
from stepwire.errors import UsageError
from stepwire.headless.testing.case import Case
from stepwire.headless.testing.expectations import Finding
from stepwire.headless.testing.playback import Playback, Recording
from stepwire.journal.diff import Difference
from stepwire.values import Json, brief
from stepwire.values.requests import CallKind, Question

Ask: TypeAlias = Callable[[Question], Awaitable[Json]]
"""Puts a question to a person, and gives the answer, or None if there is none."""

_RECORD_AGAIN = "Run it with --update on a terminal and answer, or record it afresh with `run` and `save-test`."


class People:
    def __init__(
        self, run: Run, case: Case, playback: Playback, *, live: bool, allow_effects: bool, ask: Ask | None
    ) -> None:
        self._run, self._playback, self._faults = run, playback, case.inject
        self._allow_effects, self._ask = allow_effects, ask
        self._expects_waiting = case.expect.status == "waiting"
        self._answers = Recording([call for call in case.calls if call.kind == CallKind.HUMAN])
        self._seen_effects = Recording([call for call in case.calls if call.acts and live])
        """Side effects that followed the recorded answers. Only a live run has them again; others replay them."""
        self._answered_node: str | None = None
        """A Human node's step that was answered from the recording."""
        self._last_call: dict[str, CallStarted] = {}
        self._to_ask: asyncio.Queue[tuple[Waiting, Finding]] = asyncio.Queue()
        self.finding: Finding | None = None
        """Why the run was stopped for want of an answer."""
        run.listen(self._listen)

    async def attend(self) -> None:
        """Put the questions to the person, one at a time, until cancelled."""
        while self._ask:
            question, unanswered = await self._to_ask.get()
            is_consent = self._last_call[question.step].kind == CallKind.APPROVAL
            if any(one["step"] == question.step for one in self._run.questions.waiting):
                answer = await self._ask(question.question)
                if is_consent and answer not in ("yes", "all", None):
                    self._stop(Finding(f"The side effect of {question.step} was not allowed.", question.step))
                elif answer is None:
                    self._stop(unanswered)
                else:
                    self._answer(question.step, answer)
            self._run.attended = not self._to_ask.empty()
            await asyncio.sleep(0)  # The step takes its answer, and `all` then settles the other questions.

    def _listen(self, event: Event) -> None:
        if isinstance(event, CallStarted):
            self._last_call[event.step] = event
        elif isinstance(event, Waiting):
            call = self._last_call[event.step]
            unanswered = self._consent(event.step) if call.kind == CallKind.APPROVAL else self._recorded_answer(call)
            if unanswered and self._ask:
                self._run.attended = True
                self._to_ask.put_nowait((event, unanswered))
            elif unanswered:
                self._stop(unanswered)

    def _consent(self, step: str) -> Finding | None:
        """Let a side effect go ahead, or say why a person must."""
        call = self._playback.real_effects.get(step)
        # A test's memory is a scratch store, so changing it touches nothing.
        if call and call.kind != CallKind.MEMORY and not is_replaced(self._faults, step):
            was_seen = self._seen_effects.take(step, call.kind, call.request) is not None
            if self._answered_node and not was_seen:
                cause = f"The recorded answer to {self._answered_node} was not given for this call."
                return Finding(f"{_about(call)} {cause} {_RECORD_AGAIN}", step)
            if not self._allow_effects:
                cure = "Run the test on a terminal to be asked, or pass --allow-effects (allow_effects=True in Python)."
                return Finding(f"{_about(call)} {cure}", step)
        self._answer(step, "yes")
        return None

    def _recorded_answer(self, question: CallStarted) -> Finding | None:
        """Answer as the recording does, or say why it cannot. A question that it left open stays open."""
        step = question.step
        position = self._answers.take(step, question.kind, question.request)
        if position is None:
            nearest = self._answers.nearest(step, question.kind)
            if nearest is None and self._expects_waiting:
                return None
            if nearest is None:
                return Finding(f"{step} has no recorded answer. Give '{node_path(step)}' a mock. {_RECORD_AGAIN}", step)
            diff = Difference("request", nearest.request, question.request).unified("recorded", "now")
            cause = f"The question of {step} has changed, so its recorded answer does not hold."
            return Finding(f"{cause} {_RECORD_AGAIN}", step, diff)
        recorded = self._answers.calls[position]
        if recorded.error and "timeout" in question.request:
            self._run.questions.time_out(step)
        elif not recorded.unanswered:
            if node_of(step) in self._run.program.around(node_path(step)).plan.number:
                self._answered_node = step
            self._answer(step, recorded.result)
        return None

    def _answer(self, step: str, answer: Json) -> None:
        try:
            self._run.answer(step, answer)
        except UsageError as error:
            self._stop(Finding(str(error), step))

    def _stop(self, finding: Finding) -> None:
        self.finding = self.finding or finding
        self._run.wind_down()


def _about(call: Call) -> str:
    return f"{call.step} would make a real call that may change things, and did not: {brief(call.request, 400)}."
