"""The models that a provider lists, with their prices, under a field that searches them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QFrame, QHeaderView, QLineEdit, QTreeWidget, QTreeWidgetItem, QWidget

from stepwire.errors import dollars
from stepwire_studio import theme, widgets
from stepwire_studio.forms.base import column

if TYPE_CHECKING:
    from stepwire.services.models.listing import ListedModel

_COLUMNS = ("Model", "In, $ per 1M tokens", "Out, $ per 1M tokens", "Context")
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ModelList(QWidget):
    """Names here are without the provider's prefix. One that is not listed can be typed."""

    changed = Signal()
    activated = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.field = QLineEdit(placeholderText="Search the list, or type a model's name", clearButtonEnabled=True)
        self.field.setAccessibleName("Model name")
        self.field.addAction(theme.icon("magnify", "muted"), QLineEdit.ActionPosition.LeadingPosition)
        self.field.textChanged.connect(self._search)
        self.field.returnPressed.connect(self.activated)
        self._table = table = QTreeWidget()
        table.setRootIsDecorated(False)
        table.setUniformRowHeights(True)
        table.setAccessibleName("Listed models")
        table.setHeaderLabels(_COLUMNS)
        table.header().setStretchLastSection(False)
        table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        table.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        for number in range(1, len(_COLUMNS)):
            table.headerItem().setTextAlignment(number, _RIGHT)
        table.itemSelectionChanged.connect(self.changed)
        table.itemActivated.connect(self.activated)
        self._note = widgets.label("", "muted", wrap=True)
        self._note.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._note.setMargin(16)
        self._rows: list[QTreeWidgetItem] = []
        frame = QFrame()
        widgets.set_role(frame, "card")
        inside = column(frame)
        inside.setContentsMargins(4, 4, 4, 4)
        inside.addWidget(table)
        inside.addWidget(self._note)
        layout = column(self)
        layout.addWidget(self.field)
        layout.addWidget(frame, 1)

    @property
    def chosen(self) -> str:
        selected = self._table.selectedItems()
        return selected[0].text(0) if selected else self.field.text().strip()

    def say(self, text: str, role: str = "muted") -> None:
        """In place of the list."""
        self._table.clear()
        self._rows = []
        self._note.setText(text)
        widgets.set_role(self._note, role)
        self._table.hide()
        self._note.show()

    def show_models(self, models: Sequence["ListedModel"], current: str) -> None:
        self._table.clear()
        self._rows = [_row(model) for model in models]
        self._table.addTopLevelItems(self._rows)
        self._note.hide()
        self._table.show()
        self._search()
        for row in self._rows:
            if (row.text(0) == current or len(models) == 1) and not self.field.text():
                self._table.setCurrentItem(row)

    def _search(self) -> None:
        """The best match is chosen, so that Enter takes it."""
        typed = self.field.text().strip().casefold()
        for row in self._rows:
            row.setHidden(not all(word in row.text(0).casefold() for word in typed.split()))
        shown = [row for row in self._rows if not row.isHidden()]
        self._table.clearSelection()
        if typed and shown:
            self._table.setCurrentItem(min(shown, key=lambda row: len(row.text(0))))
        self.changed.emit()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.field.hasFocus() and event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self._table.keyPressEvent(event)
        else:
            super().keyPressEvent(event)


def _row(model: "ListedModel") -> QTreeWidgetItem:
    prices = [_price(model["input_price"]), _price(model["output_price"])]
    context = f"{model['context_tokens']:,}" if isinstance(model["context_tokens"], int) else ""
    row = QTreeWidgetItem([model["name"].partition("/")[2], *prices, context])
    row.setToolTip(0, widgets.tooltip(model["name"] + "\nIt can see pictures." * model["sees"]))
    for number in range(1, len(_COLUMNS)):
        row.setTextAlignment(number, _RIGHT)
    return row


def _price(price: float | None) -> str:
    return "unknown" if price is None else dollars(price) if price else "free"
