"""What each branch sees, and how branches come together.

The branches of a graph share a base, and each keeps its own writes over it. A branch that is alone writes straight
to the base. No step copies the state, and a long list is copied only for a forked branch that adds to it and reads it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations
from typing import TypeAlias

from stepwire.engine.removals import REMOVALS, Origin, replayed
from stepwire.engine.writes import Later, applied, deferred
from stepwire.errors import Failure
from stepwire.graph.templates import MISSING
from stepwire.values import Json, detached, same

_REPLACING = ("set", "unset")
_MOST_COPIED = 64
"""A fork copies so many of a branch's own keys. More become a new base, which its forks share."""


class Write:
    __slots__ = ("by", "key", "op", "operand", "over", "takes", "view")

    view: Log
    """Of a removal: the writes that its step had seen."""
    takes: set[Origin] | None
    """Of a removal, once a join has replayed it."""

    def __init__(self, key: str, op: str, operand: Json, by: str, over: tuple[Write, ...] = ()) -> None:
        self.key, self.op, self.operand, self.by = key, op, operand, by
        self.over = over
        """The writes to a replace key that this one saw and replaced."""

    @property
    def first(self) -> Write:
        """The write as its step made it."""
        return self

    def moved(self, operand: Json) -> Write:
        return _Moved(self, operand)


class _Moved(Write):
    """A removal as a join replayed it. It is still the same write, which a later join must not replay again."""

    __slots__ = ("_first",)

    def __init__(self, write: Write, operand: Json) -> None:
        super().__init__(write.key, write.op, operand, write.by)
        self._first, self.takes = write, write.takes

    @property
    def first(self) -> Write:
        return self._first

    def __hash__(self) -> int:
        return hash(self.first)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Write) and self.first is other.first


Log: TypeAlias = "tuple[Write, Log, int] | None"
"""A branch's writes, newest first: a write, the log before it, and the length. Forks share what came before."""


def logged(log: Log, write: Write) -> Log:
    if write.op in REMOVALS and type(write) is Write:
        write.view, write.takes = log, None
    return write, log, log[2] + 1 if log else 1


def diverging(logs: Sequence[Log]) -> tuple[list[Write], list[Write]]:
    """The first log's writes since the logs parted, and the writes that it lacks, in order and each once."""
    cursor = logs[0]
    known: set[int] = set()
    own: dict[Write, None] = {}
    lacking: dict[Write, None] = {}
    for link in logs[1:]:
        found = []
        while link is not None:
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


def _standing(own: list[Write], lacking: list[Write]) -> dict[str, list[Write]]:
    """For each replace key that the other branches wrote, the writes that no one has replaced."""
    standing: dict[str, list[Write]] = {write.key: [] for write in lacking if write.op in _REPLACING}
    writes = [write for write in own + lacking if write.key in standing and write.op in _REPLACING]
    replaced = {old for write in writes for old in write.over}
    for write in writes:
        if write not in replaced:
            standing[write.key].append(write)
    return standing


def _conflict(standing: dict[str, list[Write]], states: Sequence[State]) -> Failure | None:
    for key, writes in standing.items():
        if len(writes) < 2 or key == "error" or all(write.by == writes[0].by for write in writes):
            continue
        if all(_agree(writes[0], write) for write in writes):
            continue
        for first, second in combinations(writes, 2):
            if first.by == second.by or _agree(first, second):
                continue
            # A pair that one branch already holds has failed an earlier join, and that failure was handled.
            if not any(first in state.head(key) and second in state.head(key) for state in states):
                return conflict(key, first.by, second.by)
    return None


def _agree(first: Write, second: Write) -> bool:
    return first.op == second.op and same(first.operand, second.operand)


def conflict_among(writes: list[Write]) -> Failure | None:
    return _conflict(_standing([], writes), ())


def conflict(key: str, first: str, second: str) -> Failure:
    cause = f"'{first}' and '{second}' gave different values to '{key}', in parallel."
    return Failure("conflict", f"{cause} Give each a key of its own, or give the key a merge rule.")


class State:
    __slots__ = ("alone", "base", "floor", "heads", "lasting", "log", "old_heads", "own", "private")

    def __init__(self, base: dict[str, Json], lasting: frozenset[str]) -> None:
        self.base = base
        self.lasting = lasting
        """Keys whose writes outlive the run, and so are always logged."""
        self.own: dict[str, Json] = {}
        self.private: set[str] = set()
        """Keys whose list or object no other branch can see."""
        self.heads: dict[str, tuple[Write, ...]] = {}
        """For each replace key, the writes that nothing here has replaced."""
        self.old_heads: dict[str, tuple[Write, ...]] = {}
        """Those from before the base was last made anew."""
        self.log: Log = None
        self.floor: Log = None
        """The log when it was last folded into the base. Only for lasting keys is it whole below that."""
        self.alone = True

    def get(self, key: str) -> Json:
        if key not in self.own:
            return self.base.get(key, MISSING)
        value = self.own[key]
        if type(value) is Later:
            value = self.own[key] = value.value()
            self.private.add(key)
        return value

    def head(self, key: str) -> tuple[Write, ...]:
        return self.heads.get(key) or self.old_heads.get(key, ())

    def values(self) -> dict[str, Json]:
        return {key: detached(value) for key in self.base | self.own if (value := self.get(key)) is not MISSING}

    def write(self, key: str, op: str, operand: Json, node: str) -> None:
        if self.alone:
            self.base[key] = operand if op == "set" else applied(self.base.get(key, MISSING), op, operand)
            if key not in self.lasting:
                return
        else:
            self._overlay(key, op, operand)
        write = Write(key, op, operand, node)
        if op in _REPLACING:
            write.over, self.heads[key] = self.head(key), (write,)
        self.log = logged(self.log, write)

    def _overlay(self, key: str, op: str, operand: Json) -> None:
        value = self.own[key] if key in self.own else self.base.get(key, MISSING)
        self.own[key] = (applied if key in self.private else deferred)(value, op, operand)

    def fork(self) -> State:
        if len(self.own) > _MOST_COPIED:
            self.base, self.own = self.base | {key: self.get(key) for key in self.own}, {}
            self.old_heads, self.heads = self.old_heads | self.heads, {}
        self.alone = False
        self.private.clear()
        twin = State(self.base, self.lasting)
        twin.own, twin.heads, twin.log, twin.alone = dict(self.own), dict(self.heads), self.log, False
        twin.floor, twin.old_heads = self.floor, self.old_heads
        return twin

    def settle(self) -> None:
        """No other branch is left: fold this one's writes into the base."""
        for key, value in self.own.items():
            self.base[key] = value.value(in_place=True) if type(value) is Later else value
        self.own, self.alone = {}, True
        self.private.clear()
        self.heads, self.old_heads = {key: self.head(key) for key in self.lasting}, {}
        if not self.lasting:
            self.log = None
        self.floor = self.log

    def join(self, others: Sequence[State]) -> Failure | None:
        """Replay the others' writes onto this branch. After a conflict the later write stands."""
        everyone = [self, *others]
        own, lacking = diverging([state.log for state in everyone])
        for write in lacking:
            if write.op in REMOVALS:
                write = replayed(write, self.log, None if write.key in self.lasting else self.floor)
            self._overlay(write.key, write.op, write.operand)
            self.log = logged(self.log, write)
        standing = _standing(own, lacking)
        failure = _conflict(standing, everyone)
        self.heads |= {key: tuple(writes) for key, writes in standing.items()}
        return failure
