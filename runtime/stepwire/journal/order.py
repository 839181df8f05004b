"""An order of a run's steps that does not depend on which branch was faster."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from stepwire.journal.trace import Trace, TracedStep

_NUMBER = re.compile(r"(\d+)")


def by_numbers(step: str) -> list[int | str]:
    """A key that sorts item 9 before item 10."""
    return [int(part) if part.isdecimal() else part for part in _NUMBER.split(step)]


def in_causal_order(trace: Trace) -> list[TracedStep]:
    """Every step follows those that led to it, and is followed at once by the steps inside it."""
    depths: dict[str, int] = {}
    for step in trace.steps:
        depths[step.step] = 1 + max((depths.get(source, 0) for source in step.after), default=0)

    def place(step: TracedStep) -> tuple[bool, int, list[int | str]]:
        own = step.step.rpartition("/")[2]
        if not step.in_graph and not own.endswith("]"):  # A node starts its nested steps in an order of its own.
            return False, step.position, []
        return "#c" in own, depths[step.step], by_numbers(own)

    def walk(steps: Sequence[TracedStep]) -> Iterator[TracedStep]:
        for step in sorted(steps, key=place):
            yield step
            if step.children:
                yield from walk(step.children)

    return list(walk([step for step in trace.steps if step.parent is None]))
