"""A tree of values. It makes rows only for what is open, and a long list opens as stretches of a hundred."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from PySide6.QtCore import QEvent, QModelIndex, QPersistentModelIndex, QPoint, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QHelpEvent, QImage, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QToolTip, QTreeWidget, QTreeWidgetItem

from stepwire.debug.sources import Source
from stepwire.errors import counted
from stepwire.values import Json
from stepwire.values.files import is_file
from stepwire_studio import theme
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.viewers.formats import Format, richer_format
from stepwire_studio.debugger.viewers.previews import Previews

_STRETCH = 100
_MOST_VISITED = 100_000
_MOST_LINES = 5
_PREVIEW, _BUTTON = 44, 26
_VIEWS = {
    Format.MARKDOWN: ("language-markdown-outline", "Show as Markdown"),
    Format.TABLE: ("table", "Show as a Table"),
}
_ICONS = {"output": "flag-checkered", "watch": "eye-outline", "stream": "message-processing-outline"}
_Index = QModelIndex | QPersistentModelIndex
_SMOOTHLY = Qt.TransformationMode.SmoothTransformation
_WRAPPED = Qt.TextFlag.TextWordWrap | Qt.AlignmentFlag.AlignTop

Path = tuple[str | int, ...]


class Row(NamedTuple):
    kind: str
    """`state`, `output`, `watch` or `stream`."""
    path: Path
    label: str
    value: Json
    change: str = ""
    """What has just happened to it, such as `new` or `was 3`."""
    stretch: range | None = None
    """For a row that stands for some of the value's items."""
    fault: bool = False

    @property
    def identity(self) -> object:
        return self.kind, self.path, self.stretch and (self.stretch.start, len(self.stretch) > _STRETCH)

    @property
    def wraps(self) -> bool:
        return self.kind in ("output", "stream") and isinstance(self.value, str)

    @property
    def opens(self) -> bool:
        return isinstance(self.value, list | dict) and bool(self.value) and not is_file(self.value)

    @property
    def view(self) -> tuple[str, str] | None:
        """The icon and name of the button that shows the value in a better form than a row can, if there is one."""
        if is_file(self.value):
            return "eye-outline", "Open"
        richer = None if self.stretch or self.fault or self.kind == "stream" else richer_format(self.value)
        return _VIEWS[richer] if richer else None

    @property
    def has_preview(self) -> bool:
        return is_file(self.value) and Source(self.value).has_pictures


def parts_of(row: Row) -> list[Row]:
    span = row.stretch or range(len(row.value))
    if len(span) > _STRETCH:
        size = _STRETCH
        while len(span) > size * _STRETCH:
            size *= _STRETCH
        stretches = (span[start : start + size] for start in range(0, len(span), size))
        return [Row(row.kind, row.path, f"{one[0]:,} to {one[-1]:,}", row.value, "", one) for one in stretches]
    names = islice(row.value, span.start, span.stop) if isinstance(row.value, dict) else span
    return [Row(row.kind, (*row.path, name), str(name), row.value[name]) for name in names]


def path_text(path: Path) -> str:
    rest = (f".{name}" if str(name).isidentifier() else f"[{name!r}]" for name in path[1:])
    return str(path[0]) + "".join(rest)


def search(state: dict[str, Json], words: str) -> list[Row]:
    """The first places at which a name or a value holds the text."""
    wanted, left = words.lower(), _MOST_VISITED
    rows: list[Row] = []

    def visit(path: Path, parts: Iterable[tuple[str | int, Json]]) -> None:
        nonlocal left
        for name, value in parts:
            if (left := left - 1) <= 0:
                return
            if type(name) is not str or wanted not in name.lower():
                if isinstance(value, dict):
                    visit((*path, name), value.items())
                    continue
                if isinstance(value, list):
                    visit((*path, name), enumerate(value))
                    continue
                if wanted not in str(value).lower():
                    continue
            rows.append(Row("state", (*path, name), path_text((*path, name)), value))
            if len(rows) == _STRETCH:
                left = 0

    visit((), state.items())
    return rows


class Item(QTreeWidgetItem):
    row: Row
    shown = ""


class ValueTree(QTreeWidget):
    view_wanted = Signal(object)
    """Carries the row whose button was clicked."""

    def __init__(self, previews: Previews) -> None:
        super().__init__()
        self.previews = previews
        previews.ready.connect(self._repaint)
        self.setColumnCount(2)
        self.setHeaderHidden(True)
        self.setIndentation(16)
        self.setMouseTracking(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QTreeWidget.ScrollMode.ScrollPerPixel)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setExpandsOnDoubleClick(False)
        self.setItemDelegate(_Painter(self))
        self._open: set[object] = set()
        self.itemExpanded.connect(self._opened)
        self.itemCollapsed.connect(self._closed)

    def show_rows(self, rows: Sequence[Row]) -> None:
        """What was open stays open."""
        current = self.current_row()
        self._reconcile(self.invisibleRootItem(), rows)
        if current and (now := self.current_row()) and now.identity != current.identity:
            self.setCurrentIndex(QModelIndex())
        self.scheduleDelayedItemsLayout()

    def current_row(self) -> Row | None:
        item = self.currentItem()
        return item.row if isinstance(item, Item) else None

    def _reconcile(self, parent: QTreeWidgetItem, rows: Sequence[Row]) -> None:
        while parent.childCount() > len(rows):
            parent.takeChild(parent.childCount() - 1)
        for number, row in enumerate(rows):
            item = parent.child(number) or Item(parent)
            assert isinstance(item, Item)
            item.row = row
            item.shown = "" if row.stretch else wording.one_line(row.value, 400 if row.wraps else 120)
            item.setText(0, row.label)
            item.setText(1, item.shown)
            policy = QTreeWidgetItem.ChildIndicatorPolicy
            item.setChildIndicatorPolicy(policy.ShowIndicator if row.opens else policy.DontShowIndicator)
            is_open = row.opens and row.identity in self._open
            if is_open or item.childCount():
                self._reconcile(item, parts_of(row) if is_open else ())
            if item.isExpanded() != is_open:
                blocked = self.blockSignals(True)
                item.setExpanded(is_open)
                self.blockSignals(blocked)

    def _opened(self, item: Item) -> None:
        self._open.add(item.row.identity)
        self._reconcile(item, parts_of(item.row))

    def _closed(self, item: Item) -> None:
        self._open.discard(item.row.identity)

    def _repaint(self) -> None:
        self.viewport().update()

    def _button_at(self, point: QPoint) -> Item | None:
        item = self.itemAt(point) if point.x() > self.viewport().width() - _BUTTON - 4 else None
        return item if isinstance(item, Item) and item.row.view else None

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton and (item := self._button_at(event.position().toPoint())):
            self.view_wanted.emit(item.row)
        else:
            super().mouseReleaseEvent(event)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and (item := self._button_at(event.pos())) and item.row.view:
            QToolTip.showText(event.globalPos(), item.row.view[1], self)
            return True
        return super().viewportEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.setColumnWidth(0, min(int(self.viewport().width() * 0.34), 200))
        self.scheduleDelayedItemsLayout()


class _Painter(QStyledItemDelegate):
    def __init__(self, tree: ValueTree) -> None:
        super().__init__(tree)
        self._tree = tree

    def _item(self, index: _Index) -> Item:
        item = self._tree.itemFromIndex(index)
        assert isinstance(item, Item)
        return item

    def sizeHint(self, option: QStyleOptionViewItem, index: _Index) -> QSize:
        metrics, item = self._tree.fontMetrics(), self._item(index)
        height = metrics.height()
        if item.row.wraps:
            room = QRect(0, 0, self._tree.viewport().width() - self._tree.columnWidth(0) - 12, 0)
            room.adjust(0, 0, -_BUTTON if item.row.view else 0, 0)
            most = metrics.boundingRect(room, _WRAPPED, "\n".join("x" * _MOST_LINES)).height()
            height = min(metrics.boundingRect(room, _WRAPPED, item.shown).height(), most)
        return QSize(0, (_PREVIEW if item.row.has_preview else height) + 8)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: _Index) -> None:
        tokens, item = theme.tokens(), self._item(index)
        row, area = item.row, QRectF(option.rect).adjusted(2, 4, -10, -4)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(option.rect, tokens.selection)
        elif row.change:
            painter.fillRect(option.rect, theme.tint(tokens.warning, 0.12))
        elif option.state & QStyle.StateFlag.State_MouseOver:
            painter.fillRect(option.rect, tokens.hover)
        font = QFont(option.font)
        if index.column() == 0:
            icon = _ICONS.get(row.kind) if not item.parent() else None
            if icon or row.change:
                square = QRectF(area.left(), area.top() + (option.fontMetrics.height() - 14) / 2, 14, 14)
                color = tokens.warning if row.change else tokens.success if row.kind == "output" else tokens.info
                theme.draw_glyph(painter, icon or "pencil", square, color)
                area.setLeft(square.right() + 5)
            font.setWeight(QFont.Weight.Normal if item.parent() else QFont.Weight.DemiBold)
            painter.setPen(tokens.muted if item.parent() else tokens.text)
            _draw(painter, area.adjusted(0, 0, 8, 0), row.label, font)
        else:
            self._paint_value(painter, area, item, font)
        painter.restore()

    def _paint_value(self, painter: QPainter, area: QRectF, item: Item, font: QFont) -> None:
        tokens, row, value = theme.tokens(), item.row, item.row.value
        if item.row.view:
            theme.draw_glyph(painter, item.row.view[0], QRectF(area.right() - 16, area.top(), 17, 17), tokens.link)
            area.adjust(0, 0, -_BUTTON, 0)
        if row.has_preview:
            _draw_preview(painter, QRectF(area.left(), area.top(), _PREVIEW, _PREVIEW), self._tree.previews.of(value))
            area.adjust(_PREVIEW + 8, 0, 0, 0)
        aside = row.change or (counted(len(value), "item") if isinstance(value, list) and not row.stretch else "")
        if aside:
            painter.setPen(tokens.warning if row.change else tokens.faint)
            width = min(QFontMetrics(font).horizontalAdvance(aside) + 2, area.width() * 0.4)
            _draw(painter, area.adjusted(area.width() - width, 0, 0, 0), aside, font)
            area.adjust(0, 0, -width - 8, 0)
        hue = (
            "text"
            if isinstance(value, str) or is_file(value)
            else "muted"
            if isinstance(value, list | dict)
            else "blue"
        )
        painter.setPen(theme.named("faint" if row.fault else hue))
        if row.wraps:
            painter.setFont(font)
            painter.drawText(area, _WRAPPED, item.shown)
        else:
            _draw(painter, area, item.shown, font)


def _draw_preview(painter: QPainter, square: QRectF, image: QImage | None) -> None:
    if image is None:
        theme.draw_glyph(painter, "file-outline", square.adjusted(8, 8, -8, -8), theme.tokens().faint)
        return
    ratio = painter.device().devicePixelRatioF()
    fitted = image.scaled((square.size() * ratio).toSize(), Qt.AspectRatioMode.KeepAspectRatio, _SMOOTHLY)
    painter.drawImage(place := QRectF(square.topLeft(), fitted.size().toSizeF() / ratio), fitted)
    painter.setPen(theme.tokens().outline)
    painter.drawRect(place)


def _draw(painter: QPainter, area: QRectF, text: str, font: QFont) -> None:
    painter.setFont(font)
    line = QFontMetrics(font).elidedText(text, Qt.TextElideMode.ElideRight, int(area.width()))
    painter.drawText(area, Qt.AlignmentFlag.AlignTop | Qt.TextFlag.TextSingleLine, line)
