"""One run, from its start or from where its journal ends, until it finishes, fails, waits or is stopped."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Protocol

from stepwire.engine.budget import Stopwatch, over_budget
from stepwire.engine.calls import Answer, Outside
from stepwire.engine.conversation_writes import for_the_store
from stepwire.engine.events import CallEnded, Event, RunEnded, RunStarted, Voided
from stepwire.engine.graph_run import GraphRun, Unhandled
from stepwire.engine.questions import Questions
from stepwire.engine.replay import AnswerPool, Replay
from stepwire.engine.spec import Result, RunSpec
from stepwire.engine.step import Step
from stepwire.engine.strands import Activity, Busy, Group, Strand
from stepwire.errors import Abort, ErrorInfo, Failure, StorageError
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json, copied
from stepwire.values.operations import Change
from stepwire.values.requests import Question


class Recorder(Protocol):
    def record(self, event: Event) -> None:
        """Is given every event, and keeps those that are `Recorded`."""

    async def flush(self) -> None:
        """Return once all that was recorded is on disk, or raise StorageError."""


class Supervisor(Protocol):
    """May hold a step for as long as it likes. It is not asked about steps that a resumed run only replays."""

    async def before(self, step: Step) -> None: ...

    async def after(self, step: Step) -> None:
        """The step has ended and written, and its branch has not moved on."""

    async def failed(self, step: Step, failure: Failure) -> bool:
        """The step of a node or an item is about to fail. True tries it again, with any `Step.edit`."""

    async def lost(self, step: Step, failure: Failure, handler: Step | None) -> None:
        """A failure that no retry can mend, from a limit or the wiring. Error wires from `handler` out may take it."""


class Run:
    """Make one with `stepwire.launch`, on the loop that will run it; add listeners; then await `execute` once."""

    def __init__(
        self,
        program: Program,
        spec: RunSpec,
        outside: Outside,
        recorder: Recorder | None = None,
        *,
        history: Replay | None = None,
        reusable: AnswerPool | None = None,
        retry_unknown: bool = False,
        now: Callable[[], float] = time.time,
    ) -> None:
        self.program, self.spec, self.outside, self.recorder, self.now = program, spec, outside, recorder, now
        self.id = spec.id
        self.history = history or Replay()
        self.reusable = reusable
        self.supervisor: Supervisor | None = None
        self.attended = False
        """Someone will `answer`, so the run stays alive while it waits."""
        self.keep_conversation: Callable[[list[Change]], Awaitable[None]] | None = None
        """Applies a finished run's writes to its conversation. Called again if the run is resumed before its end."""
        self.clean_up: Callable[[], Awaitable[None]] | None = None
        self.breathe: Callable[[], Awaitable[None]] = partial(asyncio.sleep, 0)
        """Awaited now and then, so that steps which never wait leave room for other work."""

        self.emit: Callable[[Event], None] | None = recorder.record if recorder else None
        """None while no one listens, so that no event is even made."""
        self.usage = self.history.usage
        self.steps, self.most_steps = 0, program.limits.steps
        self.answers, self.saved_answers = 0, -1
        self.stopwatch = Stopwatch(self.history.seconds)
        self.activity = Activity(partial(asyncio.get_running_loop().call_soon, self._rest))
        self.questions = Questions()
        self.approvals: set[str] = set()
        self.allow_effects = spec.parent is None or spec.allow_effects or self.history.allows_effects
        self.edited_nodes: dict[tuple[str, str], Node] = {}
        self.has_records = bool(history or spec.from_step or spec.edits or spec.results or spec.pins)
        self.suspending = False
        self._voided: list[Voided] = self.history.try_again(program, retry_unknown)
        self.unknown = self.history.first_unknown()
        """A call that may have acted. The run must not get past it, not even by a failure that cancels its branch."""
        self._listeners: list[Callable[[Event], None]] = []
        self._root = Group(self.activity, None)
        self._status: str | None = None
        self._outputs: dict[str, Json] = {}
        self._error: ErrorInfo | None = None
        self._waiting: list[Question] = []
        self._resting = False

    def listen(self, listener: Callable[[Event], None]) -> None:
        """A resumed run tells only what is new. A listener must be quick, and must not change the values."""
        self._listeners.append(listener)
        self.emit = self._broadcast

    def answer(self, step: str, value: Json) -> None:
        """Answer a waiting step, or raise UsageError."""
        self.questions.answer(step, value)
        if self._resting:
            self._resting = False
            self.stopwatch.unpause()

    def stop(self) -> None:
        """Cancel every call at once, and start nothing more. The run can be resumed."""
        self._end_as("stopped", Busy.NEVER)

    def wind_down(self) -> None:
        """Stop as soon as the calls that have begun have ended, so that resuming loses nothing."""
        self.suspending = True
        self._end_as("stopped", Busy.CALLING)

    async def execute(self) -> Result:
        """Cancelling this stops the run, and records it as stopped."""
        try:
            return await self._execute()
        finally:
            self.activity.on_idle = self.emit = None  # These refer back to the run, and would keep its values alive.
            if self.clean_up:
                await self.clean_up()

    async def _execute(self) -> Result:
        self.tell(RunStarted(self.now()))
        for event in self._voided:
            self.tell(event)
        self._root.spawn(self._run_graph)
        seconds = self.program.limits.seconds
        cancelled = None
        with self.stopwatch.alarm(seconds, lambda: self.abort(over_budget("seconds", seconds or 0).error, Busy.NEVER)):
            try:
                await self._root.wait()
            except asyncio.CancelledError as error:
                cancelled = error
                self.stop()
                await self._root.wait()
        if self._error is not None:
            self._error["calls"] = self._error.get("calls", []) + self._root.awaited
        ended = self._ending()
        if self.recorder:
            self._keep_unused_answers(self.recorder)
            self.recorder.record(ended)
            try:
                await self.recorder.flush()
            except StorageError as error:
                self._status, self._outputs, self._error = "failed", {}, Abort("storage", str(error)).error
                ended = self._ending()
        notify(self._listeners, ended, self.id)
        if cancelled:
            raise cancelled
        return Result.of(self.id, ended._replace(outputs=copied(ended.outputs)))

    def _keep_unused_answers(self, recorder: Recorder) -> None:
        """A resumed run may fail before it comes to a question, and the person should not have to answer twice."""
        for key, call in self.history.calls.items() if self._status in ("failed", "stopped") else ():
            if call.kind == "human" and call.step in self.questions.given and key not in self.history.answers:
                recorder.record(CallEnded(*key, self.now(), Answer(self.questions.given[call.step])))

    def _ending(self) -> RunEnded:
        status = self._status or "stopped"
        return RunEnded(
            self.now(), status, self._outputs, self._error, self._waiting, self.usage, self.stopwatch.seconds
        )

    async def _run_graph(self, strand: Strand) -> None:
        if self._status:
            return
        try:
            outputs, changes = await GraphRun(self, self.program, None).execute(
                strand, self.spec.inputs, self.spec.remembered
            )
            if changes and self.keep_conversation:
                await self.save()
                await self.keep_conversation(for_the_store(changes, self.program.initial_state | self.spec.remembered))
            self._status, self._outputs, self._error = "finished", outputs, None
        except Unhandled as unhandled:
            self._status, self._error = "failed", unhandled.error
        except StorageError as error:
            self._status, self._error = "failed", Abort("storage", str(error)).error
        except Abort as abort:
            self._status, self._error = "failed", abort.error

    def tell(self, event: Event) -> None:
        if self.emit:
            self.emit(event)

    def _broadcast(self, event: Event) -> None:
        if self.recorder:
            self.recorder.record(event)
        notify(self._listeners, event, self.id)

    async def save(self) -> None:
        """Put every answer so far on disk."""
        if self.recorder:
            answers = self.answers
            try:
                await self.recorder.flush()
            except StorageError as error:
                raise Abort("storage", str(error)) from None
            self.saved_answers = max(self.saved_answers, answers)

    def allow_all_effects(self) -> None:
        self.allow_effects = True
        for step in sorted(self.approvals):
            self.approvals.discard(step)
            self.answer(step, "yes")

    def abort(self, error: ErrorInfo, spare: Busy = Busy.ACTING) -> None:
        if self._status is None:
            self._error = dict(error)
        self._end_as("failed", spare)

    def _end_as(self, status: str, spare: Busy) -> None:
        self._status = self._status or status
        self._root.cancel(spare)

    def _rest(self) -> None:
        """Nothing can go on until a person answers."""
        if self.activity.count or self._status or self._resting:
            return
        if self.attended:
            self._resting = True
            self.stopwatch.pause()
        else:
            self._waiting, self.suspending = self.questions.waiting, True
            self._end_as("waiting", Busy.NEVER)


def notify(listeners: list[Callable[[Event], None]], event: Event, run: str) -> None:
    for listener in listeners:
        try:
            listener(event)
        except Exception:
            logging.getLogger("stepwire").exception("A listener of run %s failed.", run)
