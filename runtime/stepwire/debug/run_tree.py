"""A run as a tree of rows, kept as events arrive.

The trace already nests items, subgraphs and an agent's calls in their steps. The tree adds what the trace leaves flat:
the steps of a loop are gathered into rounds, and the rounds into a row for the loop.

    start
    loop at draft           a group
      round 1               a group, begun by each step of the loop's head
        draft
        each                a step, with its items
          each[0]
      round 2
    done

Terms:
    number   A row's place in `RunTree.rows`, which is the order in which rows were made.
    path     The numbers of the rows from the outermost down to this one. Sorting by path gives the order of reading.
    failure  A step that failed for a reason of its own, and not because a step inside it did.

Rows are only ever added, and an event costs no more than the depth of its row.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass, field
from operator import attrgetter

from stepwire.engine.calls import Answer, Usage
from stepwire.graph.plan import Plan
from stepwire.journal.trace import TracedStep

by_path = attrgetter("path")
_NOTHING_USED = Usage()


@dataclass(slots=True, eq=False)
class Row:
    path: tuple[int, ...]
    step: TracedStep
    """For a group, its first step."""
    children: list[Row] | None = None
    failures: int = 0
    """How many there are in it, itself included."""

    @property
    def number(self) -> int:
        return self.path[-1]


@dataclass(slots=True, eq=False)
class Group(Row):
    """A loop, or one of its rounds."""

    head: str = ""
    round: int = 0
    """Counts from 1. It is 0 for the loop itself."""
    last: TracedStep | None = None
    """The step that ended last."""
    unended: int = 0
    usage: Usage = field(default=_NOTHING_USED)
    sources: frozenset[str] = frozenset()
    """Where the answers to its calls came from: see `Answer.source`."""


class RunTree:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.top: list[Row] = []
        self.failures: list[Row] = []
        """In the order of reading."""
        self._of_step: list[Row] = []
        self._loops: dict[tuple[int, str], Group] = {}
        """By the number of the row around it (-1 at the top), and its head."""
        self._last_message: dict[int, str] = {}
        """By row, the message of the latest failure inside it."""

    def row_of(self, step: TracedStep) -> Row:
        return self._of_step[step.position]

    def parent(self, row: Row) -> Row | None:
        return self.rows[row.path[-2]] if len(row.path) > 1 else None

    def lineage(self, row: Row) -> list[Row]:
        """From the outermost row down to this one."""
        return [self.rows[number] for number in row.path]

    def row_before(self, row: Row) -> Row | None:
        """Among those of the same parent."""
        peers = (parent.children or []) if (parent := self.parent(row)) else self.top
        place = bisect_left(peers, row.path, key=by_path)
        return peers[place - 1] if place else None

    def failure_beside(self, row: Row | None, forward: bool) -> Row | None:
        """The next or previous failure in the order of reading, going round at the end."""
        if not self.failures:
            return None
        path = row.path if row else ()
        if forward:
            return self.failures[bisect_right(self.failures, path, key=by_path) % len(self.failures)]
        return self.failures[bisect_left(self.failures, path, key=by_path) - 1]

    def start(self, step: TracedStep, heads: tuple[str, ...]) -> None:
        """`heads` are those of the loops around the step's node, from `loops_around`."""
        around = self._of_step[step.parent.position] if step.parent else None
        for head in heads:
            around = self._round(around, head, step)
        self._of_step.append(row := Row(self._next_path(around), step))
        self._add(around, row)

    def start_again(self, step: TracedStep) -> None:
        """A step that had ended is tried again, as when a failed run is resumed."""
        row = self.row_of(step)
        for group in self._groups_around(row):
            group.unended += 1
        place = bisect_left(self.failures, row.path, key=by_path)
        if self.failures[place : place + 1] == [row]:
            del self.failures[place]
            for one in self.lineage(row):
                one.failures -= 1

    def end(self, step: TracedStep) -> None:
        row = self._of_step[step.position]
        for group in self._groups_around(row):
            group.unended -= 1
            group.last = step
        if step.error and step.status == "failed":
            self._fail(row, step.error["message"])

    def count(self, step: TracedStep, answer: Answer) -> None:
        for row in self.lineage(self.row_of(step)):
            if isinstance(row, Group):
                if answer.usage:
                    row.usage = row.usage.plus(answer.usage)
                if answer.source not in row.sources:
                    row.sources |= {answer.source}

    def _fail(self, row: Row, message: str) -> None:
        if row.failures and self._last_message[row.number] in message:  # It only passes on a failure inside it.
            return
        insort(self.failures, row, key=by_path)
        for one in self.lineage(row):
            one.failures += 1
            self._last_message[one.number] = message

    def _round(self, around: Row | None, head: str, step: TracedStep) -> Row:
        """The round that the step is in. A head is a join, so one round is over before the next begins."""
        loop = self._loops.get(key := (around.number if around else -1, head))
        if loop is None:
            loop = self._loops[key] = Group(self._next_path(around), step, head=head)
            self._add(around, loop)
        rounds = loop.children
        if rounds and step.node != head:
            return rounds[-1]
        new = Group(self._next_path(loop), step, head=head, round=len(rounds or ()) + 1)
        self._add(loop, new)
        return new

    def _next_path(self, parent: Row | None) -> tuple[int, ...]:
        return (*parent.path, len(self.rows)) if parent else (len(self.rows),)

    def _add(self, parent: Row | None, row: Row) -> None:
        self.rows.append(row)
        if parent is None:
            self.top.append(row)
        elif parent.children is None:
            parent.children = [row]
        else:
            parent.children.append(row)
        if not isinstance(row, Group):
            for group in self._groups_around(row):
                group.unended += 1

    def _groups_around(self, row: Row) -> list[Group]:
        """Those in the step's own graph. Any further out wait for the step that runs this graph."""
        groups = []
        for number in row.path[-2::-1]:
            if not isinstance(around := self.rows[number], Group):
                break
            groups.append(around)
        return groups


def loops_around(plan: Plan, node: int) -> tuple[str, ...]:
    """The heads of the loops that a node is in, outermost first."""
    loops = [loop for loop in plan.loops.values() if loop.members >> node & 1]
    return tuple(plan.ids[loop.head] for loop in sorted(loops, key=lambda loop: -loop.members.bit_count()))
