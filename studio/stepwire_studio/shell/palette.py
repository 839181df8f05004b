"""The nodes, patterns and tools, to search and to drag onto the canvas."""

from collections.abc import Callable
from itertools import groupby

from PySide6.QtCore import QEvent, QMimeData, QModelIndex, QObject, Qt
from PySide6.QtGui import QDrag, QFocusEvent, QHelpEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QToolTip, QVBoxLayout, QWidget

from stepwire_studio import widgets
from stepwire_studio.canvas.view import OFFER_MIME
from stepwire_studio.shell.catalog import FIRST_CATEGORIES, Offer, offers
from stepwire_studio.shell.picker import among
from stepwire_studio.shell.rows import Entry, Rows


def _category_order(offer: Offer) -> tuple[int, str]:
    return [*FIRST_CATEGORIES, offer.category].index(offer.category), offer.category


class Palette(QWidget):
    def __init__(self, add: Callable[[Offer], object], described: Callable[[], list[Offer]]) -> None:
        """`add` takes what was double-clicked or chosen with Enter. `described` gives all offers of the open graph."""
        super().__init__()
        self._rows = _OfferRows(add, described)
        self._field = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self._field.setAccessibleName("Search the nodes")
        self._field.textChanged.connect(self._rows.search)
        self._field.returnPressed.connect(self._add_current)
        self._field.installEventFilter(self)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(7, 5, 6, 4)
        layout.setSpacing(2)
        layout.addWidget(self._field)
        layout.addWidget(self._rows)
        self.setFocusProxy(self._field)
        self.setMinimumWidth(self.fontMetrics().horizontalAdvance("Aggregator") + 76)

    def _add_current(self) -> None:
        if self._field.text().strip():
            self._rows.add(self._rows.currentIndex())
            self._field.clear()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.KeyPress and isinstance(event, QKeyEvent):
            if event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
                self._rows.keyPressEvent(event)
                return True
            if event.key() == Qt.Key.Key_Escape:
                self._field.clear()
        return False


class _OfferRows(Rows):
    def __init__(self, add: Callable[[Offer], object], described: Callable[[], list[Offer]]) -> None:
        super().__init__()
        self._add, self._described = add, described
        self._offers: dict[Entry, Offer] = {}
        self.setObjectName("palette")
        self.setAccessibleName("Nodes, patterns and tools")
        self.setDragEnabled(True)
        self.activated.connect(self.add)
        self.search("")

    def search(self, query: str) -> None:
        is_search = bool(query.strip())
        listed = self._described() if is_search else sorted(offers(), key=_category_order)
        self._offers = {offer.entry(self._add): offer for offer in listed}
        if is_search:
            self.fill(among(list(self._offers))(query) or [Entry("Nothing matches.", None)])
            self.setCurrentRow(0)
        else:
            groups = groupby(self._offers, lambda entry: self._offers[entry].category)
            self.fill([entry for category, entries in groups for entry in (Entry(category, None), *entries)])

    def add(self, index: QModelIndex) -> None:
        if index.isValid() and (run := self.entries[index.row()].run):
            run()

    def drag_data(self, row: int) -> QMimeData:
        data = QMimeData()
        data.setData(OFFER_MIME, self._offers[self.entries[row]].key.encode())
        return data

    def startDrag(self, actions: Qt.DropAction) -> None:
        drag, area = QDrag(self), self.visualItemRect(self.currentItem())
        drag.setMimeData(self.drag_data(self.currentRow()))
        drag.setPixmap(self.viewport().grab(area))
        drag.setHotSpot(area.center() - area.topLeft())
        drag.exec(Qt.DropAction.CopyAction)
        self.clearSelection()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            row = self.indexAt(event.pos()).row()
            if row >= 0 and (offer := self._offers.get(self.entries[row])):
                about = next((one.looks.detail for one in self._described() if one.key == offer.key), "")
                words = f"{offer.looks.title}\n{about}\nDrag it onto the canvas."
                QToolTip.showText(event.globalPos(), widgets.tooltip(words), self, self.visualItemRect(self.item(row)))
            return True
        return super().viewportEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        self.clearSelection()
