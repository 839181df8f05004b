"""The log of a branch's writes, which a join replays.

A log is a linked list, newest write first. Forking a branch copies nothing: both sides go on from the same link. So
the writes that two branches share are the very same objects, and a join can tell them from those that are new to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from stepwire.values import Json
from stepwire.values.operations import REMOVALS, Op

Log: TypeAlias = "tuple[Write, Log, int] | None"
"""The newest write, the log before it, and the length."""
Origin: TypeAlias = "tuple[Write | None, int]"
"""Identifies a list item by the write that appended it, and its index within that write.

The write is None for items that were there before the log began. An amount in a sum is identified in the same way.
"""


class Write:
    __slots__ = ("by", "key", "op", "operand", "replaced", "seen", "takes")

    seen: Log
    """Of a removal: the writes that its step had seen."""
    takes: set[Origin] | None
    """Of a removal, once a join has replayed it: the items that it takes away."""

    def __init__(self, key: str, op: Op, operand: Json, by: str) -> None:
        self.key, self.op, self.operand, self.by = key, op, operand, by
        self.replaced: tuple[Write, ...] = ()
        """Of a write to a replace key: the writes to that key that it saw, and took the place of."""

    @property
    def original(self) -> Write:
        """The write as its step made it."""
        return self

    def with_operand(self, operand: Json) -> Write:
        return _Adjusted(self, operand)


class _Adjusted(Write):
    """A removal as a join replayed it. It equals its original, so that a later join does not replay it again."""

    __slots__ = ("_original",)

    def __init__(self, write: Write, operand: Json) -> None:
        super().__init__(write.key, write.op, operand, write.by)
        self._original, self.takes = write, write.takes

    @property
    def original(self) -> Write:
        return self._original

    def __hash__(self) -> int:
        return hash(self.original)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Write) and self.original is other.original


def logged(log: Log, write: Write) -> Log:
    if write.op in REMOVALS and type(write) is Write:
        write.seen, write.takes = log, None
    return write, log, log[2] + 1 if log else 1


def diverging(logs: Sequence[Log]) -> tuple[list[Write], list[Write]]:
    """The first log's writes since the logs parted, and the others' writes that it lacks, in order and each once."""
    cursor = logs[0]
    known: set[int] = set()
    own: dict[Write, None] = {}
    lacking: dict[Write, None] = {}
    for link in logs[1:]:
        found = []
        while link is not None:
            # Walk the first log back only as far as this one, so that the shared past is never visited.
            while cursor is not None and cursor[2] >= link[2]:
                known.add(id(cursor))
                own[cursor[0]] = None
                cursor = cursor[1]
            if id(link) in known:
                break
            known.add(id(link))
            found.append(link[0])
            link = link[1]
        lacking |= dict.fromkeys(write for write in reversed(found) if write not in own)
    return list(reversed(own)), list(lacking)
