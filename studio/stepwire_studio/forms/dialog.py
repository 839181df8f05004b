"""A dialog around a form."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QDialog, QPlainTextEdit, QPushButton, QScrollArea, QSizePolicy, QWidget

from stepwire.errors import Failure, StepwireError
from stepwire_studio import widgets
from stepwire_studio.forms.base import column, line

_WIDTH = 460


class FormDialog(QDialog):
    """`check` raises an error for the user while the form cannot be accepted."""

    def __init__(
        self,
        parent: QWidget,
        title: str,
        text: str,
        body: QWidget,
        verb: str,
        check: Callable[[], object] = lambda: None,
        below: QWidget | None = None,
    ) -> None:
        super().__init__(parent)
        self._check = check
        self.setWindowTitle(title)
        layout = column(self, 10)
        layout.setContentsMargins(22, 20, 22, 18)
        layout.addWidget(heading := widgets.ElidedLabel(title, "heading"))
        heading.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)  # A long name must not widen it.
        if text:
            layout.addWidget(widgets.label(text, "muted", wrap=True))
        page = QWidget()
        inner = column(page)
        inner.addWidget(body)
        inner.addStretch()
        scroller = QScrollArea(widgetResizable=True)
        scroller.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroller.setWidget(page)
        # Its own hint is that of the page at its narrowest, where every text wraps.
        scroller.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Ignored)
        layout.addWidget(scroller, 1)
        if below:
            layout.addWidget(below)
        self._fault = widgets.label("", "error", wrap=True)
        accept, cancel = QPushButton(verb), QPushButton("Cancel", autoDefault=False)
        widgets.set_role(accept, "primary")
        accept.setDefault(True)
        accept.clicked.connect(self.accept)
        cancel.clicked.connect(self.reject)
        layout.addLayout(line(self._fault, cancel, accept, spacing=8))
        page.ensurePolished()
        height = page.heightForWidth(_WIDTH) if page.hasHeightForWidth() else page.sizeHint().height()
        scroller.setMinimumSize(_WIDTH, min(max(height + 16, 90), parent.height() - 220))
        body.setFocus()
        if isinstance(field := self.focusWidget(), QPlainTextEdit):
            field.selectAll()

    def accept(self) -> None:
        if field := QApplication.focusWidget():
            field.clearFocus()
            field.setFocus()
        try:
            self._check()
        except (StepwireError, Failure) as error:
            self._fault.setText(str(error))
        else:
            super().accept()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter, Qt.Key.Key_F5):
            self.accept()
        else:
            super().keyPressEvent(event)
