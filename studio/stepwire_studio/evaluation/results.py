"""The evaluation or batch that a page shows, arranged as the grid needs it, and the worker that holds it.

A *column* is one variant's cells. The *baseline* is the column that the others are compared with: one of the
evaluation's own, or an earlier evaluation's, which then stands first.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from stepwire.evaluation.filters import Trait, traits_of
from stepwire.evaluation.protocol import Figures, Part
from stepwire.evaluation.results import Case, Cell, Heading
from stepwire.evaluation.summary import VariantSummary
from stepwire_studio import inspector
from stepwire_studio.evaluation.process import Latest, Worker
from stepwire_studio.window import MainWindow

_SLICE_SECONDS = 0.004
_REDRAW_MILLISECONDS = 100
_STOP_PATIENCE = 2
_FREED_AT_ONCE = 500


@dataclass(eq=False)
class Column:
    heading: Heading
    variant: str
    is_earlier: bool = False
    cells: dict[int, list[Cell]] = field(default_factory=dict)
    """By case, its repeats in order."""

    def put(self, case: int, cell: Cell) -> None:
        others = [one for one in self.cells.get(case, ()) if one.repeat != cell.repeat]
        self.cells[case] = sorted([*others, cell], key=lambda one: one.repeat)


class Results(QObject):
    arranged = Signal()
    """There are other columns, or another evaluation."""
    filled = Signal()
    """More cases or cells have come."""
    marked = Signal()
    figured = Signal()
    status_changed = Signal()

    def __init__(self, parent: QObject, window: MainWindow) -> None:
        super().__init__(parent)
        self.window, self.worker = window, Worker(self)
        self.heading: Heading | None = None
        self.cases: list[Case] = []
        self.columns: list[Column] = []
        self.baseline: Column | None = None
        self.figures: Figures | None = None
        self.traits: defaultdict[Trait, set[int]] = defaultdict(set)
        """The cases that have each."""
        self.cells_done, self.doing = 0, ""
        self.is_running = self.is_stopping = self.is_closed = False
        self._own: dict[str, Column] = {}
        self._unsorted: set[int] = set()
        """The cases whose traits are out of date."""
        self._has_new_cells = self._lacks_keys = False
        inspector.of(window).environment_changed.connect(self._note_new_keys)
        self._loading, self._figuring = Latest(window.spawn), Latest(window.spawn)
        self._sorting = QTimer(self, singleShot=True, interval=0)
        self._sorting.timeout.connect(self._sort_some)
        self._redrawing = QTimer(self, singleShot=True, interval=_REDRAW_MILLISECONDS)
        self._redrawing.timeout.connect(self._announce)

    @property
    def own_columns(self) -> list[Column]:
        return list(self._own.values())

    @property
    def is_batch(self) -> bool:
        """A batch is shown as an evaluation that is not stored, and so has no id."""
        return self.heading is not None and not self.heading.id

    @property
    def is_busy(self) -> bool:
        return self.is_running or self._loading.is_busy

    @property
    def is_settled(self) -> bool:
        """Whether the grid, its filters and its figures show all that there is."""
        return not (self.is_busy or self._figuring.is_busy or self._unsorted or self._redrawing.isActive())

    def summary_of(self, column: Column) -> VariantSummary | None:
        if not self.figures:
            return None
        return self.figures.earlier if column.is_earlier else self.figures.variants.get(column.variant)

    async def run(self, do: str, **arguments: Any) -> Heading:
        """`do` is the worker's request, which sends the evaluation as it fills."""
        self._loading.cancel()
        self._figuring.cancel()
        if self._lacks_keys:
            self._lacks_keys = False
            self.worker.end()
        self.is_running, self.is_stopping = True, False
        self.status_changed.emit()
        try:
            self.heading = ended = await self.worker.ask(do, Heading, self._take, **arguments)
            return ended
        finally:
            self.is_running, self.doing = False, ""
            if self.heading and self.heading.status == "running":
                self.heading.status = "stopped"
            self._announce()
            self.status_changed.emit()

    async def stop(self) -> None:
        """At first, calls that are under way may end, since they are paid for. Asked again, it stops at once."""
        at_once, self.is_stopping = self.is_stopping, True
        self.status_changed.emit()
        self.window.spawn(self.worker.tell("stop", at_once=at_once))
        if at_once:
            await asyncio.sleep(_STOP_PATIENCE)
            if self.is_running and self.is_stopping:
                self._end_worker()

    def load(self, evaluation: str) -> None:
        self._loading.start(lambda: self.worker.tell("load", self._take, evaluation=evaluation))

    def clear(self) -> None:
        self._begin(None)

    def compare_with(self, column: Column) -> None:
        self.baseline = column
        self.columns = [column] * column.is_earlier + self.own_columns
        self.figures = None
        self._note(range(len(self.cases)))
        self.arranged.emit()

    async def compare_with_earlier(self, heading: Heading, variant: str) -> None:
        """Its cases are paired with these by their keys, wherever their rows stood."""
        shown, column = self.heading and self.heading.id, Column(heading, variant, is_earlier=True)
        places, keys = {case.key: number for number, case in enumerate(self.cases)}, list[str]()

        def take(part: Part) -> None:
            keys.extend(case.key for case in part.cases)
            for cell in part.cells:
                if cell.variant == variant and keys[cell.case] in places:
                    column.put(places[keys[cell.case]], cell)

        await self.worker.tell("load", take, evaluation=heading.id, as_baseline=True)
        if self.heading and self.heading.id == shown:
            self.compare_with(column)

    async def mark(self, cell: Cell, score: str, mark: bool | None) -> None:
        place = cell.case, cell.variant, cell.repeat
        for changed in await self.worker.ask("mark", list[Cell], cell=place, score=score, mark=mark):
            self._own[changed.variant].put(changed.case, changed)
        self._sort(cell.case)
        self._refigure()
        self.marked.emit()

    def close(self) -> None:
        self.blockSignals(True)
        self.is_closed = True
        self._end_worker()
        self.heading = None
        self._sorting.stop()
        self._redrawing.stop()

    def _note_new_keys(self) -> None:
        self._lacks_keys = True

    def _end_worker(self) -> None:
        self._figuring.cancel()
        self._loading.cancel()
        self.worker.end()

    def _begin(self, heading: Heading | None) -> None:
        self._figuring.cancel()
        self.window.spawn(_free_gradually([column.cells for column in self.columns]))
        self.heading, self.cases, self.cells_done, self.figures = heading, [], 0, None
        self._own = {name: Column(heading, name) for name in heading.variants} if heading else {}
        self.columns = self.own_columns
        self.baseline = next(iter(self.columns), None)
        self.traits.clear()
        self._unsorted.clear()
        self.arranged.emit()
        self.status_changed.emit()

    def _take(self, part: Part) -> None:
        if part.heading:
            self._begin(part.heading)
        self.cases += part.cases
        self.cells_done += len(part.cells)
        self.doing = part.doing or ""
        for cell in part.cells:
            self._own[cell.variant].put(cell.case, cell)
        self._note(cell.case for cell in part.cells)

    def _note(self, cases: Iterable[int]) -> None:
        self._unsorted.update(cases)
        self._has_new_cells = True
        for timer in (self._sorting, self._redrawing):
            if not timer.isActive():
                timer.start()

    def _sort_some(self) -> None:
        deadline = time.perf_counter() + _SLICE_SECONDS
        while self._unsorted and time.perf_counter() < deadline:
            self._sort(self._unsorted.pop())
        if self._unsorted:
            self._sorting.start()
        if not self._redrawing.isActive():
            self._redrawing.start()

    def _sort(self, case: int) -> None:
        baseline = self.baseline.cells.get(case, ()) if self.baseline else ()
        found = traits_of([column.cells.get(case, ()) for column in self._own.values()], baseline)
        for trait in Trait:
            (self.traits[trait].add if trait in found else self.traits[trait].discard)(case)

    def _announce(self) -> None:
        self.filled.emit()
        if self._has_new_cells:
            self._refigure()

    def _refigure(self) -> None:
        self._has_new_cells = False
        self._figuring.refresh(self._figure)

    async def _figure(self) -> None:
        if not (self.heading and (baseline := self.baseline) and self.worker.is_started):
            return
        began = time.monotonic()
        figures = await self.worker.ask("figures", Figures, baseline=baseline.variant, is_earlier=baseline.is_earlier)
        if baseline is self.baseline:
            self.figures = figures
            self.figured.emit()
        if self.is_running:  # Summing up takes time from the runs, so it gets only a small share.
            await asyncio.sleep(min(5 * (time.monotonic() - began), 2))


async def _free_gradually(columns: list[dict[int, list[Cell]]]) -> None:
    """Freeing many thousands of cells at once would take several frames."""
    for cells in columns:
        while cells:
            for _ in range(min(len(cells), _FREED_AT_ONCE)):
                cells.popitem()
            await asyncio.sleep(0.001)
