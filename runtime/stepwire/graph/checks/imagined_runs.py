"""The chance and the state of thousands of imagined runs at once.

A set of runs is an integer with a bit for each, so one `&` serves them all. In place of values, the state holds which
*write* a key has in which runs, since most values are unknown until a graph really runs.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from stepwire.graph.checks.syntax import UNKNOWN
from stepwire.graph.joins import Runs
from stepwire.values import Json

RUNS = 4096
ALL: Runs = (1 << RUNS) - 1
_QUARTER: Runs = (1 << RUNS // 4) - 1
_BUCKETS = 64


class Dice:
    """Seeded, so that a graph always gets the same findings."""

    def __init__(self) -> None:
        self._bits = random.Random(0).getrandbits

    def half(self) -> Runs:
        """A random half of the runs.

        With fair tosses no run would pass a long row of conditions. So only the upper half toss fairly. The lowest
        quarter say yes 15 times in 16, and the next quarter once in 16.
        """
        size = RUNS // 2
        one_in_16 = self._bits(size) & self._bits(size) & self._bits(size) & self._bits(size)
        return (self._bits(size) << size) | (one_in_16 ^ _QUARTER)

    def rare(self) -> Runs:
        """The runs in which a step fails. Never the lowest quarter, so that those pass any number of such steps."""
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
    round: int | None = None
    """For a value worked out from others, the `Evaluator.round` in which it was. In any later round it is unknown."""
    formula: object = None
    """The templates that gave the value, where nothing else goes into it."""
    read: tuple[Entry, ...] = ()
    """What the formula's keys held."""

    def may_differ(self, other: Write) -> Runs:
        """The runs in which the two values are not sure to be the same."""
        if self.value is not UNKNOWN and other.value is not UNKNOWN:
            return 0 if self.value == other.value else ALL
        if self.formula is None or self.formula != other.formula:
            return ALL
        alike = ALL
        for ours, theirs in zip(self.read, other.read, strict=True):
            alike &= sum(runs & their_runs for write, runs in ours for their, their_runs in theirs if write is their)
        return ALL & ~alike


Entry: TypeAlias = tuple[tuple[Write, Runs], ...]
"""Which write a key holds in which runs."""
Clash: TypeAlias = Callable[[str, Write, Write, Runs], None]
"""Is told of a key, two writes to it of which neither saw the other, and the runs in which they meet."""

NEVER_SET: Entry = ((Write(is_set=False), ALL),)


class State(NamedTuple):
    """Never changed. It is kept in buckets, so that a write copies little and a join compares little."""

    buckets: tuple[dict[str, Entry], ...] = ({},) * _BUCKETS

    def entry(self, key: str) -> Entry:
        return self.buckets[hash(key) % _BUCKETS].get(key, NEVER_SET)

    def lacks(self, key: str) -> Runs:
        """The runs in which the key has no value."""
        return sum(runs for write, runs in self.entry(key) if not write.is_set)

    def written(self, key: str, write: Write) -> State:
        buckets, place = list(self.buckets), hash(key) % _BUCKETS
        buckets[place] = buckets[place] | {key: ((write, ALL),)}
        return State(tuple(buckets))


def merge_states(branches: Sequence[tuple[State, Runs]], clash: Clash) -> tuple[State, Runs]:
    """The state after branches meet, each in its own runs. Merging by halves keeps a wide join cheap."""
    if len(branches) == 1:
        return branches[0]
    left, left_runs = merge_states(branches[: len(branches) // 2], clash)
    right, right_runs = merge_states(branches[len(branches) // 2 :], clash)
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
    """Which write a key holds after two branches meet: the one branch's where only it arrives, else the later."""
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
