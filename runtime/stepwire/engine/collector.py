"""Paces Python's garbage collector by how many strands are alive.

The collector starts after a fixed number of new objects. Thousands of waiting strands set it off again and again,
though none of their objects is garbage, and that took half of their time. With few strands nothing is changed.
"""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_A_STRAND = 100
_STRIDE = 32


class _Crowd:
    def __init__(self) -> None:
        self._strands = 0
        self._usual = self._chosen = 0

    def change(self, by: int) -> None:
        self._strands += by
        if not self._strands % _STRIDE:
            if (threshold := gc.get_threshold()[0]) != self._chosen:
                self._usual = threshold
            self._chosen = self._usual and max(self._usual, (self._strands - _STRIDE) * _OBJECTS_A_STRAND)
            gc.set_threshold(self._chosen)


count_strands = _Crowd().change


@contextmanager
def uncollected() -> Iterator[None]:
    """For making many objects and no garbage, where the collector would take longer than the work."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
