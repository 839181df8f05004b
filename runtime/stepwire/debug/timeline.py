"""An index of a run's steps, kept as events arrive, from which any moment can be drawn without walking the run.

Terms:
    position  A step's place in `Trace.steps`. The lists on `Timeline` are indexed by it.
    tick      A counter that goes up at every start and end of a step. It orders moments, as times cannot: they may tie.
    moment    Just before or just after one step.
    pass      One time through a subgraph: for one visit of its node, or for one item of a For each.
    clock     The seconds for which the run has worked, leaving out pauses and waits for a person.

Every list of ticks is sorted, so "how many by this moment" is a bisection. A step that is open has `NEVER` as its end.
"""

from __future__ import annotations

import sys
from bisect import bisect_left, bisect_right
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from stepwire.debug.run_tree import RunTree, loops_around
from stepwire.engine import events
from stepwire.engine.calls import Usage
from stepwire.engine.events import node_path
from stepwire.graph.plan import Plan
from stepwire.journal.trace import Trace, TracedStep
from stepwire.journal.warnings import RunWarning, warning_in
from stepwire.values.requests import ASKS_A_PERSON, CallKind

NEVER = sys.maxsize
_LONGEST_LULL = 0.25
"""With no call under way, a longer gap is a pause, a wait for a person, or the time before a resume."""


class Moment(NamedTuple):
    step: TracedStep
    after: bool


class NodePicture(NamedTuple):
    step: TracedStep | None
    """The node's latest step by then. None for a join that has not run yet."""
    status: str
    """That step's status, or `reused`, or `joining` for a join that waits for more branches."""
    visits: int = 0
    seconds: float = 0.0
    cost: float = 0.0
    tokens: int = 0
    waits_for: tuple[str, ...] = ()


class Picture(NamedTuple):
    """One graph of a run at one moment."""

    nodes: dict[str, NodePicture]
    wires: dict[tuple[str, str, str], int]
    """By source, port and target, the times taken."""
    active: set[tuple[str, str, str]]


@dataclass(slots=True)
class _NodeVisits:
    """All steps of one node, with the ticks at which they began and ended."""

    plan: Plan
    number: int
    loops: tuple[str, ...]
    """The heads of the loops that it is in."""
    steps: list[TracedStep] = field(default_factory=list)
    began: list[int] = field(default_factory=list)
    ended: list[int] = field(default_factory=list)
    spent: list[tuple[float, float, int]] = field(default_factory=lambda: [(0.0, 0.0, 0)])
    """Seconds, cost and tokens in all, after each of `ended`."""
    left: dict[str, list[int]] = field(default_factory=dict)
    """By port, the ticks at which a step left by it."""


class Timeline:
    def __init__(self, trace: Trace, is_rerun: bool = False) -> None:
        self.trace, self._is_rerun = trace, is_rerun
        self.tick = 0
        self.began: list[int] = []
        """The tick of each step's start, as `ended` is of its end."""
        self.ended: list[int] = []
        self.clock = 0.0
        self.began_at: list[float] = []
        """The clock at each step's start, as `ended_at` is at its end."""
        self.ended_at: list[float] = []
        self.tree = RunTree()
        self.usage = Usage()
        self.usage_of: dict[int, Usage] = {}
        self._warnings: dict[int, dict[str, RunWarning]] = {}
        """By position, and then by text."""
        self.fresh_calls = self.reused_calls = 0
        self.reused: set[int] = set()
        self.cut_short: list[TracedStep] = []
        """The steps that did not finish."""
        self.edited: dict[str, TracedStep] = {}
        """By id, the steps before which someone changed the state."""
        self.top: list[TracedStep] = []
        """The steps of the outermost graph."""
        self.latest: TracedStep | None = None
        """The last to start or end."""
        self.last_end: TracedStep | None = None
        """The latest step of an end node of the outermost graph."""
        self.open: dict[str, TracedStep] = {}
        self._graphs: dict[str, dict[str, _NodeVisits]] = {}
        self._nodes: list[_NodeVisits | None] = []
        self._time = 0.0
        self._calling: set[str] = set()

    def add(self, event: events.Event) -> None:
        """After the trace has been given the same event."""
        if isinstance(event, events.StepStarted):
            self._advance(event.time)
            self._start(self.trace.by_id[event.step])
        elif isinstance(event, events.StepEnded):
            self._advance(event.time)
            self._calling.discard(event.step)
            self._end(step := self.trace.by_id[event.step])
            self._note_warning(step, event)
        elif isinstance(event, events.CallStarted) and event.kind not in ASKS_A_PERSON:
            self._advance(event.time)
            self._calling.add(event.step)
        elif isinstance(event, events.CallEnded):
            self._advance(event.time)
            self._calling.discard(event.step)
            self._count(self.trace.by_id[event.step], event)
        elif isinstance(event, events.Edited):
            step = self.trace.by_id[event.step].node_step
            self.edited[step.step] = step
        elif isinstance(event, events.RunStarted):
            self._calling.clear()
        elif isinstance(event, events.RunEnded):
            self._advance(event.time)
            self._calling.clear()
            self.cut_short += self.open.values()

    def clock_at(self, time: float) -> float:
        """What the clock will read at that time of day, if no event comes first."""
        return self.clock + max(time - self._time, 0) if self._calling else self.clock

    def _advance(self, time: float) -> None:
        if (gap := time - self._time) > 0 and (self._calling or gap < _LONGEST_LULL):
            self.clock += gap
        self._time = time

    def _count(self, step: TracedStep, event: events.CallEnded) -> None:
        if step.calls[event.number].started.kind in (CallKind.DESCRIBE, CallKind.APPROVAL):
            return
        if event.answer.source == "reused":
            self.reused_calls += 1
        else:
            self.fresh_calls += 1
        self.tree.count(step, event.answer)
        self._note_warning(step, event)
        if usage := event.answer.usage:
            self.usage = self.usage.plus(usage)
            for one in lineage(step):
                self.usage_of[one.position] = self.usage_of.get(one.position, Usage()).plus(usage)

    def _note_warning(self, step: TracedStep, event: events.Event) -> None:
        if warning := warning_in(event):
            for one in lineage(step):
                self._warnings.setdefault(one.position, {})[warning.text] = warning

    def _start(self, step: TracedStep) -> None:
        self.tick += 1
        self.open[step.step] = self.latest = step
        if step.position < len(self.began):  # It is tried again.
            if self.ended[step.position] != NEVER:
                self.tree.start_again(step)
            self.ended[step.position] = self.ended_at[step.position] = NEVER
            return
        if not step.parent:
            self.top.append(step)
        self.began.append(self.tick)
        self.ended.append(NEVER)
        self.began_at.append(self.clock)
        self.ended_at.append(NEVER)
        self._nodes.append(node := self._node(step) if step.in_graph else None)
        self.tree.start(step, node.loops if node else ())
        if node:
            node.steps.append(step)
            node.began.append(self.tick)

    def _node(self, step: TracedStep) -> _NodeVisits:
        nodes = self._graphs.setdefault(node_path(step.parent.step) if step.parent else "", {})
        if (node := nodes.get(name := step.node)) is None:
            plan = self.trace.program_of(step).plan
            node = nodes[name] = _NodeVisits(plan, plan.number[name], loops_around(plan, plan.number[name]))
        return node

    def _end(self, step: TracedStep) -> None:
        self.tick += 1
        self.open.pop(step.step, None)
        self.latest = step
        position, node = step.position, self._nodes[step.position]
        self.ended[position], self.ended_at[position] = self.tick, self.clock
        self.tree.end(step)
        if step.status != "finished":
            self.cut_short.append(step)
        if self._is_rerun and step.reused:
            self.reused.add(position)
        if node and step.port in node.plan.outgoing[node.number]:
            node.left.setdefault(str(step.port), []).append(self.tick)
        if node and not step.parent and step.status == "finished" and step.port is None:
            self.last_end = step
        if node:
            node.ended.append(self.tick)
            node.spent.append(self._spent_with(step, node.spent[-1]))

    def _spent_with(self, step: TracedStep, before: tuple[float, float, int]) -> tuple[float, float, int]:
        seconds, cost, tokens = before
        if usage := self.usage_of.get(step.position):
            cost, tokens = cost + (usage.cost or 0), tokens + usage.tokens
        return seconds + (step.working_seconds or 0), cost, tokens

    def tick_of(self, moment: Moment | None) -> int:
        """No moment stands for the present."""
        if moment is None:
            return self.tick
        return min((self.ended if moment.after else self.began)[moment.step.position], self.tick)

    def status(self, step: TracedStep, tick: int) -> str:
        if tick < self.tick and tick < self.ended[step.position]:
            return "running"
        return "reused" if step.position in self.reused and step.status == "finished" else step.status

    def warnings_of(self, step: TracedStep) -> list[RunWarning]:
        """What it, its calls and the steps inside it have warned of."""
        return list(self._warnings.get(step.position, {}).values())

    def neighbour(self, step: TracedStep, forward: bool) -> TracedStep | None:
        """The next or previous step at the same level, passing over inner ones. At either end, one level up."""
        peers = step.parent.children if step.parent else self.top
        place = bisect_left(peers, step.position, key=lambda peer: peer.position) + (1 if forward else -1)
        if 0 <= place < len(peers):
            return peers[place]
        return self.neighbour(step.parent, True) if forward and step.parent else step.parent

    def steps_of(self, path: str) -> list[TracedStep]:
        """The steps of a node, in the order in which they started."""
        scope, _, name = path.rpartition("/")
        node = self._graphs.get(scope, {}).get(name)
        return node.steps if node else []

    def latest_of(self, path: str, tick: int, focus: TracedStep | None = None) -> TracedStep | None:
        """In a subgraph that ran several times, a step of the same pass as `focus` comes first."""
        scope, _, name = path.rpartition("/")
        steps = [step for step in _pass_with(focus, scope) if step.node == name] or self.steps_of(path)
        count = bisect_right(steps, tick, key=lambda step: self.began[step.position])
        return steps[count - 1] if count else None

    def picture(self, scope: str, moment: Moment | None = None, focus: TracedStep | None = None) -> Picture:
        """`scope` is the path of a subgraph's node, or empty. With a `focus` inside it, only that pass is pictured."""
        tick, picture = self.tick_of(moment), Picture({}, {}, set())
        visited = self._graphs.get(scope, {})
        arrived: dict[str, _NodeVisits] = {}
        for name, node in visited.items():
            if not (visits := bisect_right(node.began, tick)):
                continue
            step, plan = node.steps[visits - 1], node.plan
            status = self.status(step, tick)
            picture.nodes[name] = NodePicture(step, status, visits, *node.spent[bisect_right(node.ended, tick)])
            if status in ("running", "waiting"):
                sources = (self.trace.by_id[source] for source in step.after)
                picture.active.update((source.node, source.port or "", name) for source in sources)
            for port, ticks in node.left.items():
                times = bisect_right(ticks, tick)
                for wire in plan.outgoing[node.number][port] if times else ():
                    target = plan.ids[wire.target]
                    picture.wires[name, port, target] = times
                    began = visited[target].began if target in visited else []
                    if bisect_right(began, ticks[times - 1]) == bisect_right(began, tick):
                        arrived[target] = node  # The target has not started since the wire was last taken.
        if arrived and (tick < self.tick or not self.trace.ended or self.trace.ended.status == "waiting"):
            _add_waiting_joins(picture, next(iter(arrived.values())).plan, set(arrived))
        if steps := _pass_with(focus, scope):
            return self._narrowed(picture, steps, tick)
        return picture

    def _narrowed(self, picture: Picture, steps: list[TracedStep], tick: int) -> Picture:
        """To what these steps had done by the tick."""
        nodes: dict[str, NodePicture] = {}
        left: Counter[tuple[str, str | None]] = Counter()
        for step in steps[: bisect_right(steps, tick, key=lambda step: self.began[step.position])]:
            before = nodes.get(step.node, NodePicture(None, ""))
            spent = before.seconds, before.cost, before.tokens
            if self.ended[step.position] <= tick:
                left[step.node, step.port] += 1
                spent = self._spent_with(step, spent)
            nodes[step.node] = NodePicture(step, self.status(step, tick), before.visits + 1, *spent)
        nodes |= {name: node for name, node in picture.nodes.items() if node.waits_for}
        wires = {wire: left[wire[:2]] for wire in picture.wires if wire[:2] in left}
        return Picture(nodes, wires, picture.active)


def _pass_with(focus: TracedStep | None, scope: str) -> list[TracedStep]:
    """The steps of the pass through a subgraph that `focus` is, or is in. Empty if there is no such pass."""
    for around in lineage(focus) if focus and scope else ():
        if around.children and around.children[-1].in_graph and node_path(around.step) == scope:
            return [step for step in around.children if step.in_graph]
    return []


def _add_waiting_joins(picture: Picture, plan: Plan, arrived: set[str]) -> None:
    """Mark the joins among `arrived` that wait for a node upstream."""
    live = arrived | {name for name, node in picture.nodes.items() if node.status in ("running", "waiting")}
    for name in arrived:
        upstream = plan.upstream.get(plan.number[name], 0)
        if upstream and (awaited := sorted(other for other in live if upstream >> plan.number[other] & 1)):
            before = picture.nodes.get(name, NodePicture(None, ""))
            picture.nodes[name] = before._replace(status="joining", waits_for=tuple(awaited))


def lineage(step: TracedStep) -> list[TracedStep]:
    """The call stack: the step, and those around it from the inside out."""
    steps = [step]
    while parent := steps[-1].parent:
        steps.append(parent)
    return steps
