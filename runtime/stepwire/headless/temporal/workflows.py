"""The workflow of a run. It is the engine's outside and its recorder, and decides nothing about the graph itself.

Events are published by riding on the next activity. The engine records a call before it makes it, so an event is in
the history no later than anything that acts on it.
"""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import get_args

from pydantic_core import to_json
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from stepwire.engine.calls import Answer, Call
from stepwire.engine.events import CallStarted, Event, Recorded, RunEnded, Voided
from stepwire.engine.questions import first_deadline, match_answer
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.errors import Failure, StorageError, UsageError
from stepwire.headless.temporal.activities import HELD, UNKNOWN_OUTCOME, Activities, for_model
from stepwire.headless.temporal.quick import QuickCalls
from stepwire.headless.temporal.references import INLINE_BYTES
from stepwire.headless.temporal.wire import ADMIT, ANSWER, RUN, Admission, Batch, Order, Outcome, unpack_answer
from stepwire.values import Json
from stepwire.values.operations import Change
from stepwire.values.requests import CallKind, Question

SILENCE = timedelta(seconds=5)
"""A worker that sends no heartbeat for so long counts as lost. A call that cannot move is given twice as long."""
MOST_WORKERS = 5
"""How many workers an idempotent call may lose. It may be what kills them."""
SEGMENT_EVENTS = 10_000

_RECORDED = frozenset(get_args(Recorded))
_NO_LIMIT = timedelta(days=365)
_MOVING = RetryPolicy(timedelta(milliseconds=100), backoff_coefficient=1, maximum_attempts=MOST_WORKERS)
_PERSISTING = RetryPolicy(maximum_interval=timedelta(seconds=10))
_YIELDS_PER_PAUSE = 8
# Temporal takes 4 MB in one message and 2,000 open activities. Counting each call as at least 2 kB meets both.
_OPEN_BYTES = 1_500_000
_LEAST_BYTES = 2_000


@asynccontextmanager
async def _alongside(*chores: Coroutine[None, None, None]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(chore) for chore in chores]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


@workflow.defn(name=ADMIT, sandboxed=False)
class Admit:
    """Asks a worker whether a run may start. Nothing is lost if no one answers."""

    @workflow.run
    async def run(self, model: str | None, conversation: str | None, graph_id: str | None, run: str = "") -> Admission:
        return await workflow.execute_local_activity_method(
            Activities.check, args=[model, conversation, graph_id, run], start_to_close_timeout=timedelta(minutes=1)
        )


@workflow.defn(name=RUN, sandboxed=False)
class GraphWorkflow:
    def __init__(self) -> None:
        self._held = HELD[workflow.info().task_queue]
        self._events: list[Event] = []
        self._published = 0
        self._answers: list[tuple[str, Json]] = []
        self._asked_before: list[Question] = []
        self._run: Run | None = None
        self._renewing = False
        self._numbers: dict[str, int] = {}
        """By step, the number of the call that it is about to make."""
        self._open_bytes = self._yields = 0
        self._quick = QuickCalls()
        self._turns: deque[asyncio.Future[None]] = deque()

    @workflow.run
    async def run(self, order: Order, *segments: Batch) -> Batch:
        self._spec = RunSpec(**order["spec"])
        self._answers[:0] = order["answers"]
        for number, segment in enumerate(segments):
            self._events += self._held.edition.unpack(segment)
            self._published = len(self._events)
            if number % 2:
                await self._publish()
        inherited = len(self._events)
        try:
            async with _alongside(self._publish_when_idle(), self._renew_when_long()):
                ended = await self._carry(order["retry_unknown"])
        except asyncio.CancelledError:
            await self._publish()
            raise
        if ended is None:
            order = {**order, "answers": self._answers, "retry_unknown": False}
            workflow.continue_as_new(args=[order, *segments, *await self._segments(inherited)])
        if ended.error:
            await self._publish()
            raise ApplicationError(ended.error["message"][:500], type=ended.error["kind"], non_retryable=True)
        return self._batch()

    @workflow.signal(name=ANSWER)
    def answer(self, step: str, value: Json) -> None:
        """An answer that fits no open question is dropped."""
        if self._run is None or self._run.suspending:
            self._answers.append((step, value))
            return
        try:
            self._run.answer(step, value)
        except UsageError:
            with suppress(UsageError):  # The question may be an old one, which the replay has yet to reach.
                self._run.questions.given.setdefault(*match_answer(self._asked_before, step, value, workflow.time()))

    async def _carry(self, retry_unknown: bool) -> RunEnded | None:
        """Run until the end, waiting for people on the way. Gives None when it is time to continue as new."""
        while not self._renewing:
            replay = Replay(self._events)
            given = self._take_answers(replay)
            waits = replay.last and replay.last.status == "waiting" and not (given or retry_unknown)
            if waits and await self._is_woken_in_time():
                continue
            program = self._held.edition.program
            run = Run(
                program,
                self._spec,
                self,
                self,
                replay=replay,
                retry_unknown=retry_unknown,
                now=workflow.time,
                yield_control=self._pause_now_and_then,
            )
            run.questions.given, run.keep_conversation = given, self._keep_conversation
            self._run, retry_unknown = run, False
            status = (await run.execute()).status
            self._run = None
            if status == "stopped":
                # Only a renewal stops a run without cancelling it, and that is no ending to tell of.
                self._events.pop()
                self._answers[:0] = given.items()
            elif status != "waiting":
                ended = self._events[-1]
                assert isinstance(ended, RunEnded)
                return ended
        return None

    async def _is_woken_in_time(self) -> bool:
        """Wait for an answer or a renewal. False if a question's deadline comes first."""
        deadline = first_deadline(self._asked_before)
        seconds = None if deadline is None else deadline - workflow.time()
        if seconds is None or seconds > 0:
            with suppress(TimeoutError):
                await workflow.wait_condition(lambda: bool(self._answers) or self._renewing, timeout=seconds)
                return True
        return False

    def _take_answers(self, replay: Replay) -> dict[str, Json]:
        self._asked_before, given = replay.questions(), dict[str, Json]()
        for name, value in self._answers:
            with suppress(UsageError):
                given.setdefault(*match_answer(self._asked_before, name, value, workflow.time()))
        self._answers = []
        return given

    async def _renew_when_long(self) -> None:
        await workflow.wait_condition(workflow.info().is_continue_as_new_suggested)
        self._renewing = True
        if self._run:
            self._run.wind_down()

    async def _segments(self, first: int) -> list[Batch]:
        packed: list[Batch] = []
        for start in range(first, len(self._events), SEGMENT_EVENTS):
            if packed:
                await self._publish()
            packed.append(self._held.edition.pack(self._events[start : start + SEGMENT_EVENTS], start))
        return packed

    def record(self, event: Event) -> None:
        if type(event) in _RECORDED:
            self._events.append(event)
        if type(event) is CallStarted:
            self._numbers[event.step] = event.number

    async def flush(self) -> None:
        """Temporal has every answer on disk before the workflow sees it."""

    def prepare(self, call: Call) -> None:
        self._held.prepare(call, self._spec.model)

    async def perform(self, call: Call, emit: Callable[[Event], None]) -> Answer:
        number, packed = self._numbers.pop(call.step), self._held.edition.pack_call(for_model(call, self._spec.model))
        length = len(to_json(call.request))
        if not self._renewing and self._quick.takes(call, length) and (answer := await self._quick.make(call, packed)):
            return answer
        # The request travels twice: in the call, and in the event that tells of it.
        size = _LEAST_BYTES + min(2 * length, INLINE_BYTES)
        try:
            await self._wait_for_room(size)
        except asyncio.CancelledError:
            emit(Voided(call.step, number))
            raise
        try:
            silence = SILENCE if call.idempotent else 2 * SILENCE
            options = {"retry_policy": _MOVING, "heartbeat_timeout": silence, "summary": call.step[-150:]}
            return unpack_answer(await self._activity(Activities.call, packed, number, **options))
        except ActivityError as error:
            if not call.idempotent:
                return UNKNOWN_OUTCOME
            message = f"{MOST_WORKERS} workers in turn were lost while they made this call ({error.cause})."
            return Answer(None, {"kind": "model" if call.kind == CallKind.MODEL else "tool", "message": message})
        finally:
            self._open_bytes -= size
            self._next_turn()

    async def _wait_for_room(self, size: int) -> None:
        try:
            if self._turns or self._open_bytes > _OPEN_BYTES:
                self._turns.append(turn := asyncio.get_running_loop().create_future())
                self._next_turn()
                await turn
            if self._renewing:
                raise asyncio.CancelledError
            self._open_bytes += size
        finally:
            self._next_turn()

    def _next_turn(self) -> None:
        while self._turns and self._open_bytes <= _OPEN_BYTES:
            if not (turn := self._turns.popleft()).done():
                return turn.set_result(None)

    async def _keep_conversation(self, changes: list[Change]) -> None:
        if self._spec.conversation is not None:
            arguments = self._spec.id, self._spec.conversation, self._spec.graph_id, changes
            await self._activity(Activities.keep_conversation, *arguments)

    async def _pause_now_and_then(self) -> None:
        """Temporal gives up on a workflow that computes for two seconds on end, as a long loop or its replay would."""
        self._yields += 1
        if self._yields >= _YIELDS_PER_PAUSE:
            await self._publish()
            self._yields = 0

    async def _publish_when_idle(self) -> None:
        while True:
            await workflow.wait_condition(lambda: self._published < len(self._events) and not self._quick.busy)
            await self._publish()

    async def _publish(self) -> None:
        await self._activity(Activities.publish)

    def _batch(self) -> Batch:
        first, self._published = self._published, len(self._events)
        return self._held.edition.pack(self._events[first:], first)

    async def _activity(
        self, method: Callable[..., Coroutine[None, None, Outcome]], *arguments: Json, **options: Json
    ) -> Json:
        batch, task = self._batch(), workflow.info().get_current_history_length()
        options = {"retry_policy": _PERSISTING, "heartbeat_timeout": SILENCE, **options}
        handle = workflow.start_activity_method(
            method, args=[batch, *arguments], start_to_close_timeout=_NO_LIMIT, **options
        )
        try:
            # Awaited bare, an activity that ends at the same moment can swallow a cancellation.
            outcome: Outcome = await asyncio.shield(handle)
        except asyncio.CancelledError:
            handle.add_done_callback(lambda _: handle.cancelled() or handle.exception())
            handle.cancel()
            if task == workflow.info().get_current_history_length():  # Never sent, and nor were its events.
                self._published = min(self._published, batch["first"])
            raise
        self._quick.recorded()
        if "storage" in outcome:
            raise StorageError(outcome["storage"])
        if "failure" in outcome:
            raise Failure.of(outcome["failure"])
        return outcome["value"]
