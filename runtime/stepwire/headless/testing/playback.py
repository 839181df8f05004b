"""An outside that answers from a test's recorded calls."""

from __future__ import annotations

import asyncio
import heapq
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from stepwire.engine.calls import Answer, Call, Outside, Usage
from stepwire.engine.events import Event, Waiting, item_path, node_path
from stepwire.engine.replay import AnswerPool, fingerprint
from stepwire.engine.run import Run
from stepwire.errors import UsageError
from stepwire.headless.testing.case import RecordedCall
from stepwire.values import Json
from stepwire.values.requests import ASKS_A_PERSON

_QUIET_TURNS = 12
"""Turns of the event loop without an event, after which every branch must be waiting for an answer."""


class Miss(NamedTuple):
    """A request that the recording does not hold, and the recorded call that it most likely replaces."""

    step: str
    kind: str
    request: Json
    recorded: RecordedCall | None


class Playback:
    """Answers come one at a time, in the recorded order, so that even a race between branches goes as it went.

    Sandboxed code touches nothing, so where it was not recorded it runs for real. With `fill`, so does any call.
    """

    def __init__(self, calls: Sequence[RecordedCall], real: Outside, *, fill: bool) -> None:
        self._calls, self._real, self._fill = calls, real, fill
        self._pool = AnswerPool()
        self._left: dict[tuple[str, str], list[bool]] = {}
        """By node and request, whether each answer that is still to be given was of a call that acts."""
        self._unused = dict(enumerate(calls))
        for place, call in enumerate(calls):
            self._pool.add(call.step, key := _key(call.kind, call.request), Answer(place))
            self._left.setdefault((node_path(call.step), key), []).append(call.acts and not call.unanswered)
        self._ready: list[tuple[int, asyncio.Future[None]]] = []
        self._unknown: list[tuple[Call, asyncio.Future[None]]] = []
        self._busy = 0
        self._can_time_out = self._counts = False
        self._stirred = asyncio.Event()
        self.miss: Miss | None = None

    def prepare(self, call: Call) -> None:
        left = self._left.get((node_path(call.step), _key(call.kind, call.request)))
        if not left and (call.kind == "code" or self._fill):
            self._real.prepare(call)
        else:  # A failure elsewhere waits for a call that acts, and must not wait for one that has no answer.
            call.idempotent = not (left and left[-1])

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        place = self._take(call.step, call.kind, call.request)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        if place is not None and not self._calls[place].unanswered:
            heapq.heappush(self._ready, (place, turn))
        elif call.kind == "code" or self._fill:
            return await self._really(call, emit)
        elif place is None or not self._can_time_out:
            self._unknown.append((call, turn))
        self._stirred.set()
        await turn
        assert place is not None
        return self._answer(self._calls[place])

    def example(self, call: Call) -> Json:
        recorded = self._likeliest(call.step, call.kind)
        return recorded and recorded.result

    async def drive(self, run: Run) -> None:
        """Hand out the answers until cancelled. Call `attach` before the run begins."""
        while True:
            await self._stirred.wait()
            quiet = 0
            while quiet < _QUIET_TURNS:
                self._stirred.clear()
                await asyncio.sleep(0)
                quiet = 0 if self._stirred.is_set() else quiet + 1
            if self._busy:
                continue
            if self._ready:
                turn = heapq.heappop(self._ready)[1]
                if not turn.done():
                    turn.set_result(None)
                self._stirred.set()
            elif call := next((call for call, turn in self._unknown if not turn.done()), None):
                self._missed(run, call.step, call.kind, call.request)

    def attach(self, run: Run) -> None:
        programs = run.program.family.values()
        timed = any(getattr(program.node(name), "timeout", None) for program in programs for name in program.included)
        self._can_time_out = timed or run.program.limits.seconds is not None
        # Only a budget needs the recorded usage; a replay spends nothing.
        self._counts = any(program.limits.tokens is not None or program.limits.cost is not None for program in programs)

        def listen(event: Event) -> None:
            self._stirred.set()
            if type(event) is Waiting:
                self._answer_person(run, event)

        run.listen(listen)

    def _answer_person(self, run: Run, question: Waiting) -> None:
        request = {"prompt": question.prompt, "choices": question.choices}
        place = self._take(question.step, "human", request)
        if place is None and (place := self._likeliest_place(question.step, "human")) is not None:
            if not self._fill:
                return self._missed(run, question.step, "human", request)
            del self._unused[place]
        if place is not None and not self._calls[place].unanswered:
            try:
                run.answer(question.step, self._calls[place].result)
            except UsageError:
                self._missed(run, question.step, "human", request)

    async def _really(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        self._busy += 1
        try:
            self._real.prepare(call)
            return await self._real.perform(call, emit)
        finally:
            self._busy -= 1
            self._stirred.set()

    def _take(self, step: str, kind: str, request: Json) -> int | None:
        key = _key(kind, request)
        while found := self._pool.take(step, key):
            self._left[node_path(step), key].pop()
            if self._unused.pop(found.value, None):
                return int(found.value)
        return None

    def _missed(self, run: Run, step: str, kind: str, request: Json) -> None:
        self.miss = self.miss or Miss(step, kind, request, self._likeliest(step, kind))
        run.stop()

    def _likeliest(self, step: str, kind: str) -> RecordedCall | None:
        place = self._likeliest_place(step, kind)
        return None if place is None else self._calls[place]

    def _likeliest_place(self, step: str, kind: str) -> int | None:
        for name in (str, item_path, node_path):
            wanted = name(step)
            for place, call in self._unused.items():
                if call.kind == kind and name(call.step) == wanted:
                    return place
        return None

    def _answer(self, call: RecordedCall) -> Answer:
        usage = Usage(call.tokens[0], call.tokens[1], call.cost) if call.tokens and self._counts else None
        return Answer(call.result, call.error.model_dump() if call.error else None, "reused", usage)


def people_only(calls: Sequence[RecordedCall]) -> list[RecordedCall]:
    return [call for call in calls if call.kind in ASKS_A_PERSON]


def _key(kind: str, request: Json) -> str:
    """The order of keys is left out, since formatters sort them."""
    return fingerprint(kind, json.dumps(request, sort_keys=True), "")
