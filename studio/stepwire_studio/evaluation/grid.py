"""The grid: a row for each case, and a column for each variant. Only the cells in sight cost anything."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QHeaderView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from stepwire_studio.evaluation import cell_painter, wording
from stepwire_studio.evaluation.column_header import ColumnHeader
from stepwire_studio.evaluation.results import Column, Results

Index = QModelIndex | QPersistentModelIndex

_ROW_HEIGHT, _NARROWEST, _NARROWEST_CASE, _WIDEST_CASE = 62, 214, 230, 460
_MARKS = {Qt.Key.Key_Y: True, Qt.Key.Key_N: False, Qt.Key.Key_Backspace: None, Qt.Key.Key_Delete: None}


class GridModel(QAbstractTableModel):
    """Its first column is the case."""

    def __init__(self, results: Results) -> None:
        super().__init__(results)
        self.results = results
        self.cases: Sequence[int] = ()
        """Those that pass the filter, in order."""
        self.columns: list[Column] = []

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.cases)

    def columnCount(self, parent: Index | None = None) -> int:
        return 1 + len(self.columns)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        """The delegate paints from the results. This is for screen readers."""
        if role != Qt.ItemDataRole.AccessibleTextRole:
            return None
        case = self.cases[index.row()]
        if not index.column():
            return wording.case_text(self.results.cases[case])
        cells = self.columns[index.column() - 1].cells.get(case, ())
        return "; ".join(
            f"{'Passed' if cell.passed else 'Failed'}: {wording.answer_text(cell, None)}" for cell in cells
        )

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        if role == Qt.ItemDataRole.AccessibleTextRole and orientation == Qt.Orientation.Horizontal:
            return self.columns[section - 1].variant if section else "Case"
        return None


class _Painter(QStyledItemDelegate):
    def __init__(self, model: GridModel) -> None:
        super().__init__(model)
        self._model = model

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        model, area = self._model, QRectF(option.rect)
        results, case = model.results, model.cases[index.row()]
        if column := index.column():
            cell_painter.draw_cell(painter, area, results, model.columns[column - 1], case)
        elif results.heading:
            cell_painter.draw_case(painter, area, results.heading, results.cases[case], case + 1)
        cell_painter.draw_frame(painter, area, bool(option.state & QStyle.StateFlag.State_Selected))


class Grid(QTableView):
    chosen = Signal()
    """The cursor is on another cell."""
    open_wanted = Signal()
    mark_wanted = Signal(object)
    """Carries True, False, or None to take the mark away."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.setAccessibleName("Results")
        self.rows, self.cards = GridModel(results), ColumnHeader(results, self)
        self.setHorizontalHeader(self.cards)
        self.setModel(self.rows)
        self.setItemDelegate(_Painter(self.rows))
        self.setShowGrid(False)
        self.setTabKeyNavigation(False)
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.verticalHeader().setDefaultSectionSize(_ROW_HEIGHT)
        self.doubleClicked.connect(self.open_wanted)
        self.cards.height_changed.connect(self.updateGeometries)

    @property
    def place(self) -> tuple[int, Column | None] | None:
        """The case under the cursor and, unless the cursor is on the case itself, its column."""
        if not (index := self.currentIndex()).isValid() or not self.selectionModel().hasSelection():
            return None
        return self.rows.cases[index.row()], self.rows.columns[index.column() - 1] if index.column() else None

    def show_cases(self, cases: Sequence[int]) -> None:
        """The cursor stays on its case, and the view where it is."""
        model, columns = self.rows, self.rows.results.columns
        if cases == model.cases and columns == model.columns:
            self.viewport().update()
            return
        place, scrolled, is_rearranged = self.place, self.verticalScrollBar().value(), columns != model.columns
        self.blockSignals(True)
        model.beginResetModel()
        model.cases, model.columns = cases, columns
        model.endResetModel()
        if is_rearranged:
            self.cards.rebuild()
        self._share_width()
        self.updateGeometries()
        if place and not is_rearranged:
            self.go_to(*place)
        self.verticalScrollBar().setValue(0 if is_rearranged else scrolled)
        self.blockSignals(False)
        if self.place != place:
            self.chosen.emit()

    def go_to(self, case: int, column: Column | None) -> None:
        row = bisect_left(self.rows.cases, case)
        if case in self.rows.cases[row : row + 1]:
            self.setCurrentIndex(self.rows.index(row, self.rows.columns.index(column) + 1 if column else 0))

    def step_down(self) -> None:
        if (below := self.currentIndex().siblingAtRow(self.currentIndex().row() + 1)).isValid():
            self.setCurrentIndex(below)

    def selectionChanged(self, selected: Any, deselected: Any) -> None:
        super().selectionChanged(selected, deselected)
        self.chosen.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key in _MARKS and not event.modifiers() & ~Qt.KeyboardModifier.ShiftModifier:
            self.mark_wanted.emit(_MARKS[key])
        elif key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.open_wanted.emit()
        elif key == Qt.Key.Key_Escape:
            self.clearSelection()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Qt would ask every row for its text."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._share_width()

    def _share_width(self) -> None:
        room, count = self.viewport().width(), len(self.rows.columns)
        case = min(max(room // (count + 1), _NARROWEST_CASE), _WIDEST_CASE)
        self.setColumnWidth(0, case)
        for number in range(count):
            self.setColumnWidth(number + 1, max((room - case) // count, _NARROWEST))
        self.cards.place_cards()
