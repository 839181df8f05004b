"""A run on the cluster, as whoever started or resumed it sees it. It is used as an `engine.run.Run` is."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial

from temporalio.service import RPCError, RPCStatusCode

from stepwire.engine.events import CallEnded, CallStarted, Event, Progress, RunEnded, StepEnded, Voided, Waiting
from stepwire.engine.questions import is_overdue, match_answer, question_of
from stepwire.engine.replay import Replay
from stepwire.engine.reporting import notify
from stepwire.engine.spec import Result, RunSpec
from stepwire.errors import Abort, StorageError
from stepwire.headless.temporal.mirror import Mirror
from stepwire.headless.temporal.wire import ANSWER, RUN, Order
from stepwire.headless.temporal.workflows import SEGMENT_EVENTS
from stepwire.services.secrets import Secrets
from stepwire.values import Json
from stepwire.values.requests import ASKS_A_PERSON, Question

STOP_SECONDS = 10.0
"""How long a worker has to stop a run in good order, before Temporal is told to end it."""
QUIET_SECONDS = 10.0
OUTAGE_SECONDS = 120.0
_TASK_TIMEOUT = timedelta(seconds=20)
MOST_FAULTS = 3
_PASSING = ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "CANCELLED", "UNKNOWN", "INTERNAL")


class OpenQuestions:
    def __init__(self, waiting: list[Question]) -> None:
        self.by_step = {one["step"]: one for one in waiting}

    @property
    def waiting(self) -> list[Question]:
        return list(self.by_step.values())


class ClusterRun:
    def __init__(
        self,
        mirror: Mirror,
        spec: RunSpec,
        queue: str,
        secrets: Secrets,
        given: Mapping[str, Json] | None = None,
        retry_unknown: bool = False,
    ) -> None:
        self.id, self.spec, self.program = spec.id, spec, mirror.edition.program
        self.attended = False
        """Someone will `answer`, so `execute` goes on while the run waits."""
        self._mirror, self.queue, self._secrets = mirror, queue, secrets
        self._given, self._retry_unknown = (
            {step: secrets.hide(one) for step, one in (given or {}).items()},
            retry_unknown,
        )
        replay = Replay(mirror.events)
        self.usage = replay.usage
        self.questions = OpenQuestions([one for one in replay.questions() if one["step"] not in self._given])
        self._listeners: list[Callable[[Event], None]] = []
        self._requests: asyncio.Queue[Callable[[], Awaitable[object]]] = asyncio.Queue()
        self._let_go = asyncio.Event()
        self._stopping = False
        mirror.on_event = self._seen

    @property
    def needs_worker(self) -> bool:
        ended = self._mirror.ended
        if ended is None:
            return not self._mirror.is_open
        if ended.status != "waiting":
            return ended.status != "finished"
        return bool(self._given or self._retry_unknown) or any(is_overdue(one, time.time()) for one in ended.waiting)

    def listen(self, listener: Callable[[Event], None]) -> None:
        self._listeners.append(listener)

    async def save(self) -> None:
        """Return once the local journal has all that was seen so far."""
        await self._mirror.recorder.flush()

    def answer(self, step: str, value: Json) -> None:
        """Answer a waiting step, or raise UsageError."""
        step, value = match_answer(self.questions.waiting, step, value)
        del self.questions.by_step[step]
        self._given[step] = self._secrets.hide(value)
        self._requests.put_nowait(partial(self._deliver, {step: self._given[step]}))

    def leave_waiting(self) -> None:
        self.wind_down()

    def stop(self) -> None:
        """Cancel the workflow. The run can be resumed."""
        if not self._stopping:
            self._stopping = True
            self._requests.put_nowait(self._cancel)

    def wind_down(self) -> None:
        """Stop following. The run goes on in the cluster, and resuming it follows it again."""
        self._let_go.set()

    async def execute(self) -> Result:
        """Cancelling this stops the run."""
        following = asyncio.ensure_future(self._execute())
        try:
            return await asyncio.shield(following)
        except asyncio.CancelledError:
            self.stop()
            await following
            raise

    async def _execute(self) -> Result:
        mirror = self._mirror
        try:
            try:
                ended = await self._until_settled()
            finally:
                await mirror.close()
        except (RPCError, StorageError) as error:
            cause = f"{error}. The run may be going on in the cluster; resume it to follow it again."
            ended = mirror.ending(
                "failed", Abort("storage" if isinstance(error, StorageError) else "cluster", cause).error
            )
        self._tell(ended)
        return Result.of(self.id, ended)

    async def _until_settled(self) -> RunEnded:
        mirror = self._mirror
        for question in self.questions.waiting:
            self._tell(Waiting.of(question))
        if (self.needs_worker or self._given) and not self._stopping:
            await self._deliver(dict(self._given))
        jobs = [asyncio.ensure_future(job) for job in (self._follow(), self._send(), self._let_go.wait())]
        try:
            done, _ = await asyncio.wait(jobs, return_when=asyncio.FIRST_COMPLETED)
            for job in done:
                job.result()
        finally:
            for job in jobs:
                job.cancel()
        while not self._requests.empty() and self._let_go.is_set():
            await self._requests.get_nowait()()
        return mirror.ended or mirror.ending("stopped")

    async def _deliver(self, answers: dict[str, Json]) -> None:
        """Signal the open workflow, or start one from the journal."""
        mirror = self._mirror
        if mirror.is_open and mirror.ended and (mirror.queue != self.queue or self._retry_unknown):
            # It only waits, so a new workflow loses nothing. No signal could move it, or change how it was resumed.
            await mirror.handle.terminate(reason="Carried on by other workers.")
            mirror.is_open = False
        if mirror.is_open:
            for step, value in answers.items():
                await mirror.handle.signal(ANSWER, args=[step, value])
            return
        await self.save()
        await mirror.files.send_all(self.id)
        order: Order = {
            "spec": vars(self.spec),
            "answers": [*answers.items()],
            "retry_unknown": self._retry_unknown,
        }
        starts = range(0, len(mirror.events), SEGMENT_EVENTS)
        segments = [mirror.edition.pack(mirror.events[start : start + SEGMENT_EVENTS], start) for start in starts]
        handle = await mirror.client.start_workflow(
            RUN, args=[order, *segments], id=mirror.handle.id, task_queue=self.queue, task_timeout=_TASK_TIMEOUT
        )
        mirror.began(handle.result_run_id)
        mirror.queue, self._retry_unknown = self.queue, False

    def _is_settled(self) -> bool:
        ended = self._mirror.ended
        if ended and ended.status == "waiting" and not self._stopping:
            goes_on = any(one["step"] in self._given or is_overdue(one, time.time()) for one in ended.waiting)
            return not (self.attended or goes_on)
        return not self._mirror.is_open

    async def _follow(self) -> None:
        loop = asyncio.get_running_loop()
        outage: float | None = None
        while not self._is_settled():
            try:
                async for _ in self._mirror.read(wait=True):
                    outage = None
                    if self._is_settled():
                        return
            except RPCError as error:
                outage = outage or loop.time()
                if error.status.name not in _PASSING or loop.time() - outage > OUTAGE_SECONDS:
                    raise
                self._tell(Progress("", f"Waiting for Temporal: {error}"))
            await asyncio.sleep(1)

    async def _send(self) -> None:
        while True:
            seen = len(self._mirror.events)
            try:
                async with asyncio.timeout(QUIET_SECONDS):
                    request = await self._requests.get()
            except TimeoutError:
                if seen == len(self._mirror.events) and (self._given or not self._mirror.ended):
                    with suppress(RPCError):
                        await self._look_into_silence()
                continue
            try:
                await request()
            except RPCError as error:
                if error.status != RPCStatusCode.NOT_FOUND:  # Else it has just ended, as its history is about to say.
                    raise

    async def _cancel(self) -> None:
        await self._mirror.handle.cancel()
        await asyncio.sleep(STOP_SECONDS)
        await self._mirror.handle.terminate(reason="No worker stopped the run.")

    async def _look_into_silence(self) -> None:
        mirror = self._mirror
        description = (await mirror.handle.describe()).raw_description
        task, calls = description.pending_workflow_task, description.pending_activities
        if mirror.fault and task.attempt > MOST_FAULTS:
            await mirror.handle.terminate(reason=mirror.fault)
        elif not mirror.fault and (task.attempt or calls) and not any(call.last_started_time.seconds for call in calls):
            self._tell(Progress("", "The run is waiting for a free worker."))

    def _seen(self, event: Event) -> None:
        if isinstance(event, CallEnded) and event.answer.usage:
            self.usage = self.usage.plus(event.answer.usage)
        self._tell(event)
        known = self.questions.by_step
        if isinstance(event, CallStarted) and event.kind in ASKS_A_PERSON:
            if event.step not in known and event.step not in self._given:
                known[event.step] = question_of(event)
                self._tell(Waiting.of(known[event.step]))
        elif isinstance(event, CallEnded | StepEnded | Voided):
            known.pop(event.step, None)
            self._given.pop(event.step, None)

    def _tell(self, event: Event) -> None:
        notify(self._listeners, event, self.id)
