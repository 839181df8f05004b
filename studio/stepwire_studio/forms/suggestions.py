"""The list that drops from a field: a name on each line, with a few words about it."""

from collections.abc import Iterable
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtGui import QPainter, QStandardItem, QStandardItemModel
from PySide6.QtWidgets import QCompleter, QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from stepwire_studio import theme, widgets

_DETAIL = Qt.ItemDataRole.UserRole
_MOST = 300


class Suggestion(NamedTuple):
    text: str
    detail: str = ""


class _Line(QStyledItemDelegate):
    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        return QSize(100, option.fontMetrics.height() + 10)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        tokens, metrics = theme.tokens(), option.fontMetrics
        chosen = option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver)
        painter.fillRect(option.rect, tokens.selection if chosen else tokens.card)
        area = option.rect.adjusted(8, 0, -8, 0)
        for text, color in ((index.data(), tokens.text), (index.data(_DETAIL), tokens.muted)):
            shown = metrics.elidedText(" ".join(text.split()), Qt.TextElideMode.ElideRight, area.width())
            painter.setPen(color)
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, shown)
            area.setLeft(area.left() + metrics.horizontalAdvance(shown) + 10)


class Suggestions(QCompleter):
    def __init__(self, field: QWidget) -> None:
        super().__init__(field)
        self.list = QListView(uniformItemSizes=True)
        self.list.setMouseTracking(True)
        self.list.setAccessibleName("Suggestions")
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        widgets.set_role(self.list, "popup")
        self._items = QStandardItemModel(self)
        self.setModel(self._items)
        self.setPopup(self.list)
        self.list.setItemDelegate(_Line(self.list))
        self.setWidget(field)
        self.setCompletionMode(QCompleter.CompletionMode.UnfilteredPopupCompletion)
        self.setMaxVisibleItems(10)

    def offer(self, options: Iterable[Suggestion], typed: str, under: QRect, *, choose_first: bool = False) -> None:
        """Show the options that hold what was typed, those that begin with it first."""
        typed = typed.casefold()
        fitting = [option for option in options if typed in option.text.casefold()]
        fitting.sort(key=lambda option: not option.text.casefold().startswith(typed))
        self._items.clear()
        if not fitting or (typed and fitting[0].text.casefold() == typed and (choose_first or len(fitting) == 1)):
            self.list.hide()
            return
        for option in fitting[:_MOST]:
            item = QStandardItem(option.text)
            item.setData(option.detail, _DETAIL)
            item.setToolTip(widgets.tooltip(option.detail))
            self._items.appendRow(item)
        self.complete(under)
        self.list.setCurrentIndex(self.completionModel().index(0, 0) if choose_first else QModelIndex())
