"""Answers a run's calls to models and tools from a test's recording.

A *miss* is a request that the recording does not hold. In a plain replay it fails the test. With `--update` or
`--live` the call is made for real, and `people` sees to it that a side effect has someone's consent first.

Recorded answers are handed out one at a time, in the recorded order, and only once every branch is waiting for one.
So even a race between branches goes as it went.
"""

from __future__ import annotations

import asyncio
import heapq
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.calls import Answer, Call, Usage, fingerprint
from stepwire.engine.events import Event, item_path, node_path
from stepwire.engine.outside import Outside
from stepwire.engine.run import Run
from stepwire.headless.testing.case import RecordedCall
from stepwire.values import Json
from stepwire.values.requests import CallKind

_QUIET_TURNS = 12
"""Turns of the event loop without an event, after which every branch must be waiting for an answer."""


class Miss(NamedTuple):
    """A request that the recording does not hold, and the recorded call that it most likely replaces."""

    step: str
    kind: str
    request: Json
    recorded: RecordedCall | None


class Recording:
    """Recorded calls, each of which answers one equal request of the same node."""

    def __init__(self, calls: Sequence[RecordedCall]) -> None:
        self.calls = calls
        self._unused = dict(enumerate(calls))
        self._positions = AnswerPool()
        for position, call in enumerate(calls):
            self._positions.add(call.step, _key(call.kind, call.request), Answer(position))

    def take(self, step: str, kind: str, request: Json) -> int | None:
        """Use up the call that matches, and give its position in `calls`."""
        if (found := self._positions.take(step, _key(kind, request))) is None:
            return None
        del self._unused[found.value]
        return int(found.value)

    def nearest(self, step: str, kind: str) -> RecordedCall | None:
        """An unused call of this step, or else of the same item, or else of the same node."""
        for name in (str, item_path, node_path):
            wanted = name(step)
            for call in self._unused.values():
                if call.kind == kind and name(call.step) == wanted:
                    return call
        return None


class Playback:
    """The run's outside. Sandboxed code touches nothing, so where it was not recorded it always runs for real."""

    def __init__(self, calls: Sequence[RecordedCall], real: Outside, *, makes_missing: bool) -> None:
        if makes_missing:
            calls = [call for call in calls if not call.unanswered]
        self._recording, self._real, self._makes_missing = Recording(calls), real, makes_missing
        self._unclaimed: dict[tuple[str, str], list[bool]] = {}
        """By node and request, for each recorded call that no `prepare` has claimed: whether it was a side effect."""
        for call in calls:
            key = node_path(call.step), _key(call.kind, call.request)
            self._unclaimed.setdefault(key, []).append(call.acts and not call.unanswered)
        self._answerable: list[tuple[int, asyncio.Future[None]]] = []
        self._unanswerable: list[tuple[Call, asyncio.Future[None]]] = []
        self._real_calls = 0
        self._can_time_out = self._counts_usage = False
        self._stirred = asyncio.Event()
        self.real_effects: dict[str, Call] = {}
        """By step, the side effect that it is about to have for real."""
        self.miss: Miss | None = None

    def attach(self, run: Run) -> None:
        """Call this before the run begins."""
        programs = run.program.family.values()
        callers = (program.node(path.partition("/")[0]) for program in programs for path in program.included)
        timed = any(node.traits.timeout for node in callers)
        self._can_time_out = timed or any(program.limits.seconds is not None for program in programs)
        # Only a budget needs the recorded usage; a replay spends nothing.
        self._counts_usage = run.program.limits_usage
        run.listen(lambda _: self._stirred.set())

    def prepare(self, call: Call) -> None:
        self.real_effects.pop(call.step, None)
        if unclaimed := self._unclaimed.get((node_path(call.step), _key(call.kind, call.request))):
            call.idempotent = not unclaimed.pop()
        elif self._may_make(call):
            self._real.prepare(call)
            if not call.idempotent:
                self.real_effects[call.step] = call
        else:  # A failure elsewhere waits for a side effect to end, and this call never will.
            call.idempotent = True

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        position = self._recording.take(call.step, call.kind, call.request)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if position is not None and not self._recording.calls[position].unanswered:
            heapq.heappush(self._answerable, (position, turn))
        elif self._may_make(call):
            return await self._make(call, emit)
        elif position is None or not self._can_time_out:
            self._unanswerable.append((call, turn))
        self._stirred.set()
        await turn
        assert position is not None
        return self._answer(self._recording.calls[position])

    def example(self, call: Call) -> Json:
        """A result that such a call has given."""
        recorded = self._recording.nearest(call.step, call.kind)
        return recorded and recorded.result

    async def drive(self, run: Run) -> None:
        """Hand out the answers until cancelled."""
        while True:
            await self._until_quiet()
            if self._real_calls:
                continue
            if self._answerable:
                turn = heapq.heappop(self._answerable)[1]
                if not turn.done():
                    turn.set_result(None)
                self._stirred.set()
            elif call := next((call for call, turn in self._unanswerable if not turn.done()), None):
                nearest = self._recording.nearest(call.step, call.kind)
                self.miss = self.miss or Miss(call.step, call.kind, call.request, nearest)
                run.stop()

    async def _until_quiet(self) -> None:
        await self._stirred.wait()
        quiet = 0
        while quiet < _QUIET_TURNS:
            self._stirred.clear()
            await asyncio.sleep(0)
            quiet = 0 if self._stirred.is_set() else quiet + 1

    def _may_make(self, call: Call) -> bool:
        return self._makes_missing or call.kind == CallKind.CODE

    async def _make(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        self._real_calls += 1
        try:
            self._real.prepare(call)
            return await self._real.perform(call, emit)
        finally:
            self._real_calls -= 1
            self._stirred.set()

    def _answer(self, call: RecordedCall) -> Answer:
        usage = Usage(call.tokens[0], call.tokens[1], call.cost) if call.tokens and self._counts_usage else None
        return Answer(call.result, call.error.as_info() if call.error else None, "reused", usage)


def _key(kind: str, request: Json) -> str:
    """The order of keys is left out, since formatters sort them."""
    return fingerprint(kind, json.dumps(request, sort_keys=True), "")
