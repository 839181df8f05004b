"""What each branch sees, and how branches come together (run rules 4 and 5).

Terms:

- The *base* is a dict of values that all branches of a graph share. A branch's *own* values lie over it.
- A branch's *log* lists its writes (see `write_log`). A join replays the other arrivals' logs onto the first's.
- A key's *latest* writes are those that no write in the branch has replaced. There is one, unless a join has brought
  together writes that did not see each other. If those differ and come from two nodes, that is a *conflict*.

Invariants:

- While a graph has several branches, no one changes the base. A branch that is alone writes straight to it and keeps
  no log, except for conversation keys, whose writes are applied to the store when the run finishes.
- No step copies the state. A shared list is copied only for a branch that adds to it and then reads it.

An example, in which `notes` is an append key:

    start ─┬─ a: notes += "x", n = 1 ─┬─ join       notes == ["x", "y"], by the order of the join's edges
           └─ b: notes += "y", n = 2 ─┘             n has two latest writes that differ, so the join fails

Had `b` run after `a`, its write would have replaced `a`'s, and `n` would be 2.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

from stepwire.engine.removals import replayed
from stepwire.engine.write_log import Log, Write, diverging, logged
from stepwire.engine.writes import Later, applied, deferred
from stepwire.errors import Failure
from stepwire.graph.templates import MISSING
from stepwire.values import Json, detached, same
from stepwire.values.operations import REMOVALS, REPLACEMENTS, Op

_MOST_COPIED = 64
"""A fork copies at most this many of a branch's own keys. More become a new base, which its forks share."""


class State:
    __slots__ = (
        "_base",
        "_conversation_keys",
        "_floor",
        "_latest",
        "_older_latest",
        "_own",
        "_private",
        "alone",
        "log",
    )

    def __init__(self, base: dict[str, Json], conversation_keys: frozenset[str]) -> None:
        self.log: Log = None
        self.alone = True
        self._base, self._conversation_keys = base, conversation_keys
        self._own: dict[str, Json] = {}
        self._private: set[str] = set()
        """Own keys whose list or object no other branch can see, and which may so be changed in place."""
        self._latest: dict[str, tuple[Write, ...]] = {}
        self._older_latest: dict[str, tuple[Write, ...]] = {}
        """Those from before the base was last made anew. Forks share this dict."""
        self._floor: Log = None
        """The log when the branch was last alone. Below that, it is whole only for conversation keys."""

    def get(self, key: str) -> Json:
        if key not in self._own:
            return self._base.get(key, MISSING)
        value = self._own[key]
        if type(value) is Later:
            value = self._own[key] = value.value()
            self._private.add(key)
        return value

    def values(self) -> dict[str, Json]:
        return {key: detached(value) for key in self._base | self._own if (value := self.get(key)) is not MISSING}

    def latest(self, key: str) -> tuple[Write, ...]:
        return self._latest.get(key) or self._older_latest.get(key, ())

    def write(self, key: str, op: Op, operand: Json, node: str) -> None:
        if self.alone:
            self._base[key] = applied(self._base.get(key, MISSING), op, operand)
            if key not in self._conversation_keys:
                return
        else:
            self._write_own(key, op, operand)
        write = Write(key, op, operand, node)
        if op in REPLACEMENTS:
            write.replaced, self._latest[key] = self.latest(key), (write,)
        elif op == Op.UPDATE and key in self._conversation_keys and not self.latest(key):
            self._latest[key] = (write,)  # Reading it from now on is not reading before writing.
        self.log = logged(self.log, write)

    def fork(self) -> State:
        if len(self._own) > _MOST_COPIED:
            self._base, self._own = self._base | {key: self.get(key) for key in self._own}, {}
            self._older_latest, self._latest = self._older_latest | self._latest, {}
        self.alone = False
        self._private.clear()
        twin = State(self._base, self._conversation_keys)
        twin.log, twin.alone, twin._floor = self.log, False, self._floor
        twin._own, twin._latest, twin._older_latest = dict(self._own), dict(self._latest), self._older_latest
        return twin

    def join(self, others: Sequence[State]) -> Failure | None:
        """Replay the others' writes onto this branch, and give any conflict. After one, the later write stands."""
        everyone = [self, *others]
        own, lacking = diverging([state.log for state in everyone])
        for write in lacking:
            if write.op in REMOVALS:
                write = replayed(write, self.log, None if write.key in self._conversation_keys else self._floor)
            self._write_own(write.key, write.op, write.operand)
            self.log = logged(self.log, write)
        latest = _latest_writes(own, lacking)
        failure = _first_conflict(latest, everyone)
        self._latest |= {key: tuple(writes) for key, writes in latest.items()}
        return failure

    def settle(self) -> None:
        """No other branch is left: fold this one's own values into the base."""
        for key, value in self._own.items():
            self._base[key] = value.value(in_place=True) if type(value) is Later else value
        self._own, self.alone = {}, True
        self._private.clear()
        self._latest, self._older_latest = {key: self.latest(key) for key in self._conversation_keys}, {}
        if not self._conversation_keys:
            self.log = None
        self._floor = self.log

    def _write_own(self, key: str, op: Op, operand: Json) -> None:
        value = self._own[key] if key in self._own else self._base.get(key, MISSING)
        self._own[key] = (applied if key in self._private else deferred)(value, op, operand)


def conflict(key: str, first: str, second: str) -> Failure:
    cause = f"'{first}' and '{second}' gave different values to '{key}', in parallel."
    return Failure("conflict", f"{cause} Give each a key of its own, or give the key a merge rule.")


def conflict_among(writes: list[Write]) -> Failure | None:
    return _first_conflict(_latest_writes([], writes), ())


def _latest_writes(own: list[Write], lacking: list[Write]) -> dict[str, list[Write]]:
    """For each replace key that the other branches wrote, the writes that no branch has replaced."""
    latest: dict[str, list[Write]] = {write.key: [] for write in lacking if write.op in REPLACEMENTS}
    writes = [write for write in own + lacking if write.key in latest and write.op in REPLACEMENTS]
    replaced = {old for write in writes for old in write.replaced}
    for write in writes:
        if write not in replaced:
            latest[write.key].append(write)
    return latest


def _first_conflict(latest: dict[str, list[Write]], states: Sequence[State]) -> Failure | None:
    for key, writes in latest.items():
        # Settling the usual cases in one pass keeps a wide join from comparing every pair.
        if key == "error" or len({write.by for write in writes}) < 2 or all(_agree(writes[0], one) for one in writes):
            continue
        for first, second in combinations(writes, 2):
            if first.by == second.by or _agree(first, second):
                continue
            # A pair that one branch already holds has failed an earlier join, and that failure was handled.
            if not any(first in state.latest(key) and second in state.latest(key) for state in states):
                return conflict(key, first.by, second.by)
    return None


def _agree(first: Write, second: Write) -> bool:
    return first.op == second.op and same(first.operand, second.operand)
