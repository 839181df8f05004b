"""List rows with an icon, a title and a detail, as the node palette and the pickers show them."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QRectF, QSize, Qt
from PySide6.QtGui import QFont, QPainter
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from stepwire_studio import theme, widgets


class Entry(NamedTuple):
    title: str
    run: Callable[[], object] | None
    """None makes the row a heading."""
    detail: str = ""
    icon: str | None = None
    hue: str | None = None
    """With one, the icon stands on a tile."""
    hint: str = ""
    keywords: str = ""


class Rows(QListWidget):
    def __init__(self, two_lines: bool = False) -> None:
        super().__init__()
        self.entries: list[Entry] = []
        self.setItemDelegate(_Painter(self, two_lines))
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollMode.ScrollPerPixel)
        self.setMouseTracking(True)

    def fill(self, entries: list[Entry]) -> None:
        self.clear()
        self.entries = entries
        for entry in entries:
            item = QListWidgetItem(entry.title, self)
            item.setData(Qt.ItemDataRole.AccessibleDescriptionRole, entry.detail)
            if entry.run is None:
                item.setFlags(Qt.ItemFlag.NoItemFlags)


class _Painter(QStyledItemDelegate):
    def __init__(self, rows: Rows, two_lines: bool) -> None:
        super().__init__(rows)
        self._rows, self._two_lines = rows, two_lines

    def sizeHint(self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex) -> QSize:
        line = self._rows.fontMetrics().height()
        return QSize(0, 2 * line + 12 if self._two_lines else line + 12)

    def paint(
        self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> None:
        entry, tokens, state = self._rows.entries[index.row()], theme.tokens(), option.state
        row, small = QRectF(option.rect), QFont(option.font)
        small.setPointSizeF(small.pointSizeF() * 0.87)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if entry.run is None:
            small.setWeight(QFont.Weight.DemiBold)
            painter.setFont(small)
            painter.setPen(tokens.muted)
            painter.drawText(row.adjusted(6, 0, 0, -3), Qt.AlignmentFlag.AlignBottom, entry.title)
            painter.restore()
            return
        if state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(tokens.selection if state & QStyle.StateFlag.State_Selected else tokens.hover)
            painter.drawRoundedRect(row, 6, 6)
        side = (28 if self._two_lines else 22) if entry.hue else 16
        square = QRectF(row.left() + (5 if entry.hue else 8), row.center().y() - side / 2, side, side)
        if entry.icon:
            draw = widgets.draw_tile if entry.hue else theme.draw_glyph
            draw(painter, entry.icon, square, theme.named(entry.hue or "muted"))
        area = QRectF(row)
        area.setLeft(square.right() + 9)
        area.setRight(row.right() - 8)
        painter.setPen(tokens.muted)
        painter.setFont(small)
        middle = Qt.AlignmentFlag.AlignVCenter
        area.setRight(area.right() - self._line(painter, area, entry.hint, middle | Qt.AlignmentFlag.AlignRight))
        if self._two_lines:
            self._line(painter, area.adjusted(0, row.height() / 2, 0, -4), entry.detail, middle)
            area.adjust(0, 5, 0, -row.height() / 2)
        painter.setPen(tokens.text)
        painter.setFont(option.font)
        self._line(painter, area, entry.title, middle)
        painter.restore()

    @staticmethod
    def _line(painter: QPainter, area: QRectF, text: str, alignment: Qt.AlignmentFlag) -> int:
        metrics = painter.fontMetrics()
        line = metrics.elidedText(" ".join(text[:300].split()), Qt.TextElideMode.ElideRight, int(area.width()))
        painter.drawText(area, alignment, line)
        return metrics.horizontalAdvance(line)
