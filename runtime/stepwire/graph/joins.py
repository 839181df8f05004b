"""The join rule: whether a join runs, or is skipped because a step before it sent its branch elsewhere.

The scheduler applies it to a real run, the checks to imagined ones, and the editor asks which joins it could skip.
`plan` says which steps are upstream of a join, and the scheduler says when a join is due.

Terms
-----
turn away   A step upstream of a join turns away from it when no wire of the port it took leads towards the join.
needs       The join's setting for what follows from that. See `skips`.
waive       A join that runs all the same waives the turn. Later joins then ignore it too, unless the step also has a
            way to them that bypasses every join which waived it.

Invariants
----------
- A turn counts for a join once. The join forgets it on running or being skipped, and when a loop around the join
  begins a round.
- A skipped join waives nothing, so the turn goes on to skip the later joins too.

Example
-------
    start ─┬─ order ──────────────┬─ gather ─┬─ refund
           ├─ risk ─(safe)─ note ─┘          │
           └─ stock ─────────────────────────┘

`risk` leaves by `else`, which turns away from `gather` and from `refund`. If `gather` needs `any`, it runs with the
order alone and waives the turn, so `refund` runs too. With a further wire from `note` straight to `refund`, which
bypasses `gather`, the turn would still count there, and `refund` would be skipped.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from stepwire.graph.plan import NodeSet, Plan, WayOut, mask_of

Runs: TypeAlias = int
"""A set of runs, with a bit for each. The checks play thousands of imagined runs at once."""
ONE_RUN: Runs = 1


def skips(needs: str, failed: bool) -> bool:
    """Whether a join is skipped for a step that turned away from it, having failed or not."""
    return needs == "all" or (needs == "no_failure" and failed)


class TurnedAway(NamedTuple):
    node: int
    port: str
    failed: bool


class _OpenTurn(NamedTuple):
    """A turn that still counts for some joins."""

    step: TurnedAway
    joins: NodeSet
    waived_by: NodeSet


class JoinRule:
    """Remembers the steps that turned away, until each join that they concern is decided."""

    def __init__(self, plan: Plan, needs: Sequence[str]) -> None:
        self._plan, self._needs = plan, needs
        self._turns: dict[_OpenTurn, Runs] = defaultdict(int)
        self._concerned: NodeSet = 0
        """Holds every join for which some turn counts."""

    def step_left(self, node: int, way_out: WayOut, failed: bool, runs: Runs = ONE_RUN) -> None:
        if way_out.turns_away:
            self._keep(_OpenTurn(TurnedAway(node, way_out.port, failed), way_out.turns_away, 0), runs)

    def decide(self, join: int, runs: Runs = ONE_RUN) -> dict[TurnedAway, Runs]:
        """The steps for which a join that is due is skipped, each with the runs in which it is. Elsewhere it runs."""
        skipped_for: dict[TurnedAway, Runs] = defaultdict(int)
        skipped: Runs = 0
        if self._concerned >> join & 1:
            turns = self._take(1 << join, runs)
            counting = {turn for turn in turns if self._bypasses_waivers(turn, join)}
            for turn in counting:
                if skips(self._needs[join], turn.step.failed):
                    skipped_for[turn.step] |= turns[turn]
                    skipped |= turns[turn]
            for turn, where in turns.items():
                later = turn._replace(joins=turn.joins & ~(1 << join))
                waived = where & ~skipped if turn in counting else 0
                self._keep(later, where & ~waived)
                if waived and later.joins:
                    self._keep(self._waived(later, join), waived)
        if loop := self._plan.loops.get(join):
            self.forget(loop.members, runs & ~skipped)
        return skipped_for

    def forget(self, joins: NodeSet, runs: Runs) -> None:
        """In these runs, no earlier turn counts for these joins any more."""
        if self._concerned & joins:
            for turn, where in self._take(joins, runs).items():
                self._keep(turn._replace(joins=turn.joins & ~joins), where)

    def _keep(self, turn: _OpenTurn, runs: Runs) -> None:
        if turn.joins and runs:
            self._turns[turn] |= runs
            self._concerned |= turn.joins

    def _take(self, joins: NodeSet, runs: Runs) -> dict[_OpenTurn, Runs]:
        """Remove the turns that count for any of these joins in these runs, and give them."""
        taken = {turn: where & runs for turn, where in self._turns.items() if where & runs and turn.joins & joins}
        for turn in taken:
            self._keep(turn, self._turns.pop(turn) & ~runs)
        if not self._turns:
            self._concerned = 0
        return taken

    def _waived(self, turn: _OpenTurn, join: int) -> _OpenTurn:
        waived_by = turn.waived_by | 1 << join
        still_ahead = mask_of(self._plan.reach([turn.step.node], within=~waived_by))
        return _OpenTurn(turn.step, turn.joins & still_ahead, waived_by)

    def _bypasses_waivers(self, turn: _OpenTurn, join: int) -> bool:
        """The way must lie upstream of the join. One through the head of a loop around it belongs to another round."""
        if not turn.waived_by:
            return True
        open_nodes = self._plan.upstream[join] & ~turn.waived_by
        return join in self._plan.reach([turn.step.node], within=open_nodes | 1 << join)
