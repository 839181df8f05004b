"""One open graph: its document, the canvas on it, and the way back out of a subgraph."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QVBoxLayout, QWidget

from stepwire_studio import widgets
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.view import Canvas
from stepwire_studio.document import Document
from stepwire_studio.document.storage import Storage
from stepwire_studio.document.trust import Trust


class GraphTab(QWidget):
    file_wanted = Signal(Path)
    input_given = Signal(str, object)
    """The name of an input, and a value that the next run should be offered."""

    def __init__(self, document: Document, content: bytes | None = None) -> None:
        """`content` is the file as it was read."""
        super().__init__()
        document.setParent(self)
        self.document, self.marks = document, Marks(self)
        self.storage, self.trust = Storage(document, content), Trust(document)
        self.canvas = Canvas(document, self.marks)
        self.shown_canvas = self.canvas
        """Another may stand in its place for a while, to show a proposed change."""
        self._trail = QFrame()
        self._layout = QVBoxLayout(self)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.setSpacing(0)
        self._layout.addWidget(self._trail)
        self._layout.addWidget(self.canvas, 1)
        self.setFocusProxy(self.canvas)
        document.scope_changed.connect(self._show_trail)
        document.path_changed.connect(self._show_trail)
        self._show_trail()

    def add_above_canvas(self, widget: QWidget) -> None:
        self._layout.insertWidget(self._layout.indexOf(self.canvas), widget)

    def reveal(self, address: str, select: bool = True) -> None:
        """Show a node, entering its subgraph if need be. A node that is gone shows the nearest one around it."""
        document, parts = self.document, address.split("/")
        while parts and document.node_at("/".join(parts)) is None:
            parts.pop()
        if parts:
            document.enter(parts[:-1])
            if select:
                document.select(parts[-1:])
            self.canvas.attend(parts[-1], readable=select)

    def _show_trail(self) -> None:
        document, old = self.document, self._trail
        self._trail = QFrame()
        self._trail.setObjectName("breadcrumb")
        row = QHBoxLayout(self._trail)
        row.setContentsMargins(10, 3, 10, 3)
        row.setSpacing(2)
        names = (document.title, *document.scope)
        for depth, name in enumerate(names[:-1]):
            row.addWidget(button := self._link(name))
            button.clicked.connect(partial(document.enter, document.scope[:depth]))
            row.addWidget(widgets.Glyph("chevron-right", "faint", 16))
        row.addWidget(widgets.ElidedLabel(names[-1], "strong"))
        row.addStretch()
        if document.read_only:
            row.addWidget(widgets.ElidedLabel("The graph as it was in this run. Read only.", "muted"))
        elif file := document.graph_file:
            row.addWidget(button := self._link(f"Open {file.name} to edit it"))
            button.clicked.connect(partial(self.file_wanted.emit, file))
        self._layout.replaceWidget(old, self._trail)
        self._trail.setVisible(bool(document.scope) or document.read_only)
        if old.isAncestorOf(self.focusWidget() or self):
            self.canvas.setFocus()
        old.hide()
        old.deleteLater()

    def _link(self, text: str) -> QPushButton:
        button = QPushButton(widgets.literal(self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideMiddle, 260)))
        widgets.set_role(button, "link")
        button.setMinimumWidth(24)
        return button
