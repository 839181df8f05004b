"""Carries the branches of one graph, the outermost or an included one, from its start to its outputs."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from stepwire.engine.calling import unknown_outcome
from stepwire.engine.conversation_writes import lasting_changes
from stepwire.engine.events import Caught, GraphEntered, StepStarted, node_of
from stepwire.engine.scheduler import Branch, Scheduler, TurnedAway
from stepwire.engine.state import Log, State, conflict
from stepwire.engine.step import KEPT, Step
from stepwire.engine.strands import Group, Strand
from stepwire.engine.writes import applied
from stepwire.errors import Abort, ErrorInfo, Failure
from stepwire.graph.plan import WayOut
from stepwire.graph.program import Program
from stepwire.graph.templates import MISSING
from stepwire.values import Json, brief, detached, same
from stepwire.values.operations import Change

if TYPE_CHECKING:
    from stepwire.engine.run import Run


_STOPS_NAMED = 5


class Unhandled(Exception):
    """A failure that no wire took, with the branch that it happened in."""

    def __init__(self, step: str, error: ErrorInfo, branch: Branch | None = None) -> None:
        self.step, self.error, self.branch = step, error, branch


def _given(program: Program, key: str, value: Json, remembered: dict[str, Json]) -> Change:
    """An input to a conversation key is a write to it, by its merge rule. It stands in place of a default."""
    declared = program.keys[key]
    op = "set" if declared.default and key not in remembered else declared.rule[0]
    return key, "extend" if op == "append" else op, value


class GraphRun:
    def __init__(self, run: Run, program: Program, around: Step | None) -> None:
        self.run, self.program, self.around = run, program, around
        self.scope = around.step if around else ""
        self.fresh = bool(around and around.fresh)
        self._prefix = f"{self.scope}/" if around else ""
        self._after_catch = False
        self._may_hold_error = run.has_records
        self._caught = run.history.caught.get(self.scope)
        """On replay, the failure that is known to go to catch. Until then only steps that had ended are run."""
        self._caught_branch: Branch | None = None
        self._outputs: list[tuple[tuple[bool, int, int], dict[str, Json]]] = []
        self._logs: list[tuple[tuple[bool, int, bool, int], Log]] = []
        self._stops: dict[str, None] = {}
        self._last: Step | None = None
        """For a supervisor: where a branch last ended, by choice an end node."""

    async def execute(
        self, owner: Strand, inputs: dict[str, Json], remembered: dict[str, Json], timeout: float | None = None
    ) -> tuple[dict[str, Json], list[Change]]:
        """Give the outputs and the writes to conversation keys, or raise Unhandled."""
        run, program = self.run, self.program
        values = program.initial_state | remembered | inputs
        given = [_given(program, key, inputs[key], remembered) for key in inputs if key in program.conversation_keys]
        for key, op, operand in given:
            if key in remembered:
                values[key] = detached(applied(remembered[key], op, operand))
        began = {key: values.get(key) for key in program.conversation_keys}
        if run.emit and self.scope not in run.history.graphs:
            run.emit(GraphEntered(self.scope, dict(values)))
        deadline = None if timeout is None else run.stopwatch.seconds + timeout
        try:
            await self._carry(owner, program.start, State(values, program.conversation_keys), self.fresh, deadline)
            if self._caught and self._caught_branch:
                raise Unhandled(self._caught.step, self._caught.error, self._caught_branch)
        except Unhandled as unhandled:
            if program.catch is None or unhandled.branch is None:
                raise
            if not self._caught:
                run.tell(Caught(unhandled.step, unhandled.error))
            self._after_catch, self._caught = True, None
            branch = unhandled.branch
            branch.state.write("error", "set", unhandled.error, program.plan.ids[branch.node])
            await self._carry(owner, program.catch, branch.state, branch.fresh, deadline)
        try:
            outputs = self._merged_outputs()
            self._logs.sort(key=lambda ended: ended[0])
            return outputs, [*given, *lasting_changes([log for _, log in self._logs], program.conversation_keys, began)]
        except Failure as failure:
            if self._last:
                await self._last.lose(failure.as_json(), self.around)
            raise Unhandled(self.scope, {"node": None, **failure.as_json()}) from None

    async def run_included(self, step: Step, inputs: dict[str, Json]) -> dict[str, Json]:
        node = step.node
        program = self.program.included[node.id]
        program.check_inputs(inputs)
        carried = ((key, step.lookup(f"{node.id}/{key}")) for key in sorted(program.conversation_keys))
        remembered = {key: detached(value) for key, value in carried if value is not MISSING}
        inner = GraphRun(self.run, program, step)
        try:
            outputs, changes = await inner.execute(step.strand, inputs, remembered, step.traits.timeout)
        except Unhandled as unhandled:
            error = {"step": unhandled.step, **unhandled.error}
            if failed := error["node"]:
                error["message"] = f"{failed}: {error['message']}"
            raise Failure.of(error) from None
        finally:
            step.fresh = step.fresh or inner.fresh
        step.changes += tuple((f"{node.id}/{key}", op, operand) for key, op, operand in changes)
        return outputs

    async def _carry(self, owner: Strand, node: int, state: State, fresh: bool, deadline: float | None) -> None:
        scheduler = self._scheduler = Scheduler(self.program.plan, self.program.needs)
        group = self._group = Group(self.run.activity, owner)
        group.spawn(self._follow, scheduler.begin(node, state, fresh))

        def time_out() -> None:
            error = {"node": None, "kind": "timeout", "message": "The subgraph did not finish within its timeout."}
            group.fail(Unhandled(self.scope, error))

        try:
            with self.run.stopwatch.alarm(deadline, time_out):
                await group.wait()
        except Unhandled as unhandled:
            unhandled.error = unhandled.error | {"calls": unhandled.error.get("calls", []) + group.awaited}
            raise

    async def _follow(self, strand: Strand, branch: Branch) -> None:
        """Run a branch's steps one after another, handing each further branch to a strand of its own."""
        run, nodes, ids, scheduler = self.run, self.program.nodes, self.program.plan.ids, self._scheduler
        prefix, mark = self._prefix, "#c" if self._after_catch else "#"
        while True:
            number = branch.node
            step = Step(self, strand, branch, nodes[number], f"{prefix}{ids[number]}{mark}{branch.visit}")
            if self._caught and not step.replayed:
                return
            if step.emit:
                step.emit(StepStarted(step.step, run.now(), tuple([one[0] for one in branch.after])))
            if branch.skipped_for:
                ready = self._skip(step, branch.skipped_for)
            else:
                error = own_error = None
                try:
                    result = await step.perform()
                except Failure as failure:
                    if run.unknown and not step.replayed:
                        place = {"node": node_of(run.unknown.step), "step": run.unknown.step}
                        run.abort(unknown_outcome(run.unknown).error | place)
                        return step.cut_short(failure)
                    result = error = own_error = {"node": ids[number], **failure.as_json()}
                except (Abort, asyncio.CancelledError) as cause:
                    step.cut_short(cause)
                    return
                if step.replayed and (end := step.recorded_otherwise(result, error is not None)):
                    result, step.changes, error, own_error = end.result, tuple(end.changes), None, None
                if step.fresh:
                    self.fresh = branch.fresh = True
                way_out = self.program.plan.way_out(number, "error" if error else step.node.port_for(result))
                if error or not way_out.wires or (way_out.limited and scheduler.spent_limit(way_out) is not None):
                    way_out, error = self._other_way(step, way_out, result, error)
                    result = error or result
                goes_on = self._conclude(step, way_out, result, error)
                if error and error is not own_error:
                    await step.lose(error, step if goes_on else self.around)
                if not goes_on:
                    return self._give_up(step, result)
                if run.supervisor and not step.replayed:
                    await run.supervisor.after(step)
                if strand.cancelled:
                    return
                ready = scheduler.leave(branch, way_out, (step.step, number, result, error is not None))
            if not ready:
                return
            branch = ready[0]
            if len(ready) > 1:
                for other in ready[1:]:
                    self._group.spawn(self._follow, other)

    def _other_way(
        self, step: Step, way_out: WayOut, result: Json, error: ErrorInfo | None
    ) -> tuple[WayOut, ErrorInfo | None]:
        """Where a step goes if it failed, or its port has no wire, or a wire there has begun all its rounds."""
        node, ways = step.node, partial(self.program.plan.way_out, step.branch.node)
        if not error and not way_out.wires and node.role != "end" and way_out.port not in node.ports():
            error = {"node": node.id, "kind": "type", "message": f"{brief(result)} is not one of the node's ports."}
            way_out = ways("error")
        if error:
            declared = self.program.keys.get(node.id)
            unset = step.lookup(node.id) is not MISSING and (not declared or declared.is_plain)
            kept = tuple(change for change in step.changes if change[0].startswith(KEPT))
            step.changes = (*kept, (node.id, "unset", None)) if unset else kept
        if (most := self._scheduler.spent_limit(way_out)) is None:
            return way_out, error
        why = f"The wire from its port '{way_out.port}' has begun its {most} rounds."
        step.note(why=why)
        if self._usable(ways("limit")):
            return ways("limit"), error
        last = f" Its last failure: {error['message']}" if error else ""
        message = f"{why} Raise that wire's max, or wire the limit port.{last}"
        return ways("error"), {"node": node.id, "kind": "loop_limit", "message": message}

    def _usable(self, way_out: WayOut) -> bool:
        return bool(way_out.wires) and self._scheduler.spent_limit(way_out) is None

    def _conclude(self, step: Step, way_out: WayOut, result: Json, error: ErrorInfo | None) -> bool:
        """Make the step's writes and tell of its end. False for a failure that no wire takes."""
        name, state, is_end = step.traits.id, step.branch.state, step.traits.role == "end"
        if error:
            step.changes += (("error", "set", error),)
        elif self._may_hold_error and type(earlier := state.get("error")) is dict and earlier.get("node") == name:
            step.changes += (("error", "absolve", name),)
        for key, op, operand in step.changes:
            state.write(key, op, operand, name)
        if error:
            self._may_hold_error, handled = True, self._usable(way_out)
            step.end("failed", None, way_out.port if handled else None, error)
            return handled
        if step.emit:
            step.end("finished", result, None if is_end else way_out.port)
        if is_end:
            self._outputs.append(((self._after_catch, step.branch.node, step.branch.visit), result))
        if not way_out.wires:
            self._ended(step, None if is_end else f"'{name}' left by '{way_out.port}', which has no wire")
        return True

    def _give_up(self, step: Step, error: ErrorInfo) -> None:
        if not self._caught:
            raise Unhandled(step.step, {"step": step.step} | error, None if self._after_catch else step.branch)
        if step.step == self._caught.step:
            self._caught_branch = step.branch

    def _skip(self, step: Step, guards: list[TurnedAway]) -> list[Branch]:
        ids = self.program.plan.ids
        causes = [f"'{ids[one.node]}' {'failed' if one.failed else f'left by {one.port!r}'}" for one in guards]
        why = f"{' and '.join(dict.fromkeys(causes))}, and '{step.node.id}' needs {step.node.needs}"
        step.note(why=f"Skipped: {why}.", turned_away=list(dict.fromkeys(ids[one.node] for one in guards)))
        step.end("skipped")
        self._ended(step, f"'{step.node.id}' was skipped because {why}")
        return self._scheduler.drop(step.branch)

    def _ended(self, step: Step, stop: str | None) -> None:
        branch = step.branch
        if self.run.supervisor and not (stop and self._outputs):
            self._last = step
        if stop:
            self._stops[stop] = None
        if self.program.conversation_keys:
            self._logs.append(((stop is not None, branch.node, self._after_catch, branch.visit), branch.state.log))

    def _merged_outputs(self) -> dict[str, Json]:
        if not self._outputs:
            stops = "; ".join(sorted(self._stops)[:_STOPS_NAMED])
            raise Failure("dead_end", f"No branch reached an end node: {stops}.")
        # An end's later round replaces its earlier one, and what follows catch replaces what came before it.
        latest: dict[tuple[bool, int], dict[str, Json]] = {}
        for (after_catch, node, _), outputs in sorted(self._outputs, key=lambda reached: reached[0]):
            latest[after_catch, node] = outputs
        merged: dict[str, Json] = {}
        writers: dict[tuple[bool, str], int] = {}
        for (after_catch, node), outputs in latest.items():
            for key, value in outputs.items():
                first = writers.setdefault((after_catch, key), node)
                if first != node and after_catch == self._after_catch and not same(merged[key], value):
                    raise conflict(key, self.program.plan.ids[first], self.program.plan.ids[node])
                merged[key] = value
        return merged
