"""Carries the branches of one graph, the outermost or an included one, from its start to its outputs.

Each branch is one task, which repeats: perform the step (`execution`), find its way out (`routing`), make its writes
(`state`), and ask which steps are now ready (`scheduler`). It goes on with the first of those, and spawns the others.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import NamedTuple

from stepwire.engine.branch_ends import BranchEnds
from stepwire.engine.conversation_writes import conversation_changes, input_change
from stepwire.engine.events import Caught, GraphEntered, node_of, node_path
from stepwire.engine.execution import Executor
from stepwire.engine.routing import is_usable, route, why_skipped
from stepwire.engine.scheduler import Branch, Scheduler
from stepwire.engine.state import State
from stepwire.engine.step import Scope, Step
from stepwire.engine.tasks import Spare, Task, TaskGroup
from stepwire.engine.writes import applied
from stepwire.errors import Abort, ErrorInfo, Failure
from stepwire.graph.context import Arrived
from stepwire.graph.joins import TurnedAway
from stepwire.graph.plan import WayOut
from stepwire.graph.templates import MISSING
from stepwire.values import Json, detached
from stepwire.values.operations import Change, Op


class Unhandled(Exception):
    """A failure that no wire took. With a `branch`, the graph may go on from its catch node in that branch's state."""

    def __init__(self, step: str, error: ErrorInfo, branch: Branch | None = None) -> None:
        self.step, self.error, self.branch = step, error, branch


class Finished(NamedTuple):
    outputs: dict[str, Json]
    changes: list[Change]
    """The writes to conversation keys."""


async def run_included(executor: Executor, step: Step, inputs: dict[str, Json]) -> dict[str, Json]:
    """Runs a subgraph node's graph or, in a nested step, the graph tool that the step is named after.

    The graph around it holds its conversation keys, each as `node/key` or `node/tool/key`.
    """
    name = f"{step.node.id}/{node_of(step.step)}" if step.work else step.node.id
    program = step.scope.program.included[name]
    program.check_inputs(inputs)
    held = ((key, step.lookup(f"{name}/{key}")) for key in sorted(program.conversation_keys))
    remembered = {key: detached(value) for key, value in held if value is not MISSING}
    budget = step.budget.inside(program.limits, node_path(step.step), executor.replay.usage_inside(step.step))
    inner = GraphRun(executor, Scope(program, step, budget))
    try:
        outputs, changes = await inner.execute(step.task, inputs, remembered, step.node.traits.timeout)
    except Unhandled as unhandled:
        error: ErrorInfo = {"step": unhandled.step, **unhandled.error}
        if failed := error.get("node"):
            error["message"] = f"{failed}: {error['message']}"
        if step.work and inner.scope.has_acted:  # Else an agent's model would just call the graph tool again.
            error["may_have_acted"] = True
        raise Failure.of(error) from None
    finally:
        step.scope.has_acted |= inner.scope.has_acted
        step.fresh = step.fresh or inner.fresh
        for key in inner.scope.conversation_reads:
            step.note_read(f"{name}/{key}")
    step.changes += tuple((f"{name}/{key}", op, operand) for key, op, operand in changes)
    return outputs


def _departure(step: Step, result: Json, error: ErrorInfo | None) -> Arrived:
    if error or not step.node.traits.result_is_port:
        return Arrived(step.step, step.node.id, error or result, error is not None)
    sources = {one.step: one for arrived in step.branch.after for one in arrived.passed_on or (arrived,)}
    return Arrived(step.step, step.node.id, result, False, tuple(sources.values()))


class GraphRun:
    def __init__(self, executor: Executor, scope: Scope) -> None:
        self.scope = scope
        self.fresh = bool(scope.caller and scope.caller.fresh)
        """Whether any of its steps ran afresh, in which case so does all that follows the graph."""
        self._executor, self._program = executor, scope.program
        self._ends = BranchEnds(scope.program)
        self._prefix = f"{scope.id}/" if scope.caller else ""
        self._caught = executor.replay.caught.get(scope.id)
        """On resuming, the failure that is known to go to catch. Until it does, only steps that had ended are run."""
        self._caught_branch: Branch | None = None

    async def execute(
        self, owner: Task, inputs: dict[str, Json], remembered: dict[str, Json], timeout: float | None = None
    ) -> Finished:
        """Raises Unhandled. `remembered` holds the conversation's keys."""
        executor, program = self._executor, self._program
        values = program.initial_state | remembered | inputs
        conversation_inputs = [key for key in inputs if key in program.conversation_keys]
        given = [input_change(program.keys[key], key, inputs[key], key in remembered) for key in conversation_inputs]
        for key, op, operand in given:
            if key in remembered:
                values[key] = detached(applied(remembered[key], op, operand))
        began = {key: values.get(key) for key in program.conversation_keys}
        if executor.reporter.has_audience and self.scope.id not in executor.replay.graphs:
            executor.reporter.tell(GraphEntered(self.scope.id, dict(values)))
        stopwatch, seconds = executor.stopwatch, program.limits.seconds
        # The run's own time goes on from where it was left. A subgraph's counts from when it is entered.
        out_of_time = seconds and seconds + (stopwatch.seconds if self.scope.caller else 0)
        with stopwatch.alarm(out_of_time, self._abort_for_time):
            deadline = None if timeout is None else stopwatch.seconds + timeout
            await self._run_with_catch(owner, State(values, program.conversation_keys), deadline)
        self.scope.conversation_reads.difference_update(conversation_inputs)
        try:
            outputs = self._ends.outputs()
            return Finished(outputs, [*given, *conversation_changes(self._ends.logs(), began)])
        except Failure as failure:
            if self._ends.last:
                await executor.fail_for_good(self._ends.last, failure.as_json(), self.scope.caller)
            raise Unhandled(self.scope.id, failure.at(None)) from None

    def _abort_for_time(self) -> None:
        meter = self.scope.budget.meters[-1]
        self._executor.ending.abort(meter.exceeded("seconds", meter.limits.seconds or 0).error, Spare.NOTHING)

    async def _run_with_catch(self, owner: Task, state: State, deadline: float | None) -> None:
        program = self._program
        try:
            await self._run_from(owner, program.start, state, self.fresh, deadline)
            if self._caught and self._caught_branch:
                raise Unhandled(self._caught.step, self._caught.error, self._caught_branch)
        except Unhandled as unhandled:
            if program.catch is None or (branch := unhandled.branch) is None:
                raise
            if not self._caught:
                self._executor.reporter.tell(Caught(unhandled.step, unhandled.error))
            self._ends.after_catch, self._caught = True, None
            branch.state.write("error", Op.SET, unhandled.error, program.plan.ids[branch.node])
            await self._run_from(owner, program.catch, branch.state, branch.fresh, deadline)

    async def _run_from(self, owner: Task, node: int, state: State, fresh: bool, deadline: float | None) -> None:
        scheduler, group = Scheduler(self._program.plan, self._program.needs), TaskGroup(owner.group.activity, owner)
        group.spawn(partial(self._follow, scheduler, scheduler.begin(node, state, fresh)))

        def time_out() -> None:
            failure = Failure("timeout", "The subgraph did not finish within its timeout.")
            group.fail(Unhandled(self.scope.id, failure.at(None)))

        try:
            with self._executor.stopwatch.alarm(deadline, time_out):
                await group.wait()
        except Unhandled as unhandled:
            unhandled.error = {**unhandled.error, "calls": unhandled.error.get("calls", []) + group.awaited}
            raise

    async def _follow(self, scheduler: Scheduler, branch: Branch, task: Task) -> None:
        while True:
            step = self._step_at(branch, task)
            if self._caught and not step.replayed:
                return
            self._executor.reporter.step_started(step)
            if branch.skipped_for:
                self._skip(step, branch.skipped_for)
                ready = scheduler.drop(branch)
            else:
                ready = await self._take(step, scheduler)
            if not ready:
                return
            branch, *others = ready
            for other in others:
                task.group.spawn(partial(self._follow, scheduler, other))

    def _step_at(self, branch: Branch, task: Task) -> Step:
        scope, node = self.scope, self._program.nodes[branch.node]
        name = f"{self._prefix}{node.id}{'#c' if self._ends.after_catch else '#'}{branch.visit}"
        replayed = name in self._executor.replay.ended
        reported = not replayed and self._executor.reporter.has_audience
        return Step(name, node, scope, branch, task, scope.budget, branch.fresh, replayed, reported)

    async def _take(self, step: Step, scheduler: Scheduler) -> list[Branch]:
        """Perform a node's step and leave it. Gives the branches that are then ready."""
        executor, branch = self._executor, step.branch
        result, own_error = None, None
        try:
            result = await executor.perform(step)
        except Failure as failure:
            if not step.replayed and (unknown := executor.replay.unknown_outcome_error()):
                executor.ending.abort(unknown)  # The failure would cancel that call's branch, and so get past it.
                executor.cut_short(step, failure)
                return []
            own_error = failure.at(step.node.id)
        except (Abort, asyncio.CancelledError) as cause:
            executor.cut_short(step, cause)
            return []
        if step.replayed and (end := executor.replay.ended_otherwise(step.step, result, bool(own_error))):
            result, step.changes, own_error = end.result, tuple(end.changes), None
        if step.fresh:
            self.fresh = branch.fresh = True
        way_out, error = route(step, result, own_error, scheduler)
        for key, op, operand in step.changes:
            branch.state.write(key, op, operand, step.node.id)
        if error is None:
            self._report_success(step, way_out, result)
        else:
            handled = is_usable(way_out, scheduler)
            executor.reporter.step_ended(step, "failed", None, way_out.port if handled else None, error)
            if error is not own_error:
                await executor.fail_for_good(step, error, step if handled else self.scope.caller)
            if not handled:
                self._give_up(step, error)
                return []
        if supervisor := executor.supervisor_of(step):
            await supervisor.after(step)
        if step.task.cancelled:
            return []
        return scheduler.leave(branch, way_out, _departure(step, result, error))

    def _report_success(self, step: Step, way_out: WayOut, result: Json) -> None:
        is_end = not way_out.wires and step.node.role == "end"
        self._executor.reporter.step_ended(step, "finished", result, None if is_end else way_out.port)
        if is_end:
            self._ends.reached_end(step, result)
        elif not way_out.wires:
            self._ends.dead_end(step, f"'{step.node.id}' left by '{way_out.port}', which has no wire")

    def _give_up(self, step: Step, error: ErrorInfo) -> None:
        if not self._caught:
            raise Unhandled(step.step, {"step": step.step, **error}, None if self._ends.after_catch else step.branch)
        if step.step == self._caught.step:
            self._caught_branch = step.branch

    def _skip(self, step: Step, turned_away: list[TurnedAway]) -> None:
        why, ids = why_skipped(step, turned_away), self._program.plan.ids
        step.note(why=f"Skipped: {why}.", turned_away=list(dict.fromkeys(ids[one.node] for one in turned_away)))
        self._executor.reporter.step_ended(step, "skipped")
        self._ends.dead_end(step, f"'{step.node.id}' was skipped because {why}")
