"""The messages that breakpoints have logged in the run in view."""

from itertools import islice

from PySide6.QtGui import QFont, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QVBoxLayout

from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.panel import Panel
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView


class LogPanel(Panel):
    empty = (
        "text-short",
        "Nothing logged",
        "Give a breakpoint a message (Shift+F9), and it writes here without stopping.",
    )

    def __init__(self, hub: Hub) -> None:
        super().__init__(hub)
        self._written: tuple[str, int] = "", 0
        self._announced = ""
        hub.changed.connect(self._appear)

    def _appear(self) -> None:
        run = self.hub.view and self.hub.view.run
        if run and run.logged and self._announced != run.id:
            self._announced = run.id
            self.hub.window.show_dock("log")

    def has_content(self, view: RunView) -> bool:
        return bool(view.run and view.run.logged)

    def build(self, layout: QVBoxLayout) -> None:
        self.text = QPlainTextEdit(readOnly=True, maximumBlockCount=2000)
        self.text.setAccessibleName("Messages from breakpoints")
        self.text.setStyleSheet("QPlainTextEdit { border: none; background: transparent; }")
        self.text.setUndoRedoEnabled(False)
        layout.setContentsMargins(6, 4, 0, 0)
        layout.addWidget(self.text)

    def fill(self, view: RunView) -> None:
        run = view.run
        assert run
        if self._written[0] != run.id:
            self._written = run.id, 0
            self.text.clear()
        new = list(islice(reversed(run.log), run.logged - self._written[1]))[::-1]
        bar, pen, bold = self.text.verticalScrollBar(), QTextCursor(self.text.document()), QTextCharFormat()
        follows = bar.value() == bar.maximum()
        bold.setFontWeight(QFont.Weight.DemiBold)
        pen.movePosition(QTextCursor.MoveOperation.End)
        pen.beginEditBlock()
        for step, message in new:
            pen.insertText(("" if pen.atStart() else "\n") + f"{wording.step_path(step)}:  ", bold)
            pen.insertText(message, QTextCharFormat())
        pen.endEditBlock()
        if follows:
            bar.setValue(bar.maximum())
        self._written = run.id, run.logged
