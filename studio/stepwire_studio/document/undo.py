"""Undo. A step holds the document before and after, which share all that did not change, so undoing is exact."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtGui import QUndoCommand

from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.renames import Rename
from stepwire.values import Json


@dataclass(frozen=True)
class Selection:
    nodes: tuple[str, ...] = ()
    edges: tuple[EdgeId, ...] = ()
    annotations: tuple[int, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.nodes or self.edges or self.annotations)


class Moment(NamedTuple):
    data: dict[str, Json]
    scope: tuple[str, ...]
    selection: Selection


Renames = Sequence[Rename]


def taken_back(renames: Renames) -> Renames:
    return [Rename(new, old, of_key) for old, new, of_key in reversed(renames)]


class Step(QUndoCommand):
    """An edit that has been made already by the time it is pushed."""

    def __init__(
        self,
        text: str,
        moments: tuple[Moment, Moment],
        renames: Renames,
        merge_key: Hashable,
        restore: Callable[[Moment, Renames], None],
    ) -> None:
        super().__init__(text)
        self._before, self._after = moments
        self._renames, self._merge_key, self._restore = renames, merge_key, restore
        self._done = True

    def id(self) -> int:
        return -1 if self._merge_key is None else 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if not isinstance(other, Step) or other._merge_key != self._merge_key:
            return False
        self._after = other._after
        return True

    def undo(self) -> None:
        self._done = False
        self._restore(self._before, taken_back(self._renames))

    def redo(self) -> None:
        if not self._done:
            self._done = True
            self._restore(self._after, self._renames)
