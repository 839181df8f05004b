"""Decides which step may run next. No I/O and no clock: it is told how each step left, and says what is ready.

Whatever the order in which it is told, it gives the same steps, with the same visit counts and the same state.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from stepwire.engine.state import State
from stepwire.errors import Failure
from stepwire.graph.plan import Plan, WayOut, mask_of
from stepwire.values import Json

Departure: TypeAlias = tuple[str, int, Json, bool]
"""A step that a branch came from: its id, its node, its result, and whether it failed."""


class TurnedAway(NamedTuple):
    node: int
    port: str
    failed: bool
    absorbed_by: int = 0


class Branch:
    """A branch at the node that it is to run next."""

    __slots__ = ("after", "conflict", "fresh", "node", "skipped_for", "state", "visit")

    def __init__(self, node: int, visit: int, state: State, after: Sequence[Departure], fresh: bool) -> None:
        self.node, self.visit, self.state, self.after = node, visit, state, after
        self.fresh = fresh
        """It follows from the step at which a rerun starts afresh."""
        self.conflict: Failure | None = None
        self.skipped_for: list[TurnedAway] | None = None


class Scheduler:
    def __init__(self, plan: Plan, needs: Sequence[str]) -> None:
        self.plan, self.needs = plan, needs
        self._branches = 0
        self._counts: dict[int, int] = {}
        self._live = 0
        self._held: dict[int, list[tuple[int, Branch]]] = {}
        self._watchers: dict[int, list[int]] = {}
        """By live node, the held joins to look at again when it is no longer live."""
        self._visits: dict[int, int] = {}
        self._rounds: dict[int, int] = {}
        self._turned: dict[TurnedAway, int] = {}
        """The joins for which each still counts."""
        self._turned_joins = 0

    def begin(self, node: int, state: State, fresh: bool) -> Branch:
        self._branches += 1
        state.settle()
        return Branch(node, 1, state, (), fresh)

    def spent_limit(self, way_out: WayOut) -> int | None:
        """The `max` of a wire on this port that has begun all its rounds."""
        for wire, most in way_out.limited:
            if self._rounds.get(wire, 0) >= most:
                return most
        return None

    def leave(self, branch: Branch, way_out: WayOut, departure: Departure) -> list[Branch]:
        plan, node, wires, after = self.plan, branch.node, way_out.wires, (departure,)
        if joins := way_out.turns_away:
            turned = TurnedAway(node, way_out.port, departure[3])
            self._turned[turned] = self._turned.get(turned, 0) | joins
            self._turned_joins |= joins
        if self._branches == 1 and len(wires) == 1:  # With no other branch, nothing waits and nothing need be counted.
            number, _, _, target, _ = wires[0]
            onward = Branch(target, branch.visit, branch.state, after, branch.fresh)
            return [self._run_join(onward, (number,)) if plan.is_join[target] else onward]
        self._count_if_alone(node)
        self._branches += len(wires)
        ready: list[Branch] = []
        reached: list[int] = []
        for wire in wires:
            target = wire.target
            state = branch.state if wire is wires[-1] else branch.state.fork()
            onward = Branch(target, branch.visit, state, after, branch.fresh)
            if not plan.is_join[target]:
                self._enter(target)
                ready.append(onward)
            elif target in self._held:
                self._held[target].append((wire.number, onward))
            else:
                self._enter(target)
                self._held[target] = [(wire.number, onward)]
                reached.append(target)
        return self._move_on(node, reached, ready)

    def drop(self, branch: Branch) -> list[Branch]:
        """End a branch at a skipped join."""
        self._count_if_alone(branch.node)
        return self._move_on(branch.node, [], [])

    def _count_if_alone(self, node: int) -> None:
        if self._branches == 1:
            self._counts, self._live = {node: 1}, 1 << node

    def _enter(self, node: int) -> None:
        if node in self._counts:
            self._counts[node] += 1
        else:
            self._counts[node] = 1
            self._live |= 1 << node

    def _move_on(self, node: int, joins: list[int], ready: list[Branch]) -> list[Branch]:
        self._branches -= 1
        if self._counts[node] > 1:
            self._counts[node] -= 1
        else:
            del self._counts[node]
            self._live ^= 1 << node
            joins += self._watchers.pop(node, ())
        for join in joins:
            if upstream := self.plan.upstream[join] & self._live:
                self._watchers.setdefault(upstream.bit_length() - 1, []).append(join)
            else:
                ready.append(self._release(join))
        if self._branches == 1 and ready and not ready[0].state.alone:
            ready[0].state.settle()
        return ready

    def _release(self, join: int) -> Branch:
        held = self._held.pop(join)
        held.sort(key=lambda arrival: (arrival[0], arrival[1].visit))
        branch = held[0][1]
        if len(held) > 1:
            branch.conflict = branch.state.join([other.state for _, other in held[1:]])
            branch.after = [other.after[0] for _, other in held]
            branch.fresh = any(other.fresh for _, other in held)
            self._branches -= len(held) - 1
        return self._run_join(branch, {wire for wire, _ in held})

    def _run_join(self, branch: Branch, wires: Iterable[int]) -> Branch:
        join = branch.node
        branch.visit = self._visits[join] = self._visits.get(join, 0) + 1
        if self._turned_joins >> join & 1:
            branch.skipped_for = self._guards(join)
        loop = self.plan.loops.get(join)
        if loop and not branch.skipped_for:
            for wire in wires:
                self._rounds[wire] = self._rounds.get(wire, 0) + 1
            for wire in loop.inner_wires:
                self._rounds.pop(wire, None)
            if self._turned_joins & loop.members:
                self._forget(loop.members)
        return branch

    def _guards(self, join: int) -> list[TurnedAway]:
        """The steps for which the join is skipped. If there are none, it absorbs those that turned away."""
        counting = [
            turned for turned, joins in self._turned.items() if joins >> join & 1 and self._counts_for(turned, join)
        ]
        self._forget(1 << join)
        needs = self.needs[join]
        guards = [turned for turned in counting if needs == "all" or (needs == "no_failure" and turned.failed)]
        if not guards:
            left = [(turned, self._turned.pop(turned)) for turned in counting if turned in self._turned]
            for turned, joins in left:
                absorbed = turned._replace(absorbed_by=turned.absorbed_by | 1 << join)
                if joins := joins & mask_of(self.plan.reach([turned.node], ~absorbed.absorbed_by)):
                    self._turned[absorbed] = self._turned.get(absorbed, 0) | joins
        return sorted(guards)

    def _counts_for(self, turned: TurnedAway, join: int) -> bool:
        if not turned.absorbed_by:
            return True
        return join in self.plan.reach([turned.node], self.plan.upstream[join] & ~turned.absorbed_by | 1 << join)

    def _forget(self, joins: int) -> None:
        self._turned = {turned: left for turned, mask in self._turned.items() if (left := mask & ~joins)}
        self._turned_joins &= ~joins
