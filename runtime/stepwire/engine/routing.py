"""Decides by which port a step leaves: the one that its node chose, `error` or `limit` (run rules 7 and 8)."""

from __future__ import annotations

from stepwire.engine.scheduler import Scheduler
from stepwire.engine.step import KEPT, Step
from stepwire.errors import ErrorInfo
from stepwire.graph import join_wording
from stepwire.graph.joins import TurnedAway
from stepwire.graph.plan import WayOut
from stepwire.graph.templates import MISSING
from stepwire.values import Json, brief
from stepwire.values.operations import Op


def route(step: Step, result: Json, error: ErrorInfo | None, scheduler: Scheduler) -> tuple[WayOut, ErrorInfo | None]:
    """The way out, with the step's own failure or one that arose in leaving.

    Also leaves in `step.changes` the writes that go with that.
    """
    node, plan, number = step.node, step.scope.program.plan, step.branch.node
    way_out = plan.way_out(number, "error" if error else node.port_for(result))
    if not error and not way_out.wires and node.role != "end" and way_out.port not in node.ports():
        error = {"node": node.id, "kind": "type", "message": f"{brief(result)} is not one of the node's ports."}
        way_out = plan.way_out(number, "error")
    if error:
        _discard_writes(step)
    if way_out.limited and (rounds := scheduler.spent_limit(way_out)) is not None:
        why = f"The wire from its port '{way_out.port}' has begun its {rounds} rounds."
        step.note(why=why)
        way_out = plan.way_out(number, "limit")
        if not is_usable(way_out, scheduler):
            last = f" Its last failure: {error['message']}" if error else ""
            message = f"{why} Raise that wire's max, or wire the limit port.{last}"
            way_out, error = plan.way_out(number, "error"), {"node": node.id, "kind": "loop_limit", "message": message}
    if error:
        step.changes += (("error", Op.SET, error),)
    elif type(earlier := step.branch.state.get("error")) is dict and earlier.get("node") == node.id:
        step.changes += (("error", Op.CLEAR_ERROR, node.id),)
    return way_out, error


def why_skipped(step: Step, turned_away: list[TurnedAway]) -> str:
    ids = step.scope.program.plan.ids
    turns = (join_wording.turn(ids[one.node], one.port, one.failed) for one in turned_away)
    return join_wording.why_skipped(step.node.id, step.node.needs, turns)


def is_usable(way_out: WayOut, scheduler: Scheduler) -> bool:
    return bool(way_out.wires) and scheduler.spent_limit(way_out) is None


def _discard_writes(step: Step) -> None:
    """A failed step writes no result, and an earlier round's result must not pass for it."""
    name = step.node.id
    step.changes = tuple(change for change in step.changes if change[0].startswith(KEPT))
    declared = step.scope.program.keys.get(name)
    if step.lookup(name) is not MISSING and (not declared or declared.is_plain):
        step.changes += ((name, Op.UNSET, None),)
