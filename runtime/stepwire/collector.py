"""Keeps Python's garbage collector from walking many new objects again and again when none of them is garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_A_STRAND = 100
_STRIDE = 32


@contextmanager
def uncollected() -> Iterator[None]:
    """For building a large structure in one go. The block must not wait, nor run a user's code."""
    if was_enabled := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Crowd:
    """The collector waits longer the more strands are alive. With few of them, it is left as the program set it."""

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
