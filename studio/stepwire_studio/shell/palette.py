"""The node types, to drag onto the canvas."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from PySide6.QtCore import QMimeData, QModelIndex, Qt
from PySide6.QtGui import QDrag, QFocusEvent

from stepwire.graph.editing.node_kinds import NodeKind, all_kinds
from stepwire.graph.node import Node
from stepwire_studio import widgets
from stepwire_studio.canvas.view import NODE_TYPE_MIME
from stepwire_studio.shell.rows import Entry, Rows

_FIRST_CATEGORIES = ["Model", "Tools", "Data", "Flow"]


def _category_order(kind: NodeKind) -> tuple[int, str]:
    return [*_FIRST_CATEGORIES, kind.category].index(kind.category), kind.category


def kinds_by_use() -> list[NodeKind]:
    return sorted(all_kinds(), key=lambda kind: ((kind.model or Node).palette_order, kind.role is not None))


def entry_for(kind: NodeKind, add: Callable[[str], object]) -> Entry:
    keywords = f"{kind.type} {(kind.model or Node).palette_words}"
    return Entry(kind.label, partial(add, kind.type), kind.description, kind.icon, kind.hue, "", keywords)


class Palette(Rows):
    def __init__(self, add: Callable[[str], object]) -> None:
        """`add` takes a type that was double-clicked or chosen with Enter."""
        super().__init__()
        self.setObjectName("palette")
        self.setAccessibleName("Node types")
        self.setViewportMargins(7, 0, 6, 4)
        self.setDragEnabled(True)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance("Aggregator") + 76)
        kinds = sorted(kinds_by_use(), key=_category_order)
        entries: list[Entry] = []
        self._types: dict[int, str] = {}
        for category, members in groupby(kinds, lambda kind: kind.category):
            entries.append(Entry(category, None))
            for kind in members:
                self._types[len(entries)] = kind.type
                entries.append(entry_for(kind, add))
        self.fill(entries)
        for row in self._types:
            self.item(row).setToolTip(widgets.tooltip(f"{entries[row].detail}\nDrag it onto the canvas."))
        self.activated.connect(self._add)

    def _add(self, index: QModelIndex) -> None:
        if run := self.entries[index.row()].run:
            run()

    def drag_data(self, row: int) -> QMimeData:
        data = QMimeData()
        data.setData(NODE_TYPE_MIME, self._types[row].encode())
        return data

    def startDrag(self, actions: Qt.DropAction) -> None:
        drag, area = QDrag(self), self.visualItemRect(self.currentItem())
        drag.setMimeData(self.drag_data(self.currentRow()))
        drag.setPixmap(self.viewport().grab(area))
        drag.setHotSpot(area.center() - area.topLeft())
        drag.exec(Qt.DropAction.CopyAction)
        self.clearSelection()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.clearSelection()
