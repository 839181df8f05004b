"""An editor with its label, its explanation and its problems."""

from collections.abc import Sequence
from typing import Any

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QFont
from PySide6.QtWidgets import QApplication, QWidget

from stepwire_studio import widgets
from stepwire_studio.forms.base import Assist, Editor, column, discard, line, small
from stepwire_studio.forms.simple import Toggle
from stepwire_studio.forms.values import ValueEditor

Finding = tuple[str, str]
"""A severity and a message."""

_MOST_MESSAGES = 4
_INLINE_WIDTH = 132


class Messages(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.column = column(self, 4)
        self.findings: Sequence[Finding] = []
        self._lines: list[QWidget] = []
        self.hide()

    def set_findings(self, findings: Sequence[Finding]) -> None:
        if findings == self.findings:
            return
        self.findings = findings
        while self._lines:
            discard(self._lines.pop())
        for number, (severity, message) in enumerate(findings[:_MOST_MESSAGES]):
            glyph = widgets.Glyph(*severity_icon(severity), 15)
            self._lines.append(row := QWidget())
            row.setLayout(layout := line(glyph, small(message, severity), grow=1, spacing=5))
            layout.setAlignment(glyph, Qt.AlignmentFlag.AlignTop)
            self.column.insertWidget(number, row)
        self.setVisible(bool(findings))


def severity_icon(severity: str) -> tuple[str, str]:
    return ("close-circle-outline", "danger") if severity == "error" else ("alert-outline", "warning")


class Field(QWidget):
    """A value of a shape that the editor cannot show is shown in a general one, so that nothing is hidden or lost."""

    edited = Signal(object, bool)

    def __init__(
        self,
        title: str,
        editor: Editor,
        hint: str = "",
        assist: Assist | None = None,
        *,
        terse: bool = False,
        plain: bool = False,
    ) -> None:
        """A `terse` field gives its hint only as a tooltip. Its label, like a `plain` one's, is not bold."""
        super().__init__()
        self.editor, self._assist = editor, assist
        self._stand_in: ValueEditor | None = None
        self.label = widgets.ElidedLabel(title)
        font = self.label.font()
        font.setWeight(QFont.Weight.Normal if terse or plain else QFont.Weight.DemiBold)
        self.label.setFont(font)
        self._hint = small()
        self._terse = terse
        self.messages = Messages()
        self.column = column(self, 4)
        self.heading = line(self.label, editor.accessory, editor if editor.inline else None, spacing=2)
        if isinstance(editor, Toggle):
            editor.box.setText(widgets.literal(title))
            self.heading.addWidget(editor, 1)
            self.label.hide()
        elif editor.inline:
            editor.setFixedWidth(_INLINE_WIDTH)
        self.column.addLayout(self.heading)
        self.column.addWidget(self._hint)
        if not editor.inline and not isinstance(editor, Toggle):
            self.column.addWidget(editor)
        self.column.addWidget(self.messages)
        self.setFocusProxy(editor)
        self.describe(title, hint)
        editor.edited.connect(self.edited)

    def describe(self, title: str, hint: str) -> None:
        self.label.setText(title)
        self.editor.name_for_readers(title)
        self.setToolTip(widgets.tooltip(hint) if self._terse or self.editor.explains_itself else "")
        self.setAccessibleDescription(hint)
        self._hint.setText(hint)
        self._hint.setVisible(bool(hint) and not self._terse and not self.editor.explains_itself)

    def set_value(self, value: Any) -> None:
        focus = QApplication.focusWidget()
        typing_there = self._stand_in is not None and focus is not None and self._stand_in.isAncestorOf(focus)
        if self.editor.fits(value) and not typing_there:
            if self._stand_in:
                discard(self._stand_in.accessory)
                discard(self._stand_in)
                self._stand_in = None
                self._show_editor(True)
            self.editor.set_value(value)
            return
        if not self._stand_in:
            self._stand_in = ValueEditor(self._assist, templates=True, optional=True)
            self._stand_in.edited.connect(self.edited)
            self._stand_in.name_for_readers(self.label.text())
            self.heading.addWidget(self._stand_in.accessory or self)
            self.column.insertWidget(self.column.indexOf(self.messages), self._stand_in)
            self._show_editor(False)
        self._stand_in.set_value(value)

    def _show_editor(self, shown: bool) -> None:
        self.label.setVisible(not shown or not isinstance(self.editor, Toggle))
        for widget in filter(None, (self.editor, self.editor.accessory)):
            widget.setVisible(shown)
        self.setFocusProxy(self._stand_in or self.editor)
