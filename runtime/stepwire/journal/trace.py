"""A run's events, live or stored, arranged to answer questions about any step: what it saw, asked, got and wrote.

The journal holds each step's writes, but not the state. So a trace builds the branches' logs of writes again, as the
engine did (see `engine.write_log`), and the state at a step is its graph's first state with that log applied.

Two things keep that quick in a long run. Every so many links, a log has a *snapshot* of the state, from which later
states are worked out. And each snapshot has a *hop*, which leads to the snapshot before it and says how many items each
list gained between them, so that the search for an item's writer can pass over them.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.events import node_of, node_path, parent_of
from stepwire.engine.notes import StepNotes
from stepwire.engine.removals import replayed
from stepwire.engine.write_log import Log, Write, diverging, logged
from stepwire.engine.writes import Later, deferred
from stepwire.errors import ErrorInfo
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.graph.templates import MISSING
from stepwire.values import Json, detached
from stepwire.values.operations import Change, Op
from stepwire.values.requests import ASKS_A_PERSON, CallKind

_SNAPSHOT_EVERY = 128
_WRITTEN_OUT_EVERY = 8192


@dataclass(slots=True)
class TracedCall:
    started: events.CallStarted
    answer: Answer | None = None
    ended: float | None = None


@dataclass(slots=True, eq=False)  # A parent and its children would be compared for ever.
class TracedStep:
    step: str
    position: int
    """Its place in `Trace.steps`, which is the order in which steps started."""
    started: float
    after: tuple[str, ...]
    parent: TracedStep | None
    in_graph: bool
    """A node's step in a graph, rather than an item or a step nested in a node."""
    status: events.StepStatus = "running"
    ended: float | None = None
    result: Json = None
    port: str | None = None
    error: ErrorInfo | None = None
    changes: tuple[Change, ...] = ()
    notes: StepNotes | None = None
    edited: events.Edited | None = None
    calls: dict[int, TracedCall] = field(default_factory=dict)
    children: list[TracedStep] = field(default_factory=list)
    log_before: Log = None
    log_after: Log = None

    @property
    def node(self) -> str:
        return node_of(self.step)

    @property
    def edits(self) -> dict[str, Json] | None:
        """The values that someone put in the state before it."""
        return self.edited and self.edited.values

    @property
    def seconds(self) -> float | None:
        return None if self.ended is None else self.ended - self.started

    @property
    def working_seconds(self) -> float | None:
        """Its time, less what a debugger held it for."""
        return None if self.seconds is None else max(0.0, self.seconds - (self.notes or {}).get("held", 0))

    @property
    def is_item(self) -> bool:
        return self.step.endswith("]")

    @property
    def node_step(self) -> TracedStep:
        """The step that the canvas shows for this one: itself, or the one that it is an item or a call of."""
        step = self
        while not step.in_graph and step.parent:
            step = step.parent
        return step

    def answers(self) -> list[Answer]:
        """The answers to its own calls, and to those of the steps inside it."""
        own = [call.answer for number, call in self.calls.items() if call.answer and number >= 0]
        return own + [answer for child in self.children for answer in child.answers()]

    @property
    def reused(self) -> bool:
        """Whether it took answers from an earlier run and made no fresh call. Listing tools is always fresh."""
        sources = self._sources()
        return "reused" in sources and len(sources) == 1

    def _sources(self) -> set[str]:
        own = {
            call.answer.source if call.answer else ""
            for call in self.calls.values()
            if call.started.kind != CallKind.DESCRIBE
        }
        return own.union(*(child._sources() for child in self.children))

    @property
    def usage(self) -> Usage:
        total = Usage()
        for answer in self.answers():
            total = total.plus(answer.usage) if answer.usage else total
        return total


class Trace:
    def __init__(self, program: Program, recorded: Iterable[events.Event] = ()) -> None:
        self.program = program
        self.steps: list[TracedStep] = []
        self.by_id: dict[str, TracedStep] = {}
        self.started: float | None = None
        self.ended: events.RunEnded | None = None
        self._graphs: dict[str, dict[str, Json]] = {}
        self._caught: dict[str, Log] = {}
        self._snapshots: dict[int, tuple[Log, dict[str, Json]]] = {}
        self._hops: dict[int, tuple[Log, dict[str, float]]] = {}
        self._open: dict[str, TracedStep] = {}
        for event in recorded:
            self.add(event)

    def add(self, event: events.Event) -> None:
        if isinstance(event, events.StepStarted):
            self._start(event)
        elif isinstance(event, events.StepEnded):
            step = self.by_id[event.step]
            _, step.ended, step.status, step.result, step.port, step.changes, step.error, step.notes = event
            self._open.pop(event.step, None)
            step.log_after = self._written(step, step.log_before, event.changes)
        elif isinstance(event, events.CallStarted):
            step = self.by_id[event.step]
            step.calls[event.number] = TracedCall(event)
            step.status = "waiting" if event.kind in ASKS_A_PERSON else "running"
        elif isinstance(event, events.CallEnded):
            step = self.by_id[event.step]
            call, step.status = step.calls[event.number], "running" if step.ended is None else step.status
            call.answer, call.ended = event.answer, event.time
        else:
            self._add_rare(event)

    def _add_rare(self, event: events.Event) -> None:
        match event:
            case events.GraphEntered():
                self._graphs[event.step] = event.state
            case events.Voided():
                self.by_id[event.step].calls.pop(event.number, None)
            case events.Edited():
                step = self.by_id[event.step].node_step
                step.edited = step.edited.then(event) if step.edited else event
                step.log_before = step.log_after = self._written(step, step.log_before, event.writes)
            case events.Caught():
                step = self.by_id[event.step]
                self._caught[parent_of(event.step)] = self._written(
                    step, step.log_after, [("error", Op.SET, event.error)]
                )
            case events.RunStarted():
                self.started, self.ended = self.started or event.time, None
            case events.RunEnded():
                self.ended = event
                for step in self._open.values():
                    step.status = "waiting" if event.status == "waiting" else "stopped"

    def _start(self, event: events.StepStarted) -> None:
        scope = parent_of(event.step)
        step = self.by_id.get(event.step)
        if step is None:
            in_graph = scope in self._graphs and not event.step.endswith("]")
            step = TracedStep(event.step, len(self.steps), event.time, event.after, self.by_id.get(scope), in_graph)
            self.steps.append(step)
            self.by_id[step.step] = step
            if step.parent:
                step.parent.children.append(step)
        else:
            step.status, step.ended, step.error, step.changes, step.port = "running", None, None, (), None
        self._open[step.step] = step
        logs = [self.by_id[source].log_after for source in event.after]
        log = logs[0] if logs else None
        if not logs and step.in_graph and "#c" in step.step[len(scope) :]:  # `catch` goes on from the failed branch.
            log = self._caught.get(scope)
        if len(logs) > 1:
            log = self._extended(step, log, diverging(logs)[1], joining=True)
        step.log_before = step.log_after = self._written(step, log, step.edited.writes) if step.edited else log

    def _written(self, step: TracedStep, log: Log, changes: Iterable[Change]) -> Log:
        return self._extended(step, log, [Write(*change, step.step) for change in changes])

    def _extended(self, step: TracedStep, log: Log, writes: list[Write], joining: bool = False) -> Log:
        for write in writes:
            log = logged(log, replayed(write, log) if joining else write)
            length = log[2] if log else 0
            if length % _SNAPSHOT_EVERY == 0:
                values = self._folded(step, log)
                # Now and then a long list is written out, so that reading it replays only the writes since. The gaps
                # grow with the log, which keeps the copies in proportion to it.
                if length % max(_WRITTEN_OUT_EVERY, 2 ** length.bit_length() // 16) == 0:
                    values = {key: _resolved(value) for key, value in values.items()}
                self._hops[id(log)] = self._hop(log)
                self._snapshots[id(log)] = log, values
        return log

    def _hop(self, log: Log) -> tuple[Log, dict[str, float]]:
        gained: dict[str, float] = {}
        while log and id(log) not in self._snapshots:
            write, log, _ = log
            gained[write.key] = gained.get(write.key, 0) + _items_of(write)
        return log, gained

    def _folded(self, step: TracedStep, log: Log, only: str | None = None) -> dict[str, Json]:
        """The state after a log, or `only` one key of it. Its values may be MISSING, or a `Later`."""
        writes = []
        while log and id(log) not in self._snapshots:
            if only is None or log[0].key == only:
                writes.append(log[0])
            log = log[1]
        base = self._snapshots[id(log)][1] if log else self._graphs[parent_of(step.step)]
        values = dict(base) if only is None else {only: base.get(only, MISSING)}
        for write in reversed(writes):
            values[write.key] = deferred(values.get(write.key, MISSING), write.op, write.operand)
        return values

    def _view(self, step: TracedStep, after: bool) -> tuple[TracedStep, Log]:
        holder = step.node_step
        return holder, holder.log_after if after and holder is step else holder.log_before

    def state(self, step: TracedStep, *, after: bool = False) -> dict[str, Json]:
        """What the step's branch saw before it, or after it."""
        values = self._folded(*self._view(step, after))
        return {key: _resolved(value) for key, value in values.items() if value is not MISSING and key.isidentifier()}

    def value(self, step: TracedStep, key: str, *, after: bool = False) -> Json:
        """One key of `state`, or MISSING."""
        return _resolved(self._folded(*self._view(step, after), key)[key])

    def writes_to(self, step: TracedStep, key: str, *, after: bool = True) -> Iterator[Write]:
        """The writes to a key that this step's branch has seen, newest first."""
        log = self._view(step, after)[1]
        while log:
            write, log, _ = log
            if write.key == key:
                yield write

    def write_of_item(self, step: TracedStep, key: str, newer: float, *, after: bool) -> Write | None:
        """The write that added one item of a list. `newer` is the number of items that come after that item."""
        log = self._view(step, after)[1]
        while log:
            if (hop := self._hops.get(id(log))) and (gained := hop[1].get(key, 0)) <= newer:
                log, newer = hop[0], newer - gained
                continue
            write, log, _ = log
            if write.key == key and (newer := newer - _items_of(write)) < 0:
                return write
        return None

    def program_of(self, step: TracedStep) -> Program:
        """The graph in which the step ran."""
        return self.program.around(node_path(step.step))

    def node_of(self, step: TracedStep) -> Node:
        """The node whose step this is, or is inside."""
        return self.program_of(step).node(step.node_step.node)

    def reads(self, step: TracedStep) -> list[str]:
        """The state keys that its node names."""
        return sorted(self.node_of(step).reads() - {"item", "index", "secrets"})

    def wires_taken(self, step: TracedStep) -> list[int]:
        """The wires that the step left by, as indexes into its graph's edges."""
        if not step.in_graph or step.port is None:
            return []
        plan = self.program_of(step).plan
        return [wire.number for wire in plan.outgoing[plan.number[step.node]].get(step.port, ())]


def _items_of(write: Write) -> float:
    """How many of a list's last items come from this write. One that does not just add counts as writing them all."""
    if write.op == Op.APPEND:
        return 1
    return len(write.operand) if write.op == Op.EXTEND else math.inf


def _resolved(value: Json) -> Json:
    return detached(value.value()) if type(value) is Later else value
