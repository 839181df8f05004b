"""One run, from its start or from where its journal ends, until it finishes, fails, waits or is stopped."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial

from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.budget import Budget
from stepwire.engine.calling import Caller
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.conversation_writes import for_the_store
from stepwire.engine.ending import Ending
from stepwire.engine.events import CallEnded, Event, RunEnded, RunStarted
from stepwire.engine.execution import Executor
from stepwire.engine.graph_run import GraphRun, Unhandled, run_included
from stepwire.engine.outside import Outside
from stepwire.engine.overrides import Overrides
from stepwire.engine.repeats import Repeats
from stepwire.engine.replay import Replay
from stepwire.engine.reporting import Recorder, Reporter, notify
from stepwire.engine.spec import Result, RunSpec
from stepwire.engine.step import Scope, Step
from stepwire.engine.stopwatch import Stopwatch
from stepwire.engine.supervisor import Supervisor
from stepwire.engine.tasks import Activity, Spare, Task, TaskGroup
from stepwire.errors import Abort, Failure, StorageError
from stepwire.graph.file import Document
from stepwire.graph.program import Program
from stepwire.values import Json, copied
from stepwire.values.operations import Change
from stepwire.values.requests import CallKind


class Run:
    """Make one with `stepwire.launch`, on the loop that will run it; add listeners; then await `execute` once."""

    def __init__(
        self,
        program: Program,
        spec: RunSpec,
        outside: Outside,
        recorder: Recorder | None = None,
        *,
        replay: Replay | None = None,
        reusable: AnswerPool | None = None,
        retry_unknown: bool = False,
        now: Callable[[], float] = time.time,
        yield_control: Callable[[], Awaitable[None]] = partial(asyncio.sleep, 0),  # noqa: B008
    ) -> None:
        """`replay` is what a resumed run had recorded, and `reusable` what a rerun may take from an earlier run."""
        replay = self._replay = replay or Replay()
        self.id, self.program, self.spec = spec.id, program, spec
        self.resumed = bool(replay.graphs)
        self.attended = False
        """Someone will `answer`, so the run stays alive while it waits."""
        self.on_idle: Callable[[], None] | None = None
        """Is called when an attended run can go no further without an answer."""
        self.keep_conversation: Callable[[list[Change]], Awaitable[None]] | None = None
        """Applies a finished run's writes to its conversation. Called again if the run is resumed before its end."""
        self.clean_up: Callable[[dict[str, Json]], Awaitable[None]] | None = None
        """Is awaited last, however the run ended, with its outputs."""
        self.stopwatch = Stopwatch(replay.seconds)
        self._voided = replay.prepare_to_resume(program, retry_unknown)
        self._budget = Budget.of_run(program, replay.usage)
        self._activity = Activity(partial(asyncio.get_running_loop().call_soon, self._wait_for_people))
        self._tasks = TaskGroup(self._activity, None)
        self._ending = Ending(self._tasks)
        self._reporter = Reporter(spec.id, recorder, now)
        self._reporter.repeats = (Repeats(replay) or None) if replay.last else None
        self._caller = Caller(spec, outside, replay, reusable, self._reporter)
        self._executor = Executor(
            spec,
            self._caller,
            replay,
            Overrides(spec, replay, self._reporter),
            self._reporter,
            self._ending,
            self.stopwatch,
            run_included,
            yield_control,
        )
        self._idle = False
        self.questions = self._caller.questions
        self.questions.on_settled = self._end_wait

    @property
    def usage(self) -> Usage:
        return self._budget.meters[0].usage

    @property
    def suspending(self) -> bool:
        """It is coming to rest, to be resumed. An answer must now wait for that."""
        return self._ending.suspending

    @property
    def outside(self) -> Outside:
        return self._caller.outside

    @outside.setter
    def outside(self, outside: Outside) -> None:
        self._caller.outside = outside

    def listen(self, listener: Callable[[Event], None]) -> None:
        """A resumed run tells only what is new. A listener must be quick, and must not change the values."""
        self._reporter.listen(listener)

    def supervise(self, supervisor: Supervisor) -> None:
        self._executor.supervisor = supervisor

    def edit(self, step: Step, values: dict[str, Json], node: Document | None = None) -> None:
        """For a supervisor, before a step or after its failure: set state keys, or replace the node's settings."""
        self._executor.overrides.edit(step, values, node)

    def answer(self, step: str, value: Json) -> None:
        """Answer a waiting step, or raise UsageError."""
        self.questions.answer(step, value)

    def leave_waiting(self) -> None:
        """No one here will answer after all. The run ends as waiting, once nothing else in it can go on."""
        self.attended = False
        if self._idle:
            self._end_wait()
            self._wait_for_people()

    def stop(self) -> None:
        """Cancel every call at once, and start nothing more. The run can be resumed."""
        self._ending.stop(Spare.NOTHING)

    def wind_down(self) -> None:
        """Stop as soon as the calls that have begun have ended, so that resuming loses nothing."""
        self._ending.suspending = True
        self._ending.stop(Spare.ALL_CALLS)

    async def save(self) -> None:
        """Put every event so far on disk, or raise an Abort."""
        await self._reporter.save()

    async def execute(self) -> Result:
        """Cancelling this stops the run, and records it as stopped."""
        try:
            self._reporter.tell(RunStarted(self._reporter.now()))
            for event in self._voided:
                self._reporter.tell(event)
            self._tasks.spawn(self._run_graph)
            try:
                await self._tasks.wait()
            except asyncio.CancelledError:
                self.stop()
                await self._tasks.wait()
                await self._report_ending()
                raise
            ended = await self._report_ending()
            return Result.of(self.id, ended._replace(outputs=copied(ended.outputs)))
        finally:
            # These refer back to the run, and would keep its values alive.
            self.on_idle = self._activity.on_idle = self.questions.on_settled = None
            if self.clean_up:
                await self.clean_up(self._ending.outputs)

    async def _run_graph(self, task: Task) -> None:
        if self._ending.status:
            return
        program, spec, scope = self.program, self.spec, Scope(self.program, None, self._budget)
        try:
            outputs, changes = await GraphRun(self._executor, scope).execute(task, spec.inputs, spec.remembered)
            self._executor.overrides.require_used()
            if changes and self.keep_conversation:
                await self.save()
                began = program.initial_state | spec.remembered
                await self.keep_conversation(for_the_store(changes, began, program.keys, scope.conversation_reads))
            self._ending.finish(outputs)
        except (Unhandled, Abort) as cause:
            self._ending.fail(cause.error)
        except Failure as failure:
            self._ending.fail(failure.at(None))
        except StorageError as error:
            self._ending.fail(Abort("storage", str(error)).error)

    async def _report_ending(self) -> RunEnded:
        """Listeners hear of the ending only once it is on disk."""
        if error := self._ending.error:
            error["calls"] = error.get("calls", []) + self._tasks.awaited
        ended = self._ended()
        if recorder := self._reporter.recorder:
            self._keep_unused_answers(recorder)
            recorder.record(ended)
            try:
                await self.save()
            except Abort as abort:
                self._ending.fail(abort.error)
                ended = self._ended()
        notify(self._reporter.listeners, ended, self.id)
        return ended

    def _ended(self) -> RunEnded:
        ending, now, seconds = self._ending, self._reporter.now(), self.stopwatch.seconds
        return RunEnded(
            now, ending.status or "stopped", ending.outputs, ending.error, ending.waiting, self.usage, seconds
        )

    def _keep_unused_answers(self, recorder: Recorder) -> None:
        """A resumed run may fail before it comes to a question, and the person should not have to answer twice."""
        if self._ending.status in ("failed", "stopped"):
            given = self.questions.given
            for call_id, call in self._replay.calls.items():
                if call.kind == CallKind.HUMAN and call.step in given and call_id not in self._replay.answers:
                    recorder.record(CallEnded(*call_id, self._reporter.now(), Answer(given[call.step])))

    def _wait_for_people(self) -> None:
        """Called when no task can go on by itself."""
        if self._activity.count or self._ending.status or self._idle or self._activity.start_held_back():
            return
        if self.attended:
            self._idle = True
            self.stopwatch.pause()
            if self.on_idle:
                self.on_idle()
        else:
            # The journal stores a value once if it is the very same object.
            before = {one["step"]: one for one in self._replay.last.waiting} if self._replay.last else {}
            waiting = self.questions.waiting
            self._ending.wait_for([before[one["step"]] if before.get(one["step"]) == one else one for one in waiting])

    def _end_wait(self) -> None:
        if self._idle:
            self._idle = False
            self.stopwatch.unpause()
