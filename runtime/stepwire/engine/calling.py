"""Finds the answer to each call that a step makes. It looks in this order:

1. The run's own journal, if the run was resumed.
2. The side effects that the step made before a debugger had it tried again.
3. The run that this one is a rerun of.
4. A person, for a question; or the outside, after asking for consent where a side effect may be a repeat.

Before a call goes out, every earlier answer is on disk, and so is the call itself unless it is idempotent.
"""

from __future__ import annotations

import asyncio

from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.calls import Answer, Call, callee, fingerprint
from stepwire.engine.events import CallEnded, CallStarted, Voided, node_of
from stepwire.engine.outside import Outside
from stepwire.engine.questions import Questions, question_of
from stepwire.engine.replay import Replay, unknown_outcome
from stepwire.engine.reporting import Reporter
from stepwire.engine.spec import RunSpec
from stepwire.engine.step import Step
from stepwire.engine.tasks import InCall
from stepwire.errors import Abort, AwaitedCall, Failure
from stepwire.values import as_text, same, to_value
from stepwire.values.requests import ASKS_A_PERSON, CallKind, PersonRequest


class Caller:
    def __init__(
        self, spec: RunSpec, outside: Outside, replay: Replay, reusable: AnswerPool | None, reporter: Reporter
    ) -> None:
        self.outside = outside
        self.questions = Questions(reporter.now)
        self._allow_effects = (
            not (spec.parent or spec.ask_before_effects) or spec.allow_effects or replay.allows_effects
        )
        self._replay, self._reusable, self._reporter = replay, reusable, reporter
        self._own_answers_first = bool(spec.from_step)
        self._awaiting_consent: set[str] = set()
        self._first_asked: dict[str, float] = {}
        """By step, when an open question with a timeout was asked, before the run was resumed."""

    async def answer(self, step: Step, call: Call, number: int, reusable: bool) -> Answer:
        """`number` counts the step's calls from 0. The consent to call n is itself a call, numbered -n - 1."""
        if self._replay.calls and (answer := self._replayed(step, call, number)):
            _note_effect(step, call, answer)
            return answer
        asks_a_person, reporter = call.kind in ASKS_A_PERSON, self._reporter
        answer = None if asks_a_person else self._prepare(call)
        if answer is None and reusable and (self._reusable or step.owner.effects_made):
            answer = self._take(step.owner.effects_made, call) or await self._reused(step, call)
        if answer is None and not call.idempotent and not self._allow_effects:
            await self._require_consent(step, call, number)
        step.reported = reporter.has_audience
        if step.reported or asks_a_person:
            reporter.tell(started := self._started(call, number))
        if answer is None:
            answer = await (self._ask(step, started) if asks_a_person else self._perform(step, call, number))
        reporter.count_answer()
        if step.reported:
            reporter.tell(CallEnded(step.step, number, reporter.now(), answer))
        self._account_for(step, call, answer)
        return answer

    def recorded_version(self, step: Step, number: int) -> str | None:
        """Of a call that the run had made before it was resumed."""
        started = self._replay.calls.get((step.step, number))
        return started.version if started else None

    def start_over(self, step: Step) -> None:
        """Set a failed step's calls aside, for it to be tried again. Those that acted will be answered as before."""
        step.effects_made = step.effects_made or AnswerPool()
        for number, call, answer in step.calls_made or ():
            self._reporter.tell(Voided(call.step, number))
            if not call.idempotent and not answer.error:
                step.effects_made.add(call.step, fingerprint(call.kind, call.request, call.version), answer)
        step.calls_made = []

    def _started(self, call: Call, number: int) -> CallStarted:
        time, idempotent = self._first_asked.pop(call.step, None) or self._reporter.now(), bool(call.idempotent)
        return CallStarted(
            call.step, number, time, call.kind, call.request, idempotent, call.version, call.argument_schema
        )

    def _replayed(self, step: Step, call: Call, number: int) -> Answer | None:
        replay, call_id = self._replay, (step.step, number)
        if call_id not in replay.calls:
            return None
        if replay.is_unknown(call_id):
            raise unknown_outcome(replay.calls[call_id])
        started, answer = replay.calls.pop(call_id), replay.answers.pop(call_id, None)
        if call.kind in ASKS_A_PERSON and not step.replayed and not _is_same_question(started, call):
            self.questions.given.pop(step.step, None)
            return None
        if answer is not None:
            call.idempotent, call.version = started.idempotent, started.version
            if answer.source == "reused":
                self._take(self._reusable, started)
            if answer.usage and step.reported:
                step.budget.check_spending(about_to_spend=False)
        elif call.kind == CallKind.HUMAN and "timeout" in call.request:
            self._first_asked[step.step] = started.time
        return answer

    def _prepare(self, call: Call) -> Answer | None:
        """Gives the answer to a call that cannot be made, such as one of a tool that does not exist."""
        try:
            self.outside.prepare(call)
        except Failure as failure:
            call.idempotent = True
            return Answer(None, failure.as_json())
        if call.safe_retries is not None and call.idempotent:
            call.retries = call.safe_retries
        return None

    async def _reused(self, step: Step, call: Call) -> Answer | None:
        answer = None if step.fresh else self._take(self._reusable, call)
        return None if answer and call.is_current and not await call.is_current(answer) else answer

    def _take(self, pool: AnswerPool | None, call: Call | CallStarted) -> Answer | None:
        if pool is None:
            return None
        return pool.take(call.step, fingerprint(call.kind, call.request, call.version), self._own_answers_first)

    async def _perform(self, step: Step, call: Call, number: int) -> Answer:
        reporter, task = self._reporter, step.task
        try:
            if call.kind == CallKind.MODEL:
                step.budget.check_spending(about_to_spend=True)
            if reporter.recorder and (reporter.has_unsaved_answers or not call.idempotent):
                await reporter.save()
            task.raise_if_cancelled()
        except BaseException:
            reporter.tell(Voided(step.step, number))
            raise
        task.in_call = InCall.IDEMPOTENT if call.idempotent else InCall.SIDE_EFFECT
        try:
            return await self.outside.perform(call, reporter.tell)
        except asyncio.CancelledError:
            if call.unsent:
                reporter.tell(Voided(step.step, number))
            raise
        finally:
            task.in_call = InCall.NO

    def _account_for(self, step: Step, call: Call, answer: Answer) -> None:
        """Count what an answer cost, and raise if the step may not go on with it."""
        _note_effect(step, call, answer)
        if answer.usage:
            step.budget.spend(answer.usage)
        if step.task.cancelled:
            if not call.idempotent:
                step.task.group.awaited.append(_awaited(call, answer))
            raise asyncio.CancelledError
        if answer.usage:
            step.budget.check_spending(about_to_spend=False)
        if answer.error and answer.error["kind"] == "unknown_outcome":
            raise Abort("unknown_outcome", answer.error["message"])

    async def _require_consent(self, step: Step, call: Call, number: int) -> None:
        shown = as_text(call.request.get("args", call.request) if isinstance(call.request, dict) else call.request)
        name = callee(call.kind, call.request)
        prompt = f"The run is about to call {name} with {shown}, which may change things. Go ahead?"
        request = PersonRequest(prompt=prompt, choices=["yes", "no", "all"], call=call.request)
        consent = Call(CallKind.APPROVAL, request, step.step, call.program, idempotent=True)
        if error := (await self.answer(step, consent, -number - 1, reusable=False)).error:
            raise Failure.of(error)

    async def _ask(self, step: Step, asked: CallStarted) -> Answer:
        name, is_consent = step.step, asked.kind == CallKind.APPROVAL
        if name in self.questions.given:
            answer = Answer(self.questions.given.pop(name))
        else:
            await self._reporter.save()
            if is_consent and self._allow_effects:  # Another step was told "all" meanwhile.
                return Answer("yes")
            if is_consent:
                self._awaiting_consent.add(name)
            try:
                answer = await self.questions.ask(question_of(asked), step.task, self._reporter.tell)
            finally:
                self._awaiting_consent.discard(name)
        if is_consent and answer.value == "no":
            return Answer(None, {"kind": "tool", "message": "The call was not allowed, so it was not made."})
        if is_consent and answer.value == "all":
            self._allow_effects = True
            for other in filter(self.questions.is_open, sorted(self._awaiting_consent)):
                self.questions.answer(other, "yes")
        return answer


def _is_same_question(asked: CallStarted, call: Call[PersonRequest]) -> bool:
    """A person's answer holds only for what they were shown."""
    if call.kind == CallKind.APPROVAL:
        return same(asked.request.get("call"), to_value(call.request["call"]))
    return same(asked.request, call.request)


def _note_effect(step: Step, call: Call, answer: Answer) -> None:
    if not call.idempotent and (answer.error is None or answer.may_have_acted):
        step.scope.has_acted = True


def _awaited(call: Call, answer: Answer) -> AwaitedCall:
    awaited = AwaitedCall(step=call.step, node=node_of(call.step), call=callee(call.kind, call.request))
    if answer.error:
        awaited["error"] = answer.error
    else:
        awaited["result"] = answer.value
    return awaited
