"""A box for prompts, expressions, code and plain text. It grows with its text, and completes names."""

import re
from collections.abc import Iterator
from itertools import islice

from PySide6.QtCore import QEvent, QRect, QSize, Qt
from PySide6.QtGui import QFocusEvent, QKeyEvent, QResizeEvent, QTextCursor
from PySide6.QtWidgets import QPlainTextEdit, QSizePolicy

from stepwire.values import Json, brief
from stepwire_studio import theme, widgets
from stepwire_studio.forms.base import Assist, is_export_override, is_undo_override
from stepwire_studio.forms.highlight import Highlighter, qt_length
from stepwire_studio.forms.line_numbers import LineNumbers
from stepwire_studio.forms.suggestions import Suggestion, Suggestions

_WORD = re.compile(r"(\|\s*)?([\w.]*(?:\[\d+\][\w.]*)*)$")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'""")
_COMMON_FILTERS = {
    "default": "a value for when there is none",
    "length": "how many items or characters",
    "lower": "in small letters",
    "trim": "without the space around it",
    "join": "a list as one text",
    "float": "as a number",
    "last": "the last item",
    "tojson": "as JSON text",
}
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_LOOK_AROUND = 2000
_MOST_FIELDS = 300
_SHORT = 200


class TextBox(QPlainTextEdit):
    def __init__(self, language: str = "plain", lines: int = 1, assist: Assist | None = None, most: int = 18) -> None:
        super().__init__(tabChangesFocus=True)
        self._language, self._assist, self._lines, self._most = language, assist or Assist(), lines, most
        self._suggestions: Suggestions | None = None
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setUndoRedoEnabled(not self._assist.shares_undo)
        self.document().documentLayout().documentSizeChanged.connect(self._resize)
        if language in ("expression", "python"):
            widgets.set_role(self, "mono")
        if language == "python":
            LineNumbers(self)
        elif lines == 1 and language == "template":
            self.setToolTip("Shift+Enter starts a new line.")
        if language != "plain":
            self._highlighter = Highlighter(self.document(), language)
            theme.events.changed.connect(self._highlighter.rehighlight)

    def text(self) -> str:
        """Unlike `toPlainText`, this leaves a no-break space as it is."""
        return self.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")

    def show_text(self, text: str) -> None:
        if text != self.text():
            before = self.text() if self.hasFocus() else ""
            self.setPlainText(text)
            if before:  # After an undo, the cursor belongs at the end of what changed.
                pairs = enumerate(zip(reversed(before), reversed(text), strict=False))
                kept = next((count for count, (old, new) in pairs if old != new), min(len(before), len(text)))
                cursor = self.textCursor()
                cursor.setPosition(min(qt_length(text[: len(text) - kept]), self.document().characterCount() - 1))
                self.setTextCursor(cursor)
            elif len(text) < _SHORT and text.count("\n") < self._most:  # A longer one is known by its beginning.
                self.moveCursor(QTextCursor.MoveOperation.End)

    def fill_its_room(self) -> None:
        """Take the height that the layout has to spare, and not that of the text."""
        self.document().documentLayout().documentSizeChanged.disconnect(self._resize)
        self._most = self._lines
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAsNeeded)

    def _resize(self) -> None:
        scrolls = self.document().size().height() > self._most
        policies = Qt.ScrollBarPolicy
        self.setVerticalScrollBarPolicy(policies.ScrollBarAlwaysOn if scrolls else policies.ScrollBarAlwaysOff)
        self.updateGeometry()

    def sizeHint(self) -> QSize:
        document, block = self.document(), self.document().begin()
        height, lines = 0.0, 0
        while block.isValid() and lines < self._most:  # Chinese lines are taller than the font says.
            height += self.blockBoundingRect(block).height()
            lines += max(block.lineCount(), 1)
            block = block.next()
        margin = document.documentMargin()
        height -= 0 if block.isValid() else margin
        height *= max(self._lines, min(lines, self._most)) / max(lines, 1)
        return QSize(120, round(height + 2 * margin + 2 * self.frameWidth() + 1))

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if event.size().width() != event.oldSize().width():
            self.updateGeometry()

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.sizeHint().height())

    def event(self, event: QEvent) -> bool:
        if (is_undo_override(event) and self._assist.shares_undo) or is_export_override(event):
            event.ignore()
            return True
        return super().event(event)

    def focusOutEvent(self, event: QFocusEvent) -> None:
        """As in a box of one line, the selection goes. It would look as if typing still went here."""
        super().focusOutEvent(event)
        if event.reason() in (Qt.FocusReason.MouseFocusReason, Qt.FocusReason.TabFocusReason):
            (cursor := self.textCursor()).clearSelection()
            self.setTextCursor(cursor)

    def focusNextPrevChild(self, next: bool) -> bool:
        return not (self._is_suggesting() or (next and self._is_indenting())) and super().focusNextPrevChild(next)

    def _is_indenting(self) -> bool:
        """Tab indents Python at the start of a later line, and anywhere else moves on to the next field."""
        _, newline, line = self._before().rpartition("\n")
        return self._language == "python" and bool(newline) and not line.strip() and not self.isReadOnly()

    def _is_suggesting(self) -> bool:
        return self._suggestions is not None and self._suggestions.list.isVisible()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, modifiers = event.key(), event.modifiers()
        if self._is_suggesting() and key in (*_ENTER, Qt.Key.Key_Tab, Qt.Key.Key_Escape):
            event.ignore()
        elif key == Qt.Key.Key_Space and modifiers == Qt.KeyboardModifier.ControlModifier and not self.isReadOnly():
            self._suggest(asked=True)
        elif key in _ENTER and self._language == "python" and not self.isReadOnly():
            above = self._before().rpartition("\n")[2]
            self.insertPlainText("\n" + " " * (len(above) - len(above.lstrip()) + 4 * above.endswith(":")))
        elif key == Qt.Key.Key_Tab and self._is_indenting():
            self.insertPlainText("    ")
        elif key == Qt.Key.Key_Backspace and self._is_indenting() and not self.textCursor().hasSelection():
            column = self.textCursor().positionInBlock()
            for _ in range((column - 1) % 4 + 1 if self._before().endswith(" " * max(column, 1)) else 1):
                self.textCursor().deletePreviousChar()
        elif key in _ENTER and self._lines == 1 and not modifiers & Qt.KeyboardModifier.ShiftModifier:
            event.ignore()
        else:
            super().keyPressEvent(event)
            if (event.text().isprintable() and event.text() and not self.isReadOnly()) or self._is_suggesting():
                self._suggest()

    def _around(self, offset: int) -> str:
        cursor = self.textCursor()
        at = cursor.position()
        cursor.setPosition(at)
        end = self.document().characterCount() - 1
        cursor.setPosition(max(0, min(at + offset, end)), QTextCursor.MoveMode.KeepAnchor)
        return cursor.selectedText().replace("\u2029", "\n")

    def _before(self) -> str:
        return self._around(-_LOOK_AROUND)

    def _code_before(self) -> str | None:
        """The part of an expression before the cursor, or None if the cursor is in plain text."""
        before = self._before()
        if self._language == "expression":
            return before
        start = max(before.rfind("{{"), before.rfind("{%"))
        is_open = self._language == "template" and start > max(before.rfind("}"), -1)
        return before[start + 2 :] if is_open else None

    def _suggest(self, asked: bool = False) -> None:
        code = self._code_before()
        if code is None and asked and self._language == "template":
            self.insertPlainText("{{ ")
            code = ""
        self._suggestions = suggestions = self._suggestions or self._make_suggestions()
        word = _WORD.search((code or "")[-200:])
        assert word
        begun = asked or word[0] or (self._language == "template" and not (code or "").strip())
        if code is None or not begun or word[2][:1].isdigit() or {'"', "'"} & set(_QUOTED.sub("", code)):
            suggestions.list.hide()
            return
        if word[1]:
            options = [Suggestion(*pair) for pair in (_COMMON_FILTERS | _other_filters(self._assist)).items()]
        else:
            options = [Suggestion(name.text, _about(name.type, name.origin)) for name in self._assist.names()]
            known, state = {option.text for option in options}, self._assist.last_state() or {}
            seen = (field for option in options for field in _fields(option.text, state.get(option.text)))
            options += [field for field in islice(seen, _MOST_FIELDS) if field.text not in known]
        caret = self.cursorRect()
        under = QRect(0, caret.top(), self.width(), caret.height() + 8)
        suggestions.offer(options, word[2], under, choose_first=True)

    def _make_suggestions(self) -> Suggestions:
        suggestions = Suggestions(self)
        suggestions.activated.connect(self._complete)
        return suggestions

    def _complete(self, text: str) -> None:
        before, after = self._before(), self._around(_LOOK_AROUND)
        word = _WORD.search(before[-200:])
        assert word
        unclosed = before.rfind("{{") > before.rfind("{%") and "}}" not in after.partition("{{")[0]
        cursor = self.textCursor()
        cursor.setPosition(cursor.position() - qt_length(word[2]), QTextCursor.MoveMode.KeepAnchor)
        space = " " if before.removesuffix(word[2]).endswith(("{{", "|")) else ""
        cursor.insertText(space + text + (" }}" if unclosed and self._language == "template" else ""))
        self.setTextCursor(cursor)

    def insert_name(self, name: str) -> None:
        self.setFocus()
        self.insertPlainText(name if self._code_before() is not None else "{{ " + name + " }}")


def _other_filters(assist: Assist) -> dict[str, str]:
    return {name: "" for name in assist.filters if name not in _COMMON_FILTERS and name[1:] and name[0] != "_"}


def _fields(name: str, value: Json) -> Iterator[Suggestion]:
    """The fields that a value had in the last run. No schema tells those of a tool's result."""
    if isinstance(value, list) and value:
        name, value = f"{name}[0]", value[0]
    for key, inner in value.items() if isinstance(value, dict) else ():
        yield Suggestion(f"{name}.{key}" if key.isidentifier() else f"{name}[{key!r}]", brief(inner))


def _about(kind: str, origin: str) -> str:
    return f"{origin} · {kind}" if kind else origin
