"""The nodes, patterns and tools, to search and to drag onto the canvas."""

from collections.abc import Callable
from itertools import groupby

from PySide6.QtCore import QEvent, QMimeData, QModelIndex, QObject, Qt
from PySide6.QtGui import QDrag, QFocusEvent, QHelpEvent, QKeyEvent
from PySide6.QtWidgets import QLineEdit, QTabBar, QToolTip, QVBoxLayout, QWidget

from stepwire_studio import widgets
from stepwire_studio.canvas.view import OFFER_MIME
from stepwire_studio.shell.catalog import BUILT_IN_TOOLS, FIRST_CATEGORIES, Offer, offers
from stepwire_studio.shell.picker import among
from stepwire_studio.shell.rows import Entry, Rows

_SHELVES = ("Nodes", "Patterns", "Tools")
_SHELF_OF_CATEGORY = {"Patterns": "Patterns", BUILT_IN_TOOLS: "Tools"}


def _shelf_of(offer: Offer) -> str:
    return _SHELF_OF_CATEGORY.get(offer.category, "Nodes")


def _category_order(offer: Offer) -> tuple[int, str]:
    return [*FIRST_CATEGORIES, offer.category].index(offer.category), offer.category


class Palette(QWidget):
    def __init__(self, add: Callable[[Offer], object], described: Callable[[], list[Offer]]) -> None:
        """`add` takes what was double-clicked or chosen with Enter. `described` gives all offers of the open graph."""
        super().__init__()
        self._rows = _OfferRows(add, described)
        self._field = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self._field.setAccessibleName("Search the palette")
        self._field.textChanged.connect(self._fill)
        self._field.returnPressed.connect(self._add_current)
        self._field.installEventFilter(self)
        self._shelves = QTabBar(usesScrollButtons=False)
        self._shelves.setObjectName("shelves")
        self._shelves.setAccessibleName("Kinds")
        for shelf in _SHELVES:
            self._shelves.addTab(shelf)
        self._shelves.currentChanged.connect(self._fill)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(7, 5, 6, 4)
        layout.setSpacing(2)
        for part in (self._field, self._shelves, self._rows):
            layout.addWidget(part)
        self.setFocusProxy(self._field)
        self._fill()

    def _fill(self) -> None:
        """A search looks on every shelf."""
        query = self._field.text().strip()
        self._shelves.setVisible(not query)
        if query:
            self._rows.show_matches(query)
        else:
            self._rows.show_shelf(_SHELVES[self._shelves.currentIndex()])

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

    def show_matches(self, query: str) -> None:
        self._offers = {offer.entry(self._add): offer for offer in self._described()}
        self.fill(among(list(self._offers))(query) or [Entry("Nothing matches.", None)])
        self.setCurrentRow(0)

    def show_shelf(self, shelf: str) -> None:
        listed = sorted((offer for offer in offers() if _shelf_of(offer) == shelf), key=_category_order)
        self._offers = {offer.entry(self._add): offer for offer in listed}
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
