"""Carries a batch out: for each row, keeps its result, or starts, resumes or mends its run.

To *mend* a row is to rerun it, because the graph or its inputs have changed since it failed or was stopped. Like any
rerun it reuses the old answers, and waits before a fresh side effect. The batch gives that consent itself once every
earlier effect of the row has been reused, since nothing is left to repeat. Otherwise the row waits for a person.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field

from stepwire import conversations, launch
from stepwire.engine.calls import Usage
from stepwire.engine.events import RunEnded
from stepwire.engine.questions import is_overdue
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.errors import Abort
from stepwire.graph.program import Program
from stepwire.journal.batches import ROW_LABEL
from stepwire.journal.database import explained
from stepwire.journal.presence import Presence
from stepwire.journal.speech import stored_replies
from stepwire.journal.store import StoredRun, default_journal
from stepwire.journal.writer import presence_folder
from stepwire.runs.batch.plan import Mode, Plan, PlannedRow
from stepwire.runs.batch.repeats import DepartedCalls
from stepwire.runs.batch.results import RowResult
from stepwire.runs.batch.rows import Row
from stepwire.runs.launcher import HostedRun, Launcher
from stepwire.services.dispatch import Services
from stepwire.values import Json, same
from stepwire.values.requests import CallKind


@dataclass(frozen=True)
class BatchOptions:
    mode: Mode = Mode.NEW
    shared: dict[str, Json] = field(default_factory=dict)
    """Inputs for every row that lacks them."""
    model: str | None = None
    conversation: str | None = None
    """Without one, rows share no memory."""
    concurrency: int = 8
    retry_unknown: bool = False
    allow_effects: bool = False
    """Lets an unfinished row have a side effect that may repeat one of its earlier ones."""
    cluster: Launcher | None = None
    """Carries the runs out elsewhere."""
    watch: Callable[[HostedRun], None] = lambda _: None
    """Is given each run before it is executed."""


class Batch:
    """Make one with `begin`, and then await `execute` once."""

    def __init__(self, program: Program, graph: str, rows: Sequence[Row], options: BatchOptions) -> None:
        self._program, self._options = program, options
        self._journal, self._services = default_journal(), Services(options.model)
        self._launcher: Launcher = options.cluster or launch
        self._finished_rows, self._winding_down = 0, False
        with explained(self._journal.path):
            with self._journal.transaction():
                self._journal.batches.adopt_old_batches()
            self._presence = Presence(presence_folder(self._journal.path))
            while not self._plan_and_store(graph, rows):
                pass

    @classmethod
    async def begin(cls, program: Program, rows: Sequence[Row], options: BatchOptions) -> Batch:
        """Store the batch and claim its rows, or raise UsageError."""
        return cls(program, await conversations.graph_id(program), rows, options)

    def _plan_and_store(self, graph: str, rows: Sequence[Row]) -> bool:
        options = self._options
        plan = self._plan = Plan(self._journal, self._program, graph, rows, options.shared, options.mode)
        may_repeat = options.mode is Mode.FRESH or options.retry_unknown or options.allow_effects
        self._departed_calls = DepartedCalls(self._journal, plan, may_repeat=may_repeat)
        return plan.store(self._presence.name)

    async def execute(self, report: Callable[[RowResult], None]) -> None:
        """`report` is given each row's result as it comes. Cancelling this stops the runs, and all can be resumed."""
        rows = iter(self._plan.rows)
        count = min(self._options.concurrency, len(self._plan.rows))
        try:
            async with aclosing(self._services):
                workers = [asyncio.create_task(self._work(rows, report)) for _ in range(count)]
                try:
                    await asyncio.gather(*workers)
                finally:
                    for worker in workers:
                        worker.cancel()
                    await asyncio.gather(*workers, return_exceptions=True)
        finally:
            self._presence.close()
        with explained(self._journal.path):
            self._journal.batches.end(self._plan.id, finished=self._finished_rows == len(self._plan.rows))

    def wind_down(self) -> None:
        """Begin no more rows."""
        self._winding_down = True

    async def _work(self, rows: Iterator[PlannedRow], report: Callable[[RowResult], None]) -> None:
        for row in rows:
            result = await self._result(row)
            self._finished_rows += result.status == "finished"
            deleted = any(attempt.run == result.run and not attempt.exists for attempt in row.attempts)
            seconds = self._journal.summary(result.run).seconds if self._journal.has(result.run) else 0.0
            said = stored_replies(self._journal, result.run, self._program)
            report(RowResult(row.number, row.row, result, deleted, row.outdated, seconds, said))
            await asyncio.sleep(0)  # Kept rows never wait, and Ctrl-C must get through.
            if self._winding_down:
                return

    async def _result(self, row: PlannedRow) -> Result:
        if not row.attempts:
            return await self._start(row)
        latest = row.attempts[0]
        if latest.exists:
            stored = self._journal.open(latest.run)
            return (
                _ending(stored) if row.has_finished else await self._carry_on(row, stored, latest.status == "waiting")
            )
        if row.has_finished:
            return Result(latest.run, "finished", {}, None, [], Usage())
        if self._options.allow_effects:
            return await self._start(row)
        cause = "Its run had side effects, and was deleted before it had finished."
        cure = "To start the row again, which repeats them, resume with --allow-effects."
        return Result(latest.run, "failed", {}, Abort("unknown_outcome", f"{cause} {cure}").error, [], Usage())

    async def _start(self, row: PlannedRow) -> Result:
        options = self._options
        spec = RunSpec(inputs=row.inputs, model=options.model, conversation=options.conversation)
        spec.labels = {"batch": self._plan.id, ROW_LABEL: row.stored.id}
        run = await self._launcher.start(self._program, spec, services=self._services, journal=self._journal)
        return await self._execute(run, row)

    async def _carry_on(self, row: PlannedRow, stored: StoredRun, is_waiting: bool) -> Result:
        earlier = self._earlier_effects(row)
        inputs = launch.checked_inputs(self._program, row.inputs)
        defaults = {name: key.initial for name, key in self._program.inputs.items() if key.has_default}
        changed = stored.bundle != self._program.bundle() or not same(defaults | stored.spec.inputs, defaults | inputs)
        if is_waiting and not (changed and _awaiting_consent(stored)):
            result = _ending(stored)
            if any(is_overdue(question, time.time()) for question in result.waiting):
                result = await self._resume(row, stored.id)
        elif self._options.cluster:  # It cannot rerun, so a row that has acted stays on the graph that it began with.
            result = await (self._start(row) if changed and not earlier else self._resume(row, stored.id))
        elif changed or not earlier <= self._effects(stored.id):
            # An input that the old run had, and the row no longer gives, goes back to its default.
            inputs = {name: value for name, value in defaults.items() if name in stored.spec.inputs} | inputs
            changes = RunSpec(inputs=inputs, model=self._options.model, allow_effects=not earlier, takes_over=True)
            changes.labels = {"batch": self._plan.id, ROW_LABEL: row.stored.id}
            rerun = await launch.rerun(stored.id, changes, program=self._program, services=self._services)
            result = await self._execute(rerun, row)
        else:
            result = await self._resume(row, stored.id)
        steps = _awaiting_consent(self._journal.open(result.run)) if result.status == "waiting" else []
        if steps and (self._options.allow_effects or earlier <= self._effects(result.run)):
            return await self._resume(row, result.run, dict.fromkeys(steps, "all"))
        return result

    async def _resume(self, row: PlannedRow, run: str, answers: Mapping[str, Json] | None = None) -> Result:
        resumed = await self._launcher.resume(
            run,
            answers or {},
            retry_unknown=self._options.retry_unknown,
            services=self._services,
            journal=self._journal,
        )
        return await self._execute(resumed, row)

    async def _execute(self, run: HostedRun, row: PlannedRow) -> Result:
        if isinstance(run, Run):
            run.outside = self._departed_calls.guard(run.outside, row)
        self._options.watch(run)
        return await run.execute()

    def _earlier_effects(self, row: PlannedRow) -> Counter[str]:
        """The side effects of the row's attempts. Each counts as often as the attempt that made it most often."""
        found: Counter[str] = Counter()
        for attempt in row.attempts:
            found |= self._effects(attempt.run)
        return found

    def _effects(self, run: str) -> Counter[str]:
        """The run's side effects that must not happen again."""
        with explained(self._journal.path):
            effects = self._journal.batches.effects_of(run)
        return Counter(effect.call for effect in effects if effect.certain or not self._options.retry_unknown)


def _ending(stored: StoredRun) -> Result:
    return Result.of(stored.id, next(event for event in reversed(stored.events) if isinstance(event, RunEnded)))


def _awaiting_consent(stored: StoredRun) -> list[str]:
    """The steps that wait for a person to allow a side effect."""
    history = Replay(stored.events)
    unanswered = (call for key, call in history.calls.items() if key not in history.answers)
    asking = {call.step for call in unanswered if call.kind == CallKind.APPROVAL}
    return [question["step"] for question in history.questions() if question["step"] in asking]
