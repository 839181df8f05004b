"""Answers the calls of a trial. It looks in this order:

1. The case's mocks.
2. The other variants of this sample, whose call may still be under way.
3. Earlier evaluations.
4. The outside, within the budget, and for a side effect only if those are allowed.

As in a rerun, two calls are the same if the same node makes the same request, the nth for the nth. Each repeat counts
apart. Memory is the exception: it is the trial's own and starts empty, so its calls are always made.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from time import perf_counter

from stepwire.engine.calls import Answer, Call, Usage, callee, fingerprint
from stepwire.engine.events import Event, node_path
from stepwire.engine.outside import Outside
from stepwire.engine.spec import PRIVATE, new_run_id
from stepwire.errors import Abort
from stepwire.evaluation.earlier import Earlier, Found
from stepwire.evaluation.outcome import ORIGIN, Origin, origin_of
from stepwire.evaluation.results import NEEDS_A_MOCK, Case
from stepwire.evaluation.spending import Spending
from stepwire.files import Holder
from stepwire.graph.program import Program
from stepwire.values import Json, digest
from stepwire.values.files import files_in
from stepwire.values.requests import CallKind
from stepwire.values.updates import REMOVE, with_value

_ALWAYS_MADE = (CallKind.MEMORY, CallKind.DESCRIBE)


@dataclass
class Sample:
    """One repeat of one case. Its variants see the same answers to the same requests, which makes them comparable."""

    number: int
    """The case's place."""
    case: Case
    repeat: int
    answers: dict[str, Found] = field(default_factory=dict)
    under_way: dict[str, asyncio.Event] = field(default_factory=dict)


@dataclass(frozen=True)
class CallRules:
    """What holds for every call of an evaluation."""

    graph_id: str
    earlier: Earlier | None
    spending: Spending
    allow_effects: bool


class TrialCalls:
    """The outside of all the runs of one trial."""

    def __init__(
        self, rules: CallRules, sample: Sample, program: Program, outside: Outside, mocks: dict[str, Json]
    ) -> None:
        self._rules, self._sample, self._outside, self._mocks = rules, sample, outside, mocks
        self._counts = Counter[tuple[str, str]]()
        self._requests: dict[int, str] = {}
        """By the id of a call that has been prepared."""
        self.memory_address = PRIVATE + new_run_id()
        # A graph must meet its own limits whether or not its calls are reused.
        self._counts_reused_usage = program.limits_usage

    def prepare(self, call: Call) -> None:
        if self._is_mocked(call):
            call.idempotent = True
            return
        self._outside.prepare(call)
        call.cache = None  # It would give every repeat the same answer.
        if call.kind in _ALWAYS_MADE:
            return
        self._counts[same := (node_path(call.step), _fingerprint(call))] += 1
        request = digest([self._rules.graph_id, self._sample.repeat, *same, self._counts[same]])
        if not (call.idempotent or self._rules.allow_effects or self._earlier_answer(request, call)):
            raise _needs_a_mock(call)  # Now, so that the journal shows no call that may have acted.
        self._requests[id(call)] = request

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        if self._is_mocked(call):
            return Answer(self._mocks[call.request["tool"]], notes={"mocked": True})
        if call.kind in _ALWAYS_MADE:
            return await self._outside.perform(self._in_own_memory(call), emit)
        request, sample = self._requests.pop(id(call)), self._sample
        while other := sample.under_way.get(request):
            await other.wait()
        if (found := sample.answers.get(request)) and _lend_files(found, call):
            return self._reused(found.answer)
        sample.under_way[request] = asyncio.Event()
        try:
            found = self._earlier_answer(request, call)
            if found and (not call.is_current or await call.is_current(found.answer)) and _lend_files(found, call):
                answer = self._reused(found.answer)
            else:
                answer = await self._make(call, emit, request)
            sample.answers[request] = Found(answer, call.run)
            return answer
        finally:
            sample.under_way.pop(request).set()

    def _is_mocked(self, call: Call) -> bool:
        return call.kind == CallKind.TOOL and call.request["tool"] in self._mocks

    def _in_own_memory(self, call: Call) -> Call:
        if call.kind != CallKind.MEMORY:
            return call
        collection = digest([call.request["scope"], call.request.get("collection")])
        request = call.request | {"scope": "conversation", "collection": collection}
        return replace(call, request=request, memory_address=self.memory_address)

    def _earlier_answer(self, request: str, call: Call) -> Found | None:
        earlier = self._rules.earlier
        return earlier.answer(request, self._sample.case.key, may_adopt=bool(call.idempotent)) if earlier else None

    def _reused(self, answer: Answer) -> Answer:
        origin = origin_of(answer)
        assert origin is not None
        usage = Usage(*origin["usage"]) if origin["usage"] and self._counts_reused_usage else None
        notes = {**(answer.notes or {}), ORIGIN: origin | {"case": self._sample.case.key}}
        return answer._replace(source="reused", usage=usage, notes=notes)

    async def _make(self, call: Call, emit: Callable[[Event], None], request: str) -> Answer:
        if not (call.idempotent or self._rules.allow_effects):
            raise _needs_a_mock(call)
        spending = self._rules.spending
        async with spending.turn(call.kind):
            began = perf_counter()
            answer = await self._outside.perform(call, emit)
            spending.add(answer.usage)
        usage = list(answer.usage) if answer.usage else None
        seconds = perf_counter() - began - call.held_up
        origin = Origin(request=request, case=self._sample.case.key, seconds=seconds, usage=usage)
        return answer._replace(notes={**(answer.notes or {}), ORIGIN: origin})


def _fingerprint(call: Call) -> str:
    """A model call's version names its model. So the call is the same whether its node or its variant chose that."""
    request = with_value(call.request, "model", REMOVE) if call.kind == CallKind.MODEL else call.request
    return fingerprint(call.kind, request, call.version)


def _lend_files(found: Found, call: Call) -> bool:
    """Whether the call's run now has every file in the answer."""
    files = list(files_in(found.answer.value))
    return not files or not Holder.of_run(call.run).take(files, Holder.of_run(found.run))


def _needs_a_mock(call: Call) -> Abort:
    cause = f"{callee(call.kind, call.request)} may change things, so it was not called."
    return Abort(NEEDS_A_MOCK, f'{cause} Give it a result under "mocks", or pass --allow-effects.')
