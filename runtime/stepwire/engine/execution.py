"""Performs one step, with the items and nested steps inside it. Where its branch goes next is `routing`'s concern."""

from __future__ import annotations

import asyncio
import traceback
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from stepwire.engine.calling import Caller
from stepwire.engine.context import NodeContext
from stepwire.engine.ending import Ending
from stepwire.engine.failed_items import without_failures
from stepwire.engine.overrides import Overrides
from stepwire.engine.replay import Replay
from stepwire.engine.reporting import Reporter
from stepwire.engine.spec import RunSpec
from stepwire.engine.step import Step
from stepwire.engine.stopwatch import Stopwatch
from stepwire.engine.supervisor import Supervisor
from stepwire.engine.tasks import Task, TaskGroup
from stepwire.engine.writes import change_for
from stepwire.errors import Abort, ErrorInfo, Failure
from stepwire.graph.context import Work
from stepwire.graph.node import Node
from stepwire.graph.step_counts import fewest_steps
from stepwire.graph.templates import MISSING
from stepwire.values import Json, brief, measured, storable, type_name
from stepwire.values.operations import REMOVALS, REPLACEMENTS, Change

_STEPS_BETWEEN_YIELDS = 128


@dataclass(eq=False)
class Executor:
    """One for each run. It holds the parts that all of the run's steps share."""

    spec: RunSpec
    caller: Caller
    replay: Replay
    overrides: Overrides
    reporter: Reporter
    ending: Ending
    stopwatch: Stopwatch
    subgraph_runner: Callable[[Executor, Step, dict[str, Json]], Awaitable[dict[str, Json]]]
    """`graph_run.run_included`, which is built on this module."""
    yield_control: Callable[[], Awaitable[None]]
    """Awaited now and then, so that steps which never wait leave room for other work."""
    supervisor: Supervisor | None = None
    _steps: int = 0

    def supervisor_of(self, step: Step) -> Supervisor | None:
        return None if step.replayed else self.supervisor

    async def perform(self, step: Step) -> Json:
        """Give the step's result, and gather its writes in `step.changes`. The caller reports its start and end."""
        try:
            step.budget.count_step()
            self._steps += 1
            if not self._steps % _STEPS_BETWEEN_YIELDS:
                await self.yield_control()
            given = self.overrides.apply(step) if self.overrides.exist else MISSING
            if step.replayed:
                self.replay.raise_recorded_failure(step.step)
            if supervisor := self.supervisor_of(step):
                step.calls_made = []
                await supervisor.before(step)
            while True:
                step.task.raise_if_cancelled()
                try:
                    return await self._try(step, given)
                except Failure as failure:
                    can_retry = not step.work and "step" not in failure.detail  # Else a step inside it had its chance.
                    if not (supervisor and can_retry and await supervisor.failed(step, failure)):
                        raise
                self.caller.start_over(step)
                step.changes, step.notes = (), None
        except Abort as abort:
            await self.fail_for_good(step, abort.error)
            raise

    async def fail_for_good(self, step: Step, error: ErrorInfo, handler: Step | None = None) -> None:
        if supervisor := self.supervisor_of(step):
            await supervisor.failed_for_good(step, Failure.of(error), handler)

    def cut_short(self, step: Step, cause: BaseException) -> None:
        """Report the end of a step that was cancelled, or that aborts the run."""
        step.changes = ()
        if isinstance(cause, Abort):
            error: ErrorInfo = {**cause.error, "node": step.node.id, "step": step.step}
            step.reported = True
            self.reporter.step_ended(step, "failed", error=error)
            self.ending.abort(error)
        elif not self.ending.suspending:
            self.reporter.step_ended(step, "cancelled")

    async def _try(self, step: Step, given: Json) -> Json:
        node, traits, context = step.node, step.node.traits, NodeContext(step, self)
        if step.branch.conflict and step.parent is None:
            conflict, step.branch.conflict = step.branch.conflict, None
            raise conflict
        try:
            if given is not MISSING:
                step.note(pinned=True)
                result = given
                if not step.work:
                    node.stand_in(context, given)
                if not step.parent and (errors_key := node.item_errors_key()):
                    context.write(errors_key, [])
            elif step.work:
                result = await step.work(context)
            elif traits.for_each is not None and not step.is_item:
                result = await self._for_each(step, context.render(traits.for_each))
            else:
                result = await node.run(context)
        except (Failure, Abort):
            raise
        except Exception as error:
            step.note(traceback=traceback.format_exc())
            raise Failure("tool", f"{type(error).__name__}: {error}") from None
        if result is not context.within_limits:
            result = storable(result)
        hands_off = traits.handoff_ports and node.port_for(result) in traits.handoff_ports
        if step.parent is None and traits.result_key and not hands_off:
            step.changes += (change_for(step.scope.program.key_rules, traits.result_key, result, traits.extends),)
        return result

    def child(
        self, parent: Step, step: str, node: Node, work: Work | None = None, names: dict[str, Json] | None = None
    ) -> Step:
        replayed = step in self.replay.ended
        reported = not replayed and self.reporter.has_audience
        child = Step(
            step, node, parent.scope, parent.branch, parent.task, parent.budget, parent.fresh, replayed, reported
        )
        child.parent, child.work = parent, work
        child.local_names = parent.local_names | names if parent.local_names and names else names or parent.local_names
        return child

    async def perform_child(self, child: Step) -> Json:
        parent = child.parent
        assert parent is not None
        try:
            result = await self._perform_and_report(child)
        finally:
            parent.fresh = parent.fresh or child.fresh
        parent.changes += child.changes
        return result

    async def perform_children(self, parent: Step, children: Sequence[Step], settle: bool) -> list[Json]:
        parent.budget.require_steps(len(children), as_items=False)
        return await self._together(parent, children, len(children), len(children), settle)

    async def run_included(self, step: Step, inputs: dict[str, Json]) -> dict[str, Json]:
        return await self.subgraph_runner(self, step, inputs)

    async def _for_each(self, parent: Step, items: Json) -> list[Json]:
        if not isinstance(items, list):
            raise Failure("type", f"for_each needs a list, not {type_name(items)}: {brief(items)}.")
        included = parent.scope.program.included.get(parent.node.id)
        parent.budget.require_steps(len(items) * (1 + (fewest_steps(included) if included else 0)), as_items=True)

        def item_step(index: int, item: Json) -> Step:
            step = self.child(parent, f"{parent.step}[{index}]", parent.node, names={"item": item, "index": index})
            step.is_item, step.budget = True, parent.budget.for_item()
            return step

        steps = (item_step(index, item) for index, item in enumerate(items))
        traits = parent.node.traits
        outcomes = await self._together(parent, steps, len(items), traits.concurrency, traits.on_item_error != "fail")
        return outcomes if traits.on_item_error == "fail" else without_failures(parent, items, outcomes)

    async def _together(
        self, parent: Step, children: Iterable[Step], count: int, at_once: int, settle: bool
    ) -> list[Json]:
        """The children's results, in their order. Their writes become the parent's, in the same order."""
        if not count:
            return []
        batch = _Children(enumerate(children), [None] * count, settle)
        group = TaskGroup(parent.task.group.activity, parent.task)

        def start_workers() -> None:
            """Is called again when every worker waits for a person, so that the other items can ask too.

            The new workers take the remaining items over, and each earlier one ends with the item that it has.
            """
            if (at_once > 1 or not batch.begun) and batch.begun < count and not parent.task.cancelled:
                batch.generation += 1
                for _ in range(min(count - batch.begun, at_once)):
                    group.spawn(partial(self._work_through, batch, batch.generation))

        start_workers()
        group.activity.held_back[start_workers] = None
        try:
            await group.wait()
        except Failure as failure:
            if group.awaited:
                failure.detail["calls"] = failure.detail.get("calls", []) + group.awaited
            raise
        finally:
            del group.activity.held_back[start_workers]
            parent.fresh = parent.fresh or batch.fresh
        if self.spec.conversation is not None:
            batch.refuse_lost_updates(parent.scope.conversation_reads)
        parent.changes += batch.merged_changes()
        return batch.results

    async def _work_through(self, batch: _Children, generation: int, task: Task) -> None:
        for index, child in batch.remaining:
            child.task, batch.begun = task, index + 1
            try:
                batch.add(index, child, await self._perform_and_report(child))
            except Failure as failure:
                if not batch.settle:
                    place = f"Item {index}: " if child.is_item else ""
                    raise Failure(failure.kind, place + failure.message, **failure.detail) from None
                batch.results[index] = failure
            finally:
                batch.fresh = batch.fresh or child.fresh
            if task.cancelled or generation != batch.generation:
                return

    async def _perform_and_report(self, child: Step) -> Json:
        self.reporter.step_started(child)
        try:
            result = await self.perform(child)
        except Failure as failure:
            self.reporter.step_ended(child, "failed", error=failure.at(child.node.id))
            if not child.work:
                failure.detail.setdefault("step", child.step)
            raise
        except (Abort, asyncio.CancelledError) as cause:
            self.cut_short(child, cause)
            raise asyncio.CancelledError from None
        self.reporter.step_ended(child, "finished", result)
        if supervisor := self.supervisor_of(child):
            await supervisor.after(child)
        return result


class _Children:
    """Steps inside one parent, which several tasks work through together."""

    def __init__(self, remaining: Iterable[tuple[int, Step]], results: list[Json], settle: bool) -> None:
        self.remaining, self.results, self.settle = remaining, results, settle
        self.fresh = False
        self.begun = self.generation = 0
        """How many have begun, and which generation of workers takes the rest."""
        self._changes: dict[int, tuple[Change, ...]] = {}
        self._size = (0, 0)

    def add(self, index: int, child: Step, result: Json) -> None:
        self.results[index] = result
        if child.is_item:  # Too large a list is refused before all of it is in memory.
            self._size = measured(result, *self._size)
        if child.changes:
            self._changes[index] = child.changes

    def refuse_lost_updates(self, read: Collection[str]) -> None:
        """The children all saw the same conversation, so only one may replace a key that was `read` from it."""
        writers: dict[str, int] = {}
        for index in sorted(self._changes):
            for key, op, _ in self._changes[index]:
                if op in REPLACEMENTS and key in read and writers.setdefault(key, index) != index:
                    cause = f"Items {writers[key]} and {index} each replace '{key}' without seeing the other's write."
                    raise Failure("conflict", f"{cause} Give the key a merge rule such as sum, or use a loop.")

    def merged_changes(self) -> tuple[Change, ...]:
        """The children all saw the same state. So what several of them clear is taken away once, before any adds."""
        changes = [change for index in sorted(self._changes) for change in self._changes[index]]
        removals = {key: (key, op, operand) for key, op, operand in changes if op in REMOVALS}
        return (*removals.values(), *(change for change in changes if change[1] not in REMOVALS))
