"""Thousands of imagined runs at once. A set of them is an integer with a bit for each, so one `&` serves them all."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from stepwire.graph.checks.syntax import UNKNOWN
from stepwire.values import Json

Runs: TypeAlias = int

RUNS = 4096
ALL: Runs = (1 << RUNS) - 1
_QUARTER: Runs = (1 << RUNS // 4) - 1
_BUCKETS = 64


class Dice:
    """Seeded, so that a graph always gets the same findings."""

    def __init__(self) -> None:
        self._bits = random.Random(0).getrandbits

    def half(self) -> Runs:
        """A quarter of the runs lean to yes and a quarter to no, so that some pass a long row of guards."""
        lean = self._bits(RUNS // 2) & self._bits(RUNS // 2) & self._bits(RUNS // 2) & self._bits(RUNS // 2)
        return self._bits(RUNS // 2) << RUNS // 2 | lean ^ _QUARTER

    def rare(self) -> Runs:
        """None of the runs that lean to yes: those get past any number of steps that may fail."""
        return self.half() & self._bits(RUNS) & ~_QUARTER

    def deal(self, runs: Runs, count: int) -> list[Runs]:
        """Part the runs into so many shares."""
        if count <= 1 or not runs:
            return [runs] * count
        first = runs & self.half()
        return self.deal(first, count // 2) + self.deal(runs & ~first, count - count // 2)


@dataclass(slots=True, eq=False)
class Write:
    """One value that a key may hold."""

    step: int = -1
    """The number of the imagined step that wrote it."""
    node: str | None = None
    value: Json = UNKNOWN
    is_set: bool = True
    seen: int = -1
    """The steps whose writes that step had seen, a bit for each. Every bit, where the write cannot conflict."""
    epoch: int | None = None
    """For a value worked out from others: it holds only until a loop begins another round."""


Entry: TypeAlias = tuple[tuple[Write, Runs], ...]
"""Which write a key holds in which runs."""
Clash: TypeAlias = Callable[[str, Write, Write, Runs], None]

NEVER_SET: Entry = ((Write(is_set=False), ALL),)


class State(NamedTuple):
    """Never changed. It is kept in buckets, so that a write copies little and a join compares little."""

    buckets: tuple[dict[str, Entry], ...] = ({},) * _BUCKETS

    def entry(self, key: str) -> Entry:
        return self.buckets[hash(key) % _BUCKETS].get(key, NEVER_SET)

    def lacks(self, key: str) -> Runs:
        return sum(runs for write, runs in self.entry(key) if not write.is_set)

    def written(self, key: str, write: Write) -> State:
        buckets, place = list(self.buckets), hash(key) % _BUCKETS
        buckets[place] = buckets[place] | {key: ((write, ALL),)}
        return State(tuple(buckets))


def joined(branches: Sequence[tuple[State, Runs]], clash: Clash) -> tuple[State, Runs]:
    """The state after branches meet, each in its own runs. Merging by halves keeps a wide join cheap."""
    if len(branches) == 1:
        return branches[0]
    left, left_runs = joined(branches[: len(branches) // 2], clash)
    right, right_runs = joined(branches[len(branches) // 2 :], clash)
    buckets = list(left.buckets)
    for place, (ours, theirs) in enumerate(zip(left.buckets, right.buckets, strict=True)):
        if ours is theirs:
            continue
        buckets[place] = merged = ours | theirs
        for key in merged:
            a, b = ours.get(key, NEVER_SET), theirs.get(key, NEVER_SET)
            if a is not b:
                holds: dict[Write, Runs] = {}
                for write, runs in _latest(key, a, left_runs, b, right_runs, clash):
                    if runs:
                        holds[write] = holds.get(write, 0) | runs
                merged[key] = tuple(holds.items())
    return State(tuple(buckets)), left_runs | right_runs


def _latest(key: str, a: Entry, a_runs: Runs, b: Entry, b_runs: Runs, clash: Clash) -> Iterator[tuple[Write, Runs]]:
    both = a_runs & b_runs
    if both != a_runs:
        yield from ((write, runs & (a_runs ^ both)) for write, runs in a)
    if both != b_runs:
        yield from ((write, runs & (b_runs ^ both)) for write, runs in b)
    for ours, our_runs in a if both else ():
        for theirs, their_runs in b:
            if runs := both & our_runs & their_runs:
                earlier, later = (ours, theirs) if ours.step < theirs.step else (theirs, ours)
                if earlier.node not in (None, later.node) and earlier.is_set and not later.seen >> earlier.step & 1:
                    clash(key, earlier, later, runs)
                yield later, runs
