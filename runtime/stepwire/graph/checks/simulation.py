"""Plays thousands of imagined runs through a graph, by the run rules, and notes what goes wrong in them.

The engine takes one run from step to step. This takes all runs together from node to node, in the plan's order, so
each node is visited once a round. Every branch carries the set of runs in which it exists, and a node with several
ports parts that set among them. By the time a join is visited, all that is upstream of it has been.

Whatever goes wrong here goes wrong in a run that could happen, so a finding comes with its path. Where the simulation
simplifies, it errs towards silence. A loop is played twice: its first round, and one that stands for all later ones.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from stepwire.graph.checks.evaluation import Evaluator
from stepwire.graph.checks.imagined_runs import ALL, Dice, State, Write, merge_states
from stepwire.graph.checks.shapes import Shapes
from stepwire.graph.checks.syntax import UNKNOWN, Sources, parsed_sources
from stepwire.graph.joins import JoinRule, Runs, TurnedAway
from stepwire.graph.node import Node
from stepwire.graph.plan import Wire
from stepwire.graph.program import Program
from stepwire.graph.settings import Source

_DEEPEST_REPEATED_LOOP = 4  # Each level doubles the work.


@dataclass(slots=True, eq=False)
class Step:
    number: int
    node: int
    runs: Runs
    came_by: list[tuple[Step, str, Runs]]
    """The steps before it, each with its port and the runs that came that way."""


class Branch(NamedTuple):
    step: Step
    port: str
    runs: Runs
    state: State
    seen: int
    """The steps whose writes it has seen, with a bit for each."""


class Simulation:
    def __init__(self, program: Program, shapes: Shapes, sources: list[list[Source]]) -> None:
        self.missing: dict[tuple[int, str], tuple[str, Step, Runs]] = {}
        """By node and key: the setting that reads it, and where it has no value."""
        self.conflicts: dict[tuple[str, str], tuple[str, int]] = {}
        """By key and later writer: the other writer, and the join."""
        self.skipped: dict[int, Runs] = defaultdict(int)
        """By join."""
        self.skipped_for: dict[int, dict[TurnedAway, Runs]] = defaultdict(dict)
        """By join: the steps for which it was skipped."""
        self.visited: set[int] = set()
        """The nodes that ran in any run."""
        self.left_by: dict[tuple[int, str], Runs] = defaultdict(int)
        """By node and port."""
        self.left_early: list[tuple[Wire, int]] = []
        """Wires that led out of a loop, given by its head, while it went on to another round."""
        self.ended: Runs = 0
        self.ends: dict[int, Runs] = defaultdict(int)
        """The runs that reach each end without a catch."""
        self.alive: Runs = ALL
        """Without the runs that have failed, or that the simulation cannot follow."""

        self._program, self._plan = program, program.plan
        self._sources = list(map(parsed_sources, sources))
        templates = [found for sources in self._sources for _, found in sources]
        self._dice = Dice()
        self._evaluator = Evaluator(templates, shapes, self._dice)
        writers = Counter(node.result_key() for node in program.nodes)
        merged = {name for name, key in program.graph.state.items() if key.merge != "replace"}
        self._contested = {key for key, count in writers.items() if key and count > 1} - merged
        """The keys that can conflict."""
        self._followed = self._contested.union(*(found.names for found in templates))
        """The keys that matter to any finding. Writes to others are not played."""
        self._steps = 0
        self._waiting: dict[int, list[Branch]] = defaultdict(list)
        """By node, the branches that have reached it."""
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
        record = self.skipped, self.skipped_for, self.left_by, self.alive, self.ended
        self.skipped, self.left_by, self.alive, self._ends = defaultdict(int), defaultdict(int), ALL, []
        self.skipped_for = defaultdict(dict)
        shares = zip(self._may_fail, self._dice.deal(ALL, len(self._may_fail)), strict=True)
        self._play_from(catch, [branch._replace(runs=branch.runs & share) for branch, share in shares])
        self.skipped, self.skipped_for, self.left_by, self.alive, self.ended = record

    def _first_state(self) -> State:
        state = State()
        for name, key in self._program.graph.state.items():
            if name in self._followed and key.starts_set:
                varies = key.input or key.scope == "conversation"
                state = state.written(name, Write(value=UNKNOWN if varies else key.initial))
            elif name in self._followed and key.scope == "conversation":
                kept = self._dice.half()
                state, _ = merge_states([(state, ALL ^ kept), (state.written(name, Write()), kept)], lambda *_: None)
        return state

    def _play_from(self, node: int, branches: list[Branch]) -> None:
        self._waiting[node] = branches
        self._join_rule = JoinRule(self._plan, self._program.needs)
        self._play(0, len(self._plan.order))
        if self._ends:
            self._meet(self._ends[-1].step.node, self._ends, self._program.conversation_keys)

    def _play(self, first: int, end: int) -> None:
        """Visit the nodes between these places in the plan's order."""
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
                # No run comes back here. Forgetting in all runs alike keeps the rule's records few.
                self._join_rule.forget(loops[node].members if node in loops else 1 << node, ALL)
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
            self._evaluator.round += 1
            self._visit(head)
            self._play(first + 1, end)
        self.alive &= ~_runs_of(self._waiting.pop(head, []))
        del self._rounds[head]

    def _visit(self, number: int) -> None:
        node = self._program.nodes[number]
        branches = [one for one in self._waiting.pop(number, ()) if one.runs & self.alive]
        runs = _runs_of(branches) & self.alive
        if runs and self._plan.is_join[number]:
            for turn, skipped in self._join_rule.decide(number, runs).items():
                self.skipped_for[number][turn] = self.skipped_for[number].get(turn, 0) | skipped
                self.skipped[number] |= skipped
                runs &= ~skipped
        if not runs:
            return
        step = Step(self._steps, number, runs, [(one.step, one.port, one.runs) for one in branches])
        self._steps += 1
        self.visited.add(number)
        seen = 1 << step.number if self._contested else 0
        for branch in branches:
            seen |= branch.seen
        here = Branch(step, "", runs, self._meet(number, branches, None, runs), seen)
        failing = self._failing(number, runs)
        if failing:
            self._fail(here._replace(runs=failing))
        elif node.makes_calls() and self._program.catch is not None:
            self._may_fail.append(self._failed(here))
        ports = self._choose(here._replace(runs=runs & ~failing))
        if node.role == "end":
            self.ended |= runs
            self._ends.append(here)
        for port, taken in ports.items():
            if taken:
                self._leave(here._replace(port=port, runs=taken, state=self._after(here, port)))

    def _meet(self, join: int, branches: list[Branch], only: frozenset[str] | None, runs: Runs = ALL) -> State:
        """Merge the branches' states, and note the conflicts, in `only` those keys if they are given."""

        def clash(key: str, earlier: Write, later: Write, where: Runs) -> None:
            if where & runs & self.alive & earlier.may_differ(later) and (only is None or key in only):
                self.conflicts.setdefault((key, later.node or ""), (earlier.node or "", join))

        return merge_states([(branch.state, branch.runs) for branch in branches], clash)[0]

    def _failing(self, number: int, runs: Runs) -> Runs:
        """Only a wired error port is imagined to be taken; on a plain step that closes a loop, it is for the limit."""
        ports = self._plan.outgoing[number]
        if "error" not in ports:
            return 0
        closes = any(wire.number in self._plan.rounds for port in ports if port != "error" for wire in ports[port])
        return runs & self._dice.rare() if self._program.nodes[number].makes_calls() or not closes else 0

    def _choose(self, here: Branch) -> dict[str, Runs]:
        """Read the node's templates, and part the runs among its ports."""
        node, left = self._program.nodes[here.step.node], here.runs
        rules = node.port_rules()
        port_of = {rule.path: rule.port for rule in rules or ()}
        ports: dict[str, Runs] = defaultdict(int)
        for path, found in self._sources[here.step.node]:
            if not node.uses_setting(str(path[0])):
                continue
            if any(left & here.state.lacks(key) for key in found.names):
                for key, runs in self._evaluator.missing_reads(found.tree, found, here.state, left):
                    self.missing.setdefault((here.step.node, key), (str(path[0]), here.step, runs))
            if path in port_of and found.whole:
                true = self._evaluator.truth(found.whole, found, here.state, left)
                ports[port_of[path]] |= true
                left &= ~true
        names = node.ports()
        if rules is not None:
            return ports | {names[-1]: left}
        return dict(zip(names, self._dice.deal(left, len(names)), strict=True))

    def _after(self, here: Branch, port: str) -> State:
        """The state with the step's writes."""
        node, state = self._program.nodes[here.step.node], here.state

        def holds(key: str) -> Write | None:
            writes = [write for write, runs in here.state.entry(key) if runs & here.runs]
            return writes[0] if len(writes) == 1 else None

        for key in self._followed.intersection(node.writes()):
            if key == node.result_key() and port in node.traits.handoff_ports:
                continue
            write = Write(here.step.number, node.id)
            if key == node.result_key():
                merge = self._program.graph.state[key].merge if key in self._program.graph.state else "replace"
                sources = self._sources[here.step.node]
                value, every_round = self._evaluator.written(node, sources, port, merge, holds)
                if every_round or not any(self._rounds.values()):
                    write.value, write.round = value, None if every_round else self._evaluator.round
                if key in self._contested:
                    names = sorted({name for _, found in sources for name in found.names})
                    write.seen, write.formula = here.seen, _formula(node, sources)
                    write.read = tuple(map(here.state.entry, names))
            state = state.written(key, write)
        return state

    def _failed(self, branch: Branch) -> Branch:
        """The branch as a failure leaves it: with `error` written, and the node's own key unset."""
        name = self._plan.ids[branch.step.node]
        state = branch.state.written("error", Write(branch.step.number, value={"node": name}))
        if name in self._followed and not (name in self._program.graph.state and self._program.keys[name].starts_set):
            state = state.written(name, Write(branch.step.number, name, is_set=False))
        return branch._replace(port="error", state=state)

    def _fail(self, branch: Branch) -> None:
        if "error" in self._plan.outgoing[branch.step.node]:
            self._leave(self._failed(branch), failed=True)
        else:
            self._fail_run(self._failed(branch))

    def _fail_run(self, branch: Branch) -> None:
        """No wire takes the failure, so these runs go on only from the catch."""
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
                self._fail_run(branch)
            else:
                self._fail(branch)
            return
        self.left_by[number, branch.port] |= branch.runs
        for wire in wires:
            self._waiting[wire.target].append(branch)
        self._join_rule.step_left(number, plan.way_out(number, branch.port), failed, branch.runs)

    def _is_spent(self, wire: Wire) -> bool:
        """The second round that is played is taken to be the last that any wire allows."""
        most = self._plan.rounds.get(wire.number)
        return most is not None and (most == 0 or self._rounds[wire.target] > 0)


def _formula(node: Node, sources: Sources) -> object:
    """Equal for two nodes that make the same result of the same state. None if a node's result may vary."""
    if not node.result_setting or node.makes_calls():
        return None
    trees = {path: found.tree for path, found in sources}
    is_one_template = (node.result_setting,) in trees  # Then its tree says all, and spaces in the tags do not count.
    return trees, None if is_one_template else getattr(node, node.result_setting), node.traits.for_each


def _runs_of(branches: list[Branch]) -> Runs:
    runs = 0
    for branch in branches:
        runs |= branch.runs
    return runs
