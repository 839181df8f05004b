"""Typing into a note or a frame's title in place. Each key goes to the document at once, so none can be lost."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from stepwire.graph.editing import edits
from stepwire.values.updates import joined_lines
from stepwire_studio.document import Document


class NoteEditor(QPlainTextEdit):
    def __init__(self, canvas: QWidget, document: Document, number: int, place: QRect) -> None:
        super().__init__(canvas)
        self._canvas, self._graph_document, self._number = canvas, document, number
        note = document.graph.annotations[number]
        self._one_line = note.get("kind") == "frame"
        self.setAccessibleName("Frame title" if self._one_line else "Note")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setPlainText(joined_lines(note.get("text")))
        self.selectAll()
        self.setGeometry(
            place.x(), place.y(), max(place.width(), 200), 34 if self._one_line else max(place.height(), 80)
        )
        self.textChanged.connect(self._write)
        document.selection_changed.connect(self.close)
        self.show()
        self.setFocus()

    def _write(self) -> None:
        change = {self._number: {"text": self.toPlainText()}}
        self._graph_document.edit("Edit note", lambda graph: edits.annotate(graph, change), ("note", self._number))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if event.key() == Qt.Key.Key_Escape or (enter and self._one_line):
            self._canvas.setFocus()
        else:
            super().keyPressEvent(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if event.reason() != Qt.FocusReason.PopupFocusReason:
            self._graph_document.end_merge()
            self.close()
