"""The node types, to drag onto the canvas."""

from collections.abc import Callable
from functools import partial
from itertools import groupby

from PySide6.QtCore import QMimeData, QModelIndex, Qt
from PySide6.QtGui import QDrag, QFocusEvent

from stepwire.graph.editing.node_kinds import NodeKind, all_kinds
from stepwire_studio import theme, widgets
from stepwire_studio.canvas.view import NODE_TYPE_MIME
from stepwire_studio.shell.rows import Entry, Rows

_FIRST_CATEGORIES = ["Model", "Tools", "Data", "Flow"]
_FIRST_TYPES = ["llm", "tool", "condition", "aggregator", "memory", "end"]
_ALSO_KNOWN_AS = {
    "llm": "model prompt agent chat ai",
    "tool": "function mcp server",
    "condition": "if branch switch route",
    "aggregator": "join merge combine vote",
    "human": "approve ask input",
    "end": "output result finish",
    "set": "variable value template",
    "code": "python script",
    "catch": "error failure",
}


def _place_in(order: list[str], name: str) -> int:
    return order.index(name) if name in order else len(order)


def kinds_by_use() -> list[NodeKind]:
    return sorted(all_kinds(), key=lambda kind: (_place_in(_FIRST_TYPES, kind.type), kind.role is not None))


def entry_for(kind: NodeKind, add: Callable[[str], object]) -> Entry:
    keywords = f"{kind.type} {_ALSO_KNOWN_AS.get(kind.type, '')}"
    return Entry(
        kind.label, partial(add, kind.type), kind.description, kind.icon, theme.type_hue(kind.type), "", keywords
    )


class Palette(Rows):
    def __init__(self, add: Callable[[str], object]) -> None:
        """`add` takes a type that was double-clicked or chosen with Enter."""
        super().__init__()
        self.setObjectName("palette")
        self.setAccessibleName("Node types")
        self.setViewportMargins(7, 0, 6, 4)
        self.setDragEnabled(True)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance("Aggregator") + 76)
        kinds = sorted(kinds_by_use(), key=lambda kind: (_place_in(_FIRST_CATEGORIES, kind.category), kind.category))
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
