"""The list of a graph's problems, and their count in the status bar."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QListView, QStackedWidget, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolButton

from stepwire.errors import Problem, counted
from stepwire_studio import theme, widgets
from stepwire_studio.forms.field import severity_icon
from stepwire_studio.inspector.checker import Checker, address_of

Index = QModelIndex | QPersistentModelIndex
_State = QStyle.StateFlag
_MESSAGE_LEFT = 140
_MARGIN = 6
_MOST_WRAPPED = 60


def count_text(problems: list[Problem]) -> str:
    errors = sum(problem.severity == "error" for problem in problems)
    counts = (("error", errors), ("warning", len(problems) - errors))
    return ", ".join(counted(count, noun) for noun, count in counts if count) or "No problems"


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
    """A message wraps, unless the list is so long that measuring each would be felt."""

    def __init__(self, model: _Problems, view: QListView) -> None:
        super().__init__(view)
        self._model, self._view = model, view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        room = QRect(0, 0, self._view.viewport().width() - _MESSAGE_LEFT - _MARGIN, 0)
        message = "A line" if self._view.uniformItemSizes() else self._model.problems[index.row()].message
        return QSize(
            100, option.fontMetrics.boundingRect(room, Qt.TextFlag.TextWordWrap, message).height() + 2 * _MARGIN
        )

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        problem, tokens = self._model.problems[index.row()], theme.tokens()
        for state, shade in ((_State.State_MouseOver, tokens.hover), (_State.State_Selected, tokens.selection)):
            if option.state & state:
                painter.fillRect(option.rect, shade)
        icon, color = severity_icon(problem.severity)
        theme.draw_glyph(painter, icon, QRectF(12, option.rect.top() + _MARGIN, 16, 16), theme.named(color))
        strong = QFont(option.font)
        strong.setWeight(QFont.Weight.DemiBold)
        place = address_of(problem).rstrip("/") or "Graph"
        place = QFontMetrics(strong).elidedText(place, Qt.TextElideMode.ElideMiddle, _MESSAGE_LEFT - 44)
        painter.setPen(tokens.text)
        painter.setFont(strong)
        painter.drawText(option.rect.adjusted(36, _MARGIN, 0, 0), Qt.TextFlag.TextSingleLine, place)
        area, message = option.rect.adjusted(_MESSAGE_LEFT, _MARGIN, -_MARGIN, 0), problem.message
        if self._view.uniformItemSizes():
            message = option.fontMetrics.elidedText(message, Qt.TextElideMode.ElideRight, area.width())
        painter.setFont(option.font)
        painter.drawText(area, Qt.TextFlag.TextWordWrap, message)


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
        self.view = QListView(resizeMode=QListView.ResizeMode.Adjust)
        self.view.setWordWrap(True)
        self.view.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.view.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.view.setMouseTracking(True)
        self.view.setAccessibleName("Problems")
        self.view.setModel(self._model)
        self.view.setItemDelegate(_Line(self._model, self.view))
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
            self.view.setUniformItemSizes(len(problems) > _MOST_WRAPPED)
            self._model.endResetModel()
            self.view.verticalScrollBar().setValue(scrolled)
        self.setCurrentWidget(self.view if problems else self._empty)
        icon = severity_icon(problems[0].severity) if problems else ("check-circle-outline", "success")
        self.counter.setIcon(theme.icon(*icon))
        self.counter.setText(count_text(problems))
        self.counter.setVisible(bool(problems) or self._checker.checked)
