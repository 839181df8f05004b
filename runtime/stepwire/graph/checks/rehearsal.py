"""Plays imagined runs through a graph by the run rules, visiting each node once a round for all of them together.

Whatever goes wrong here goes wrong in a run that could happen, so a finding comes with its path. Where the
rehearsal simplifies, it errs towards silence. A loop is played twice: its first round, and one for all later ones.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from stepwire.graph.checks.logic import Logic
from stepwire.graph.checks.scenarios import ALL, Dice, Runs, State, Write, joined
from stepwire.graph.checks.shapes import Shapes
from stepwire.graph.checks.syntax import UNKNOWN, parsed_sources
from stepwire.graph.node import Calling, Node
from stepwire.graph.plan import Wire, mask_of
from stepwire.graph.program import Program
from stepwire.graph.settings import Source

_DEEPEST_REPEATED_LOOP = 4  # Each level doubles the work.

Turned = dict[tuple[int, bool], Runs]
"""The runs in which a step turned away, by the joins that it turned from and whether it had failed."""


@dataclass(slots=True, eq=False)
class Step:
    number: int
    node: int
    runs: Runs
    came_by: list[tuple[Step, str, Runs]]


class Branch(NamedTuple):
    step: Step
    port: str
    runs: Runs
    state: State
    seen: int


class Rehearsal:
    def __init__(self, program: Program, shapes: Shapes, sources: list[list[Source]]) -> None:
        self.missing: dict[tuple[int, str], tuple[str, Step, Runs]] = {}
        """By node and key: the setting that reads it, and where it has no value."""
        self.conflicts: dict[tuple[str, str], tuple[str, int]] = {}
        """By key and later writer: the other writer, and the join."""
        self.skipped: dict[int, Runs] = defaultdict(int)
        self.left_by: dict[tuple[int, str], Runs] = defaultdict(int)
        self.left_early: list[tuple[Wire, int]] = []
        """Wires that led out of a loop, given by its head, while it went on to another round."""
        self.ended: Runs = 0
        self.ends: dict[int, Runs] = defaultdict(int)
        """The runs that reach each end without a catch."""
        self.alive: Runs = ALL
        """Without the runs that have failed, or that the rehearsal cannot follow."""

        self._program, self._plan = program, program.plan
        self._sources = list(map(parsed_sources, sources))
        templates = [found for sources in self._sources for _, found in sources]
        self._dice = Dice()
        self._logic = Logic(templates, shapes, self._dice)
        writers = Counter(node.result_key() for node in program.nodes)
        merged = {name for name, key in program.graph.state.items() if key.merge != "replace"}
        self._contested = {key for key, count in writers.items() if key and count > 1} - merged
        self._followed = self._contested.union(*(found.names for found in templates))
        self._steps = 0
        self._waiting: dict[int, list[Branch]] = defaultdict(list)
        self._turned: dict[int, list[Turned]] = defaultdict(list)
        self._joins_ahead = 0
        self._rounds: dict[int, int] = {}
        """The open loops by head, each with the rounds that it has begun again."""
        self._may_fail: list[Branch] = []
        self._ends: list[Branch] = []

        self._play_from(program.start, [Branch(Step(-1, -1, ALL, []), "", ALL, self._first_state(), 0)])
        for end in self._ends:
            self.ends[end.step.node] |= end.runs & self.alive
        if program.catch is not None and self._may_fail:
            self._play_catch(program.catch)

    def _play_catch(self, catch: int) -> None:
        """Each run fails at one of the steps that can. These are other runs than before, with a record of their own."""
        record = self.skipped, self.left_by, self.alive, self.ended
        self.skipped, self.left_by, self.alive, self._ends = defaultdict(int), defaultdict(int), ALL, []
        shares = zip(self._may_fail, self._dice.deal(ALL, len(self._may_fail)), strict=True)
        self._play_from(catch, [branch._replace(runs=branch.runs & share) for branch, share in shares])
        self.skipped, self.left_by, self.alive, self.ended = record

    def _first_state(self) -> State:
        state = State()
        for name, key in self._program.graph.state.items():
            if name in self._followed and key.starts_set:
                varies = key.input or key.scope == "conversation"
                state = state.written(name, Write(value=UNKNOWN if varies else key.initial))
            elif name in self._followed and key.scope == "conversation":
                kept = self._dice.half()
                state, _ = joined([(state, ALL ^ kept), (state.written(name, Write()), kept)], lambda *_: None)
        return state

    def _play_from(self, node: int, branches: list[Branch]) -> None:
        self._waiting[node] = branches
        self._joins_ahead = mask_of(self._plan.upstream)
        self._play(0, len(self._plan.order))
        if self._ends:
            self._meet(self._ends[-1].step.node, self._ends, self._program.conversation_keys)

    def _play(self, first: int, end: int) -> None:
        order, loops = self._plan.order, self._plan.loops
        while first < end:
            node = order[first]
            if node in loops:
                size = loops[node].members.bit_count()
                self._play_loop(first, first + size)
            else:
                size = 1
                self._visit(node)
            if not self._rounds and (size > 1 or self._plan.is_join[node]):
                self._joins_ahead &= ~(loops[node].members if node in loops else 1 << node)
            first += size

    def _play_loop(self, first: int, end: int) -> None:
        plan, head = self._plan, self._plan.order[first]
        inside = plan.order[first:end]
        members = plan.loops[head].members
        exits = [
            wire
            for node in inside
            for wires in plan.outgoing[node].values()
            for wire in wires
            if not members >> wire.target & 1
        ]
        # A branch that enters the loop beside its head is upstream of the head, which holds its own arrival for it.
        beside = _runs_of([branch for node in inside[1:] for branch in self._waiting.get(node, ())])
        entering = self._waiting.pop(head, [])
        self._waiting[head] = [branch._replace(runs=branch.runs & ~beside) for branch in entering]
        for node in inside[1:]:  # The first round, too, makes the joins inside forget who turned away.
            self._turned[node] = [_forgetting(turned, members, ~beside) for turned in self._turned[node]]
        self._rounds[head] = 0
        self._visit(head)
        self._play(first + 1, end)
        again = _runs_of(self._waiting[head])
        self.left_early += [
            (wire, head)
            for wire in exits
            if wire.number not in plan.rounds
            and any(one.step.node == wire.source and one.runs & again for one in self._waiting.get(wire.target, ()))
        ]
        self._waiting[head] += [branch._replace(runs=branch.runs & beside) for branch in entering]
        if len(self._rounds) <= _DEEPEST_REPEATED_LOOP:
            self._rounds[head] = 1
            self._logic.epoch += 1
            self._visit(head)
            self._play(first + 1, end)
        self.alive &= ~_runs_of(self._waiting.pop(head, []))
        del self._rounds[head]
        turned = self._turned.pop(head, [])
        for wire in exits if turned else ():
            self._turned[wire.target] += turned

    def _visit(self, number: int) -> None:
        node = self._program.nodes[number]
        branches = [one for one in self._waiting.pop(number, ()) if one.runs & self.alive]
        runs = _runs_of(branches) & self.alive
        runs, turned = self._guard(number, runs)
        if turned:
            for target in self._plan.successors[number]:
                self._turned[target].append(turned)
        if not runs:
            return
        step = Step(self._steps, number, runs, [(one.step, one.port, one.runs) for one in branches])
        self._steps += 1
        seen = 1 << step.number if self._contested else 0
        for branch in branches:
            seen |= branch.seen
        here = Branch(step, "", runs, self._meet(number, branches, None, runs), seen)
        failing = self._failing(number, runs)
        if failing:
            self._fail(here._replace(runs=failing))
        elif _makes_calls(node) and self._program.catch is not None:
            self._may_fail.append(self._failed(here))
        ports = self._choose(here._replace(runs=runs & ~failing))
        if node.role == "end":
            self.ended |= runs
            self._ends.append(here)
        for port, taken in ports.items():
            if taken:
                self._leave(here._replace(port=port, runs=taken, state=self._after(here, port)))

    def _guard(self, number: int, runs: Runs) -> tuple[Runs, Turned]:
        """The runs in which the node is not skipped, and the turned steps that still count further on."""
        arrived = self._turned.pop(number, [])
        is_join, needs = self._plan.is_join[number], self._program.nodes[number].needs
        if len(arrived) == 1 and not is_join:
            return runs, arrived[0]
        turned: Turned = defaultdict(int)
        for one in {id(one): one for one in arrived}.values():
            for (joins, failed), where in one.items():
                if joins := joins & self._joins_ahead:
                    turned[joins, failed] |= where
        against = [key for key in turned if is_join and key[0] >> number & 1]
        for key in against:
            if needs == "all" or (needs == "no_failure" and key[1]):
                self.skipped[number] |= runs & turned[key]
                runs &= ~turned[key]
        for key in against:
            turned[key] &= ~runs
        return runs, _forgetting(turned, self._plan.loops[number].members if self._rounds.get(number) else 0, ALL)

    def _meet(self, join: int, branches: list[Branch], only: frozenset[str] | None, runs: Runs = ALL) -> State:
        def clash(key: str, earlier: Write, later: Write, where: Runs) -> None:
            differ = earlier.value is UNKNOWN or earlier.value != later.value
            if differ and where & runs & self.alive and (only is None or key in only):
                self.conflicts.setdefault((key, later.node or ""), (earlier.node or "", join))

        return joined([(branch.state, branch.runs) for branch in branches], clash)[0]

    def _failing(self, number: int, runs: Runs) -> Runs:
        """Only a wired error port is imagined to be taken; on a plain step that closes a loop, it is for the limit."""
        ports = self._plan.outgoing[number]
        if "error" not in ports:
            return 0
        closes = any(wire.number in self._plan.rounds for port in ports if port != "error" for wire in ports[port])
        return runs & self._dice.rare() if _makes_calls(self._program.nodes[number]) or not closes else 0

    def _choose(self, here: Branch) -> dict[str, Runs]:
        """Read the node's templates, and part the runs among its ports."""
        node, left = self._program.nodes[here.step.node], here.runs
        by_rule = _decides_by_rule(node)
        ports: dict[str, Runs] = defaultdict(int)
        for path, found in self._sources[here.step.node]:
            if node.type == "condition" and (path[0] == "cases") != by_rule:
                continue
            if any(left & here.state.lacks(key) for key in found.names):
                for key, runs in self._logic.missing(found.tree, found, here.state, left):
                    self.missing.setdefault((here.step.node, key), (str(path[0]), here.step, runs))
            if by_rule and found.whole:
                true = self._logic.truth(found.whole, found, here.state, left)
                ports[vars(node)["cases"][path[1]].port] |= true
                left &= ~true
        names = node.ports()
        if by_rule:
            return ports | {names[-1]: left}
        return dict(zip(names, self._dice.deal(left, len(names)), strict=True))

    def _after(self, here: Branch, port: str) -> State:
        node, state = self._program.nodes[here.step.node], here.state

        def holds(key: str) -> Write | None:
            writes = [write for write, runs in here.state.entry(key) if runs & here.runs]
            return writes[0] if len(writes) == 1 else None

        for key in self._followed.intersection(node.writes()):
            write = Write(here.step.number, node.id)
            if key == node.result_key():
                merge = self._program.graph.state[key].merge if key in self._program.graph.state else "replace"
                sources = self._sources[here.step.node]
                value, lasting = self._logic.written(node, sources, port, merge, holds)
                if lasting or not any(self._rounds.values()):
                    write.value, write.epoch = value, None if lasting else self._logic.epoch
                write.seen = here.seen if key in self._contested else -1
            state = state.written(key, write)
        return state

    def _failed(self, branch: Branch) -> Branch:
        name = self._plan.ids[branch.step.node]
        state = branch.state.written("error", Write(branch.step.number, value={"node": name}))
        if name in self._followed and not (name in self._program.graph.state and self._program.keys[name].starts_set):
            state = state.written(name, Write(branch.step.number, name, is_set=False))
        return branch._replace(port="error", state=state)

    def _fail(self, branch: Branch) -> None:
        if "error" in self._plan.outgoing[branch.step.node]:
            self._leave(self._failed(branch), failed=True)
        else:
            self._lose(self._failed(branch))

    def _lose(self, branch: Branch) -> None:
        self._may_fail.append(branch)
        self.alive &= ~branch.runs

    def _leave(self, branch: Branch, *, failed: bool = False) -> None:
        plan, number = self._plan, branch.step.node
        ports = plan.outgoing[number]
        wires = ports.get(branch.port, [])
        if any(self._is_spent(wire) for wire in wires):
            if branch.port != "limit" and "limit" in ports and not any(map(self._is_spent, ports["limit"])):
                self._leave(branch._replace(port="limit"), failed=failed)
            elif failed:
                self._lose(branch)
            else:
                self._fail(branch)
            return
        self.left_by[number, branch.port] |= branch.runs
        for wire in wires:
            self._waiting[wire.target].append(branch)
        if joins := plan.turns_away(number, branch.port) & self._joins_ahead:
            turned = {(joins, failed): branch.runs}
            for target in plan.successors[number]:
                self._turned[target].append(turned)

    def _is_spent(self, wire: Wire) -> bool:
        most = self._plan.rounds.get(wire.number)
        return most is not None and (most == 0 or self._rounds[wire.target] > 0)


def _makes_calls(node: Node) -> bool:
    return isinstance(node, Calling) and not _decides_by_rule(node)


def _decides_by_rule(node: Node) -> bool:
    return node.type == "condition" and vars(node)["by"] == "rule"


def _forgetting(turned: Turned, joins: int, runs: Runs) -> Turned:
    """In these runs, the steps no longer count for these joins."""
    left: Turned = defaultdict(int)
    for (counts_for, failed), where in turned.items():
        for key, share in (((counts_for & ~joins, failed), where & runs), ((counts_for, failed), where & ~runs)):
            if share and key[0]:
                left[key] |= share
    return left


def _runs_of(branches: list[Branch]) -> Runs:
    runs = 0
    for branch in branches:
        runs |= branch.runs
    return runs
