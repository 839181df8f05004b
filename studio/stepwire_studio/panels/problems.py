"""The list of a graph's problems, and their count in the status bar."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QListView, QStackedWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolButton

from stepwire.errors import Problem
from stepwire_studio import theme, widgets
from stepwire_studio.panels.checker import Checker, address_of
from stepwire_studio.panels.editors.field import severity_icon

Index = QModelIndex | QPersistentModelIndex
_PLACE_WIDTH = 130


def count_text(problems: list[Problem]) -> str:
    errors = sum(problem.severity == "error" for problem in problems)
    counts = (("error", errors), ("warning", len(problems) - errors))
    return ", ".join(f"{count:,} {noun}{'s' * (count > 1)}" for noun, count in counts if count) or "No problems"


class _Problems(QAbstractListModel):
    problems: list[Problem]

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.problems)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        problem = self.problems[index.row()]
        if role == Qt.ItemDataRole.ToolTipRole:
            return widgets.tooltip(str(problem))
        return f"{problem.severity}: {problem}" if role == Qt.ItemDataRole.DisplayRole else None


class _Line(QStyledItemDelegate):
    def __init__(self, model: _Problems) -> None:
        super().__init__(model)
        self._model = model

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, option.fontMetrics.height() + 12)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        problem, tokens = self._model.problems[index.row()], theme.tokens()
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.fillRect(
                option.rect, tokens.selection if option.state & QStyle.StateFlag.State_Selected else tokens.hover
            )
        icon, color = severity_icon(problem.severity)
        theme.draw_glyph(painter, icon, QRectF(12, option.rect.center().y() - 7, 16, 16), theme.named(color))
        strong = QFont(option.font)
        strong.setWeight(QFont.Weight.DemiBold)
        place = option.rect.adjusted(36, 0, 0, 0)
        place.setWidth(_PLACE_WIDTH - 10)
        message = option.rect.adjusted(36 + _PLACE_WIDTH, 0, -8, 0)
        painter.setPen(tokens.text)
        parts = (address_of(problem).rstrip("/") or "Graph", strong, place), (problem.message, option.font, message)
        for text, font, area in parts:
            painter.setFont(font)
            shown = QFontMetrics(font).elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, area.width())
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)


class ProblemList(QStackedWidget):
    chosen = Signal(object)

    def __init__(self, checker: Checker) -> None:
        super().__init__()
        self._checker = checker
        self._model = _Problems(self)
        self._model.problems = []
        self._empty = widgets.EmptyState(
            "check-circle-outline", "No problems", "The graph is checked as you edit. Whatever needs you shows here."
        )
        self.view = QListView(uniformItemSizes=True)
        self.view.setMouseTracking(True)
        self.view.setAccessibleName("Problems")
        self.view.setModel(self._model)
        self.view.setItemDelegate(_Line(self._model))
        for signal in (self.view.clicked, self.view.activated):
            signal.connect(lambda index: self.chosen.emit(self._model.problems[index.row()]))
        self.addWidget(self._empty)
        self.addWidget(self.view)
        self.setFocusProxy(self.view)
        self.counter = QToolButton()
        self.counter.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.counter.setToolTip("Show the problems")
        self.counter.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.counter.hide()
        checker.changed.connect(self._refresh)

    def choose_next(self) -> None:
        index = self._model.index((self.view.currentIndex().row() + 1) % len(self._model.problems))
        self.view.setCurrentIndex(index)
        self.chosen.emit(self._model.problems[index.row()])

    def _refresh(self) -> None:
        problems = self._checker.problems
        if problems is not self._model.problems:
            scrolled = self.view.verticalScrollBar().value()
            self._model.beginResetModel()
            self._model.problems = problems
            self._model.endResetModel()
            self.view.verticalScrollBar().setValue(scrolled)
        self.setCurrentWidget(self.view if problems else self._empty)
        icon = severity_icon(problems[0].severity) if problems else ("check-circle-outline", "success")
        self.counter.setIcon(theme.icon(*icon))
        self.counter.setText(count_text(problems))
        self.counter.setVisible(bool(problems) or self._checker.checked)
