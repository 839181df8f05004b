"""Where each call's answer comes from: this run's own journal, an earlier run, a person, or the outside."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from stepwire.engine.budget import check_spending
from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import CallEnded, CallStarted, Voided, Waiting, node_of
from stepwire.engine.replay import AnswerPool, fingerprint
from stepwire.engine.strands import Busy
from stepwire.errors import Abort, Failure
from stepwire.values import Json, brief
from stepwire.values.requests import ASKS_A_PERSON

if TYPE_CHECKING:
    from stepwire.engine.step import Step


async def answer_call(step: Step, call: Call, number: int, reusable: bool) -> Answer:
    run, name = step.run, step.step
    if run.has_records and (answer := _replayed(step, call, number)) is not None:
        return answer
    answer = None
    if call.kind not in ASKS_A_PERSON:
        try:
            run.outside.prepare(call)
        except Failure as failure:
            answer, call.idempotent = Answer(None, failure.as_json()), True
        if call.safe_retries is not None and call.idempotent:
            call.retries = call.safe_retries
    if answer is None and reusable and (run.reusable or run.supervisor):
        answer = _reused(step, call)
    if answer is None and not call.idempotent and not run.allow_effects:
        await _approval(step, call, number)
    emit = step.emit = run.emit
    if emit:
        emit(CallStarted(name, number, run.now(), call.kind, call.request, bool(call.idempotent), call.version))
    if answer is None and call.kind in ASKS_A_PERSON:
        answer = await _ask(step, call)
    elif answer is None:
        strand = step.strand
        try:
            if call.kind == "model":
                check_spending(run.program.limits, run.usage, about_to_spend=True)
            if run.recorder and (run.saved_answers < run.answers or not call.idempotent):
                await run.save()
            if strand.cancelled:
                raise asyncio.CancelledError
        except BaseException:
            if emit:
                emit(Voided(name, number))
            raise
        strand.busy = Busy.CALLING if call.idempotent else Busy.ACTING
        try:
            answer = await run.outside.perform(call, run.tell)
        finally:
            strand.busy = Busy.NO
    run.answers += 1
    if run.emit:
        run.emit(CallEnded(name, number, run.now(), answer))
    if answer.usage:
        run.usage = run.usage.plus(answer.usage)
    if step.strand.cancelled:
        if not call.idempotent:
            step.strand.group.awaited.append(_awaited(name, call, answer))
        raise asyncio.CancelledError
    if answer.usage:
        check_spending(run.program.limits, run.usage, about_to_spend=False)
    if answer.error and answer.error["kind"] == "unknown_outcome":
        raise Abort("unknown_outcome", answer.error["message"])
    return answer


def unknown_outcome(call: CallStarted) -> Abort:
    cause = f"The call of {_named(call)} was begun and may have acted, but its outcome is unknown."
    return Abort("unknown_outcome", f"{cause} If it is safe to make again, resume with --retry-unknown.")


def _replayed(step: Step, call: Call, number: int) -> Answer | None:
    history, key = step.run.history, (step.step, number)
    if key not in history.calls:
        return None
    if history.is_unknown(key):
        raise unknown_outcome(history.calls[key])
    started, answer = history.calls.pop(key), history.answers.pop(key, None)
    if answer is not None:
        call.idempotent, call.version = started.idempotent, started.version
        if answer.source == "reused" and step.run.reusable:
            _take(step, step.run.reusable, started)
        if answer.usage and step.emit:
            check_spending(step.run.program.limits, step.run.usage, about_to_spend=False)
    return answer


def _reused(step: Step, call: Call) -> Answer | None:
    for pool in (step.owner.effects, None if step.fresh else step.run.reusable):
        if pool and (answer := _take(step, pool, call)):
            return answer
    return None


def _take(step: Step, pool: AnswerPool, call: Call | CallStarted) -> Answer | None:
    return pool.take(step.step, fingerprint(call.kind, call.request, call.version), bool(step.run.spec.from_step))


async def _approval(step: Step, call: Call, number: int) -> None:
    shown = call.request.get("args", call.request) if isinstance(call.request, dict) else call.request
    prompt = f"This rerun is about to call {_named(call)} with {brief(shown, 400)}, which may change things. Go ahead?"
    request = {"prompt": prompt, "choices": ["yes", "no", "all"], "call": call.request}
    step.value_of(await answer_call(step, Call("approval", request, step.step, call.program, True), -number - 1, False))


async def _ask(step: Step, call: Call) -> Answer:
    run, name = step.run, step.step
    if name in run.questions.given:
        value = run.questions.given.pop(name)
    else:
        await run.save()
        if call.kind == "approval" and run.allow_effects:
            return Answer("yes")
        question = Waiting(name, call.request["prompt"], call.request["choices"])
        future = run.questions.put(question, step.strand)
        if call.kind == "approval":
            run.approvals.add(name)
        step.strand.park()
        try:
            run.tell(question)
            if step.strand.cancelled:
                raise asyncio.CancelledError
            value = await future
        finally:
            step.strand.unpark()
            run.questions.withdraw(name)
            run.approvals.discard(name)
    if call.kind == "approval" and value == "no":
        return Answer(None, {"kind": "tool", "message": "The call was not allowed in this rerun."})
    if call.kind == "approval" and value == "all":
        run.allow_all_effects()
    return Answer(value)


def _named(call: Call | CallStarted) -> str:
    return str(call.request.get("tool", call.kind)) if isinstance(call.request, dict) else call.kind


def _awaited(step: str, call: Call, answer: Answer) -> dict[str, Json]:
    outcome = {"error": answer.error} if answer.error else {"result": answer.value}
    return {"step": step, "node": node_of(step), "call": _named(call), **outcome}
