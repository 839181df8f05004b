"""Decides which steps may run next. It has no I/O and no clock: it is told how each step left, and says what is ready.

`graph.plan` defines join, upstream, loop and head. `graph.joins` decides whether a join that is due runs or is skipped.

Terms
-----
branch   One line of control, with its own view of the state. It always stands at one node. Leaving by a port with
         several wires forks it, and a port with none ends it.
held     A branch that has reached a join, and waits there.
live     A node is live while a branch stands at it: queued, running, waiting for a person, or held.
due      A join is due when it holds a branch and no node upstream of it is live. Nothing more can arrive then, so
         its held branches merge into one, which is ready.
visit    The number in a step's id, as in `draft#2`. A join counts its own visits, and any other node takes the
         number of the step before it.

Invariants
----------
- The order in which steps end changes nothing: the same steps become ready, with the same visits and the same state.
  Replay depends on this. It holds because a join merges in the order of its wires, never in the order of arrival.
- Every join that holds a branch and is not due watches exactly one live node upstream of it. It is looked at again
  only when that node stops being live, so a wide join costs no more than its branches.
- While there is only one branch, nothing can wait for it, so its moves are not tracked. That saves about a quarter of
  a plain step's time. `_locate_lone_branch` catches up when it forks or ends.
- Joins never wait for each other in a circle, because upstream stops at the head of a loop.

Example
-------
    start ─┬─ order ────────────┬─ refund
           └─ risk ─(safe)──────┘
                   └(else)─ decline

    Told that              Live afterwards    Ready
    start left             order, risk        order, risk
    order left             refund, risk       nothing: refund holds the branch, and watches risk
    risk left by else      refund, decline    decline; and refund, which is due, to be skipped for risk
    refund was dropped     decline            nothing

Had `risk` left by `safe`, `refund` would have been ready once, with the writes of both branches.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stepwire.engine.state import State
from stepwire.errors import Failure
from stepwire.graph.context import Arrived
from stepwire.graph.joins import JoinRule, TurnedAway
from stepwire.graph.plan import NodeSet, Plan, WayOut


@dataclass(slots=True, eq=False)
class Branch:
    """A branch at the node that it is to run next."""

    node: int
    visit: int
    state: State
    after: Sequence[Arrived]
    """The steps that led here, in the order of their wires."""
    fresh: bool
    """It follows from the step at which a rerun starts afresh."""
    conflict: Failure | None = None
    """Set at a join whose branches wrote different values to one key. The join's step fails with it."""
    skipped_for: list[TurnedAway] | None = None
    """Set at a join that is to be skipped. The caller then calls `drop` in place of `leave`."""


class _Held(NamedTuple):
    wire: int
    branch: Branch


class Scheduler:
    """Serves one graph, from its start or from its catch."""

    def __init__(self, plan: Plan, needs: Sequence[str]) -> None:
        self._plan, self._join_rule = plan, JoinRule(plan, needs)
        self._branch_count = 0
        self._branches_at: dict[int, int] = {}
        """By live node. All that a join holds count as one."""
        self._live: NodeSet = 0
        self._held: dict[int, list[_Held]] = defaultdict(list)
        """By join."""
        self._watchers: dict[int, list[int]] = defaultdict(list)
        """By live node, the joins that watch it."""
        self._visits: dict[int, int] = defaultdict(int)
        """By join."""
        self._rounds: dict[int, int] = defaultdict(int)
        """By wire to a loop's head, the rounds that it has begun."""

    def begin(self, node: int, state: State, fresh: bool) -> Branch:
        """The first branch."""
        self._branch_count += 1
        state.settle()
        return Branch(node, 1, state, (), fresh)

    def spent_limit(self, way_out: WayOut) -> int | None:
        """The `max` of a wire on this port that has begun all its rounds."""
        for wire, most in way_out.limited:
            if self._rounds[wire] >= most:
                return most
        return None

    def leave(self, branch: Branch, way_out: WayOut, ended: Arrived) -> list[Branch]:
        """A branch's step has ended. Send a branch along each wire of its port, and give those that are now ready."""
        self._join_rule.step_left(branch.node, way_out, ended.failed)
        if self._branch_count == 1 and len(way_out.wires) == 1:
            (wire,) = way_out.wires
            onward = Branch(wire.target, branch.visit, branch.state, (ended,), branch.fresh)
            return [self._visit_join(onward, [wire.number]) if self._plan.is_join[wire.target] else onward]
        self._locate_lone_branch(branch)
        self._branch_count += len(way_out.wires)
        ready: list[Branch] = []
        reached_joins: list[int] = []
        for wire in way_out.wires:
            state = branch.state if wire is way_out.wires[-1] else branch.state.fork()
            onward = Branch(wire.target, branch.visit, state, (ended,), branch.fresh)
            if not self._plan.is_join[wire.target]:
                self._enter(wire.target)
                ready.append(onward)
                continue
            if wire.target not in self._held:
                self._enter(wire.target)
                reached_joins.append(wire.target)
            self._held[wire.target].append(_Held(wire.number, onward))
        return self._move_on(branch.node, reached_joins, ready)

    def drop(self, branch: Branch) -> list[Branch]:
        """End a branch at a skipped join, and give those that are now ready."""
        self._locate_lone_branch(branch)
        return self._move_on(branch.node, [], [])

    def _locate_lone_branch(self, branch: Branch) -> None:
        if self._branch_count == 1:
            self._branches_at, self._live = {branch.node: 1}, 1 << branch.node

    def _enter(self, node: int) -> None:
        self._branches_at[node] = self._branches_at.get(node, 0) + 1
        self._live |= 1 << node

    def _move_on(self, node: int, joins: list[int], ready: list[Branch]) -> list[Branch]:
        """Take a branch off the node, and add to `ready` those of `joins` and of the node's watchers that are due."""
        self._branch_count -= 1
        self._branches_at[node] -= 1
        if not self._branches_at[node]:
            self._live ^= 1 << node
            joins += self._watchers.pop(node, ())
        for join in joins:
            if live_upstream := self._plan.upstream[join] & self._live:
                self._watchers[live_upstream.bit_length() - 1].append(join)
            else:
                ready.append(self._release(join))
        if self._branch_count == 1 and ready and not ready[0].state.alone:
            ready[0].state.settle()
        return ready

    def _release(self, join: int) -> Branch:
        """Merge what a join holds into one branch."""
        held = sorted(self._held.pop(join), key=lambda one: (one.wire, one.branch.visit))
        branch, *others = [one.branch for one in held]
        if others:
            branch.conflict = branch.state.join([other.state for other in others])
            branch.after = [one.branch.after[0] for one in held]
            branch.fresh = any(one.branch.fresh for one in held)
            self._branch_count -= len(others)
        return self._visit_join(branch, {one.wire for one in held})

    def _visit_join(self, branch: Branch, arrived_by: Iterable[int]) -> Branch:
        """Number the visit, and decide whether the join runs. A head that runs begins a round of its loop."""
        join = branch.node
        self._visits[join] += 1
        branch.visit = self._visits[join]
        branch.skipped_for = sorted(self._join_rule.decide(join))
        if (loop := self._plan.loops.get(join)) and not branch.skipped_for:
            for wire in arrived_by:
                self._rounds[wire] += 1
            for wire in loop.inner_wires:
                self._rounds[wire] = 0
        return branch
