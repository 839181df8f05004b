"""What the engine knows of a step while it runs. Nothing here acts: `execution` and `graph_run` do.

Steps are of three kinds:

- A node's step is one visit of a branch to a node. It has no `parent`.
- An item is one element of a node's `for_each`.
- A nested step is work that a node does as a step of its own, such as an agent's call of a tool.

Items and nested steps share their node's branch and state. Their writes are handed up to the node's step.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, cast

from stepwire.engine.answer_pool import AnswerPool
from stepwire.engine.budget import Budget
from stepwire.engine.calls import Answer, Call
from stepwire.engine.notes import StepNotes
from stepwire.engine.scheduler import Branch
from stepwire.engine.tasks import Task
from stepwire.graph.context import Work
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.values import Json
from stepwire.values.operations import Change

KEPT = "~"
"""Before a node's id, the state key of what it keeps between rounds. No template can name it."""


@dataclass(slots=True, eq=False)
class Scope:
    """One pass through a graph: the outermost, or one that a step includes."""

    program: Program
    caller: Step | None
    """The step that includes this graph."""
    budget: Budget
    conversation_reads: set[str] = field(default_factory=set)
    """The conversation keys that a step read before its branch had written them."""
    has_acted: bool = False
    """A call in it, or in a graph that it includes, has had a side effect or may have."""

    @property
    def id(self) -> str:
        return self.caller.step if self.caller else ""


class MadeCall(NamedTuple):
    number: int
    call: Call
    answer: Answer


@dataclass(slots=True, eq=False)
class Step:
    step: str
    """Its id. `events` explains the form."""
    node: Node
    scope: Scope
    branch: Branch
    task: Task
    budget: Budget
    fresh: bool
    """It follows from the step at which a rerun starts afresh, and so reuses no answer."""
    replayed: bool
    """It had ended before the run was resumed, and is only worked out again from its recorded answers."""
    reported: bool
    """Its events are told. A replayed step's are in the journal already, unless it goes on to do something new."""
    parent: Step | None = None
    is_item: bool = False
    work: Work | None = None
    """What a nested step does in place of running a node."""
    local_names: dict[str, Json] | None = None
    """What its templates see in front of the state, such as `item` and `index`."""
    changes: tuple[Change, ...] = ()
    """Its writes so far. They reach the state only if it succeeds."""
    notes: StepNotes | None = None
    calls_made: list[MadeCall] | None = None
    """Kept only while a supervisor could have the step tried again."""
    effects_made: AnswerPool | None = None
    """The side effects of its earlier tries, which the next try must not repeat."""

    @property
    def owner(self) -> Step:
        """The step of a node or an item that this one is, or is nested in."""
        return self.parent.owner if self.parent and self.work else self

    def callers(self) -> Iterator[Step]:
        """The subgraph steps around this one, innermost first."""
        step = self
        while caller := step.scope.caller:
            yield (step := caller)

    def lookup(self, name: str) -> Json:
        """The value that a template sees under this name, or MISSING."""
        if self.local_names and name in self.local_names:
            return self.local_names[name]
        return self.branch.state.get(name)

    def read(self, name: str) -> Json:
        """`lookup` on the node's behalf. What the node then writes may depend on it."""
        if name in self.scope.program.conversation_keys:
            self.note_read(name)
        return self.lookup(name)

    def note_read(self, key: str) -> None:
        if not self.branch.state.latest(key):
            self.scope.conversation_reads.add(key)

    def note(self, **facts: Json) -> None:
        """Besides those of `StepNotes`, a plugin's node may note facts of its own."""
        self.notes = cast(StepNotes, {**(self.notes or {}), **facts})
