"""Answers that may be given again to the same request: those of an earlier run, or of a graph test."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from stepwire.engine.calls import Answer
from stepwire.engine.events import item_path, node_path


@dataclass(slots=True)
class PooledAnswer:
    step: str
    request: str
    """Its fingerprint."""
    answer: Answer
    taken: bool = False


class AnswerPool:
    """Each answer is given once. A node that makes one request several times gets the nth answer for the nth."""

    def __init__(self) -> None:
        self._all: list[PooledAnswer] = []
        self._queues: dict[tuple[str, str], deque[PooledAnswer]] = {}

    def add(self, step: str, request: str, answer: Answer) -> None:
        self._all.append(pooled := PooledAnswer(step, request, answer))
        for place in (step, *_places_like(step)):
            self._queues.setdefault((place, request), deque()).append(pooled)

    def take(self, step: str, request: str, own_first: bool = False) -> Answer | None:
        """With `own_first`, a step gets the answer that this very step had, if there is one.

        A rerun from a step needs that: an earlier round may run afresh, and leave its old answer first in the queue.
        """
        for place in (step, *_places_like(step)) if own_first else _places_like(step):
            queue = self._queues.get((place, request))
            while queue:
                if not (pooled := queue.popleft()).taken:
                    pooled.taken = True
                    return pooled.answer._replace(source="reused", usage=None)
        return None

    def untaken(self) -> list[PooledAnswer]:
        return [pooled for pooled in self._all if not pooled.taken]


def _places_like(step: str) -> tuple[str, str]:
    """The same item in any round, and then any item of the node, in case the list has changed."""
    return item_path(step), "*" + node_path(step)
