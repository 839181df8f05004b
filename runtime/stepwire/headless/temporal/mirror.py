"""Copies a run's events from its workflow's history into the local journal. Reading a history needs no worker."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Callable, Sequence

from temporalio.api.common.v1 import Payload
from temporalio.api.enums.v1 import WorkflowTaskFailedCause
from temporalio.api.history.v1 import HistoryEvent
from temporalio.client import Client, WorkflowExecutionStatus

from stepwire.engine.events import CallEnded, Event, Progress, Recorded, RunEnded, RunOutcome
from stepwire.engine.replay import Replay
from stepwire.errors import Abort, ErrorInfo
from stepwire.headless.temporal.files import FileCarrier
from stepwire.headless.temporal.references import status_of
from stepwire.headless.temporal.wire import CALL, Batch, Edition, unpack_answer, workflow_id
from stepwire.journal.writer import RunWriter

_PROVISIONAL = {f"workflow_task_{stage}_event_attributes" for stage in ("scheduled", "started")}
"""While a task is being retried Temporal shows these, and may then give their ids to other events."""
_OVERTAKEN = WorkflowTaskFailedCause.WORKFLOW_TASK_FAILED_CAUSE_UNHANDLED_COMMAND
"""No fault: something happened just as the workflow was ending, and Temporal has it look again."""
_CLOSING = {
    f"workflow_execution_{how}_event_attributes"
    for how in ("completed", "failed", "canceled", "terminated", "timed_out")
}


class Mirror:
    """A workflow numbers its events on from those that it was given, so the journal's length says what is new."""

    def __init__(
        self,
        client: Client,
        files: FileCarrier,
        edition: Edition,
        run: str,
        events: list[Recorded],
        recorder: RunWriter,
    ) -> None:
        self.files, self._run = files, run
        self.client, self.edition, self.events, self.recorder = client, edition, events, recorder
        self.handle = client.get_workflow_handle(workflow_id(run))
        self.on_event: Callable[[Event], None] = lambda event: None
        self.is_known = self.is_open = False
        self.queue = ""
        self.fault: str | None = None
        """Why the workflow's latest task failed, until one succeeds."""
        self._unwritten: RunEnded | None = None
        self._execution: str | None = None
        self._read = 0
        self._calls: dict[int, Sequence[Payload]] = {}
        self._answered: list[list[Payload]] = []

    @property
    def ended(self) -> RunEnded | None:
        return last if self.events and isinstance(last := self.events[-1], RunEnded) else None

    def began(self, execution: str | None) -> None:
        """A new workflow has been given all the events so far."""
        self._execution, self._read, self.is_known, self.is_open = execution, 0, True, True
        self._calls, self._answered, self.fault = {}, [], None

    async def catch_up(self) -> None:
        status = await status_of(self.client, self.handle.id)
        self.is_known, self.is_open = status is not None, status == WorkflowExecutionStatus.RUNNING
        if self.is_known:
            async for _ in self.read(wait=False):
                pass

    async def read(self, wait: bool) -> AsyncIterator[None]:
        """Yields after each event of the history, to its end or the workflow's. Goes on from where it last left off."""
        while True:
            handle = self.client.get_workflow_handle(self.handle.id, run_id=self._execution)
            async for event in handle.fetch_history_events(wait_new_event=wait):
                if event.event_id > self._read and event.WhichOneof("attributes") not in _PROVISIONAL:
                    await self._take(event)
                    self._read = event.event_id
                    yield
            if not (renewed := event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id):
                return
            self.began(renewed)

    async def _take(self, event: HistoryEvent) -> None:
        kind = event.WhichOneof("attributes")
        if kind == "workflow_execution_started_event_attributes":
            started = event.workflow_execution_started_event_attributes
            self._execution, self.queue = started.original_execution_run_id, started.task_queue.name
            await self._add_segments(started.input.payloads[1:])
        elif kind == "activity_task_scheduled_event_attributes":
            scheduled = event.activity_task_scheduled_event_attributes
            await self._add(await self._decoded(scheduled.input.payloads[0]))
            if scheduled.activity_type.name == CALL:
                self._calls[event.event_id] = scheduled.input.payloads[1:]
        elif kind == "activity_task_completed_event_attributes":
            completed = event.activity_task_completed_event_attributes
            if call := self._calls.pop(completed.scheduled_event_id, None):
                self._answered.append([*call, *completed.result.payloads])
        elif kind == "workflow_execution_completed_event_attributes":
            await self._add(await self._decoded(event.workflow_execution_completed_event_attributes.result.payloads[0]))
        elif kind == "workflow_task_completed_event_attributes":
            self.fault = None
        elif (failed := event.workflow_task_failed_event_attributes).failure.message and failed.cause != _OVERTAKEN:
            self.fault = failed.failure.message
            self.on_event(Progress("", f"A worker could not carry the run on: {self.fault}"))
        if kind in _CLOSING:
            if not self.ended or self.ended.status == "waiting":
                await self._save_unseen_answers()
                error = self.fault and Abort("cluster", f"Workers cannot carry the run on: {self.fault}").error
                self.add(self.ending("failed", error) if error else self.ending("stopped"))
            self.is_open = False

    async def _save_unseen_answers(self) -> None:
        """A workflow that is terminated cannot tell of the calls that ended since it last ran."""
        replay = Replay(self.events)
        for payloads in self._answered:
            call, number, outcome = await self.client.data_converter.decode(payloads)
            if "value" in outcome and (call["step"], number) not in replay.answers:
                answer = unpack_answer(outcome["value"])
                await self._add_with_files(CallEnded(call["step"], number, time.time(), answer))

    async def _add_segments(self, segments: Sequence[Payload]) -> None:
        """Reads from the back, as a follower lacks at most the last few."""
        lacking: list[Batch] = []
        for segment in reversed(segments):
            lacking.append(await self._decoded(segment))
            if lacking[-1]["first"] <= len(self.events):
                break
        for batch in reversed(lacking):
            await self._add(batch)

    async def _decoded(self, payload: Payload) -> Batch:
        batch: Batch = (await self.client.data_converter.decode([payload]))[0]
        return batch

    async def _add(self, batch: Batch) -> None:
        # After a gap the workflow sends the stretch again from before it.
        if batch["first"] <= len(self.events) < batch["first"] + batch["count"]:
            for event in self.edition.unpack(batch)[len(self.events) - batch["first"] :]:
                await self._add_with_files(event)

    async def _add_with_files(self, event: Recorded) -> None:
        if isinstance(event, CallEnded):
            await self.files.fetch(self._run, event.answer.value)
        self.add(event)

    def add(self, event: Recorded) -> None:
        # Recording an ending gives the run up, so it is held back until it is known whether the run goes on.
        if self._unwritten:
            self.recorder.record(self._unwritten)
            self._unwritten = None
        self.events.append(event)
        if isinstance(event, RunEnded):
            self._unwritten = event
        else:
            self.recorder.record(event)
            self.on_event(event)

    def ending(self, status: RunOutcome, error: ErrorInfo | None = None) -> RunEnded:
        """An ending for a run whose workflow closed without reporting one."""
        replay = Replay(self.events)
        return RunEnded(time.time(), status, {}, error, [], replay.usage, replay.seconds)

    async def close(self) -> None:
        try:
            if self._unwritten:
                self.recorder.record(self._unwritten)
            await self.recorder.flush()
        finally:
            self.recorder.close()
