"""The editor of prompts, expressions, code and plain text. It grows with its text."""

import re
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QRect, QSize, Qt, QTimer
from PySide6.QtGui import QKeyEvent, QTextCursor
from PySide6.QtWidgets import QMenu, QPlainTextEdit, QSizePolicy

from stepwire.errors import Failure
from stepwire.graph.sandbox import ENVIRONMENT
from stepwire.graph.templates import MISSING, expression, template
from stepwire.values import as_text as value_text
from stepwire_studio import theme, widgets
from stepwire_studio.document import REMOVE, as_text
from stepwire_studio.panels.editors.base import Assist, Disclosure, Editor, is_undo_override, menu_under, small_button
from stepwire_studio.panels.editors.highlight import Highlighter, qt_length
from stepwire_studio.panels.editors.suggestions import Suggestion, Suggestions

_WORD = re.compile(r"(\|\s*)?([\w.]*)$")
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
_TESTS = {
    "Contains a word": "'word' in {} | lower",
    "Equals": "{} == 'value'",
    "Is a number above": "{} | float > 100",
    "Is longer than": "{} | length > 80",
}
_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_NAMES_IN_MENU = 25
_PREVIEW_CHARACTERS = 4000
_LOOK_AROUND = 2000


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

    def minimumSizeHint(self) -> QSize:
        return QSize(40, self.sizeHint().height())

    def event(self, event: QEvent) -> bool:
        if is_undo_override(event) and self._assist.shares_undo:
            event.ignore()
            return True
        return super().event(event)

    def focusNextPrevChild(self, next: bool) -> bool:
        return not self._is_suggesting() and super().focusNextPrevChild(next)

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
            options = [Suggestion(*pair) for pair in (_COMMON_FILTERS | _other_filters()).items()]
        else:
            options = [Suggestion(name.text, _about(name.type, name.origin)) for name in self._assist.names()]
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


def _other_filters() -> dict[str, str]:
    return {name: "" for name in ENVIRONMENT.filters if name not in _COMMON_FILTERS and len(name) > 1}


def _about(kind: str, origin: str) -> str:
    return f"{origin} · {kind}" if kind else origin


class TextEditor(Editor):
    """`empty` is the value of an empty box, and `default` the text to show while the setting is not there."""

    takes = (str,)

    def __init__(
        self,
        language: str = "plain",
        lines: int = 1,
        placeholder: str = "",
        assist: Assist | None = None,
        *,
        empty: Any = "",
        default: str = "",
        preview: bool = False,
    ) -> None:
        super().__init__(spacing=2)
        self._language, self._assist, self._empty, self._default = language, assist or Assist(), empty, default
        self._showing = False
        self.box = TextBox(language, lines, self._assist)
        self.box.setPlaceholderText(placeholder)
        self.box.document().contentsChange.connect(self._typed)
        self.hold(self.box)
        self._text = ""
        if language in ("template", "expression"):
            self.accessory = small_button("code-braces", "Insert a value", self._offer_names)
        self._preview = _Preview(self, language, self._assist) if preview else None

    def fits(self, value: Any) -> bool:
        return super().fits(value) or (isinstance(value, list) and all(isinstance(line, str) for line in value))

    def show_value(self) -> None:
        self._showing = True
        self.box.show_text(self._default if self.value is REMOVE else self.to_text(self.value))
        self._showing, self._text = False, self.box.text()
        if self._preview:
            self._preview.refresh_soon()

    def to_text(self, value: Any) -> str:
        return as_text(value)

    def from_text(self, text: str) -> Any:
        return text or self._empty

    def _typed(self) -> None:
        if not self._showing and (text := self.box.text()) != self._text:
            self._text = text
            self.commit(self.from_text(text), typing=True)
            if self._preview:
                self._preview.refresh_soon()

    def _offer_names(self) -> None:
        menu_under(self.accessory or self, self.fill_with_names)

    def fill_with_names(self, menu: QMenu) -> None:
        names = self._assist.names()[:_NAMES_IN_MENU]
        for name in names:
            title = widgets.literal(f"{name.text}\t{name.origin[:40]}")
            if self._language != "expression":
                menu.addAction(title, partial(self.box.insert_name, name.text))
                continue
            tests = menu.addMenu(widgets.literal(name.text))
            tests.addAction("Insert the name", partial(self.box.insert_name, name.text))
            tests.addSeparator()
            for label, test in _TESTS.items():
                tests.addAction(label, partial(self._use_test, test.format(name.text)))
        if not names:
            menu.addAction("No values yet: wire a node to this one, or add an input").setEnabled(False)

    def _use_test(self, test: str) -> None:
        """Replace the expression, with the part that is only an example selected."""
        self.commit(test)
        self.box.setFocus()
        example = list(re.finditer(r"(?<=')\w+(?=')|\d+$", test))[-1]
        cursor = self.box.textCursor()
        cursor.setPosition(example.start())
        cursor.setPosition(example.end(), QTextCursor.MoveMode.KeepAnchor)
        self.box.setTextCursor(cursor)


class _Preview(Disclosure):
    """A template filled from the state that its node saw in the last run."""

    def __init__(self, editor: TextEditor, language: str, assist: Assist) -> None:
        super().__init__("With the last run's values")
        self._editor, self._parse, self._assist = editor, expression if language == "expression" else template, assist
        self._filled: TextBox | None = None
        self._timer = QTimer(self, singleShot=True, interval=80)
        self._timer.timeout.connect(self._refresh)
        editor.column.addWidget(self)
        self.hide()
        self.set_open(True)
        self.opened.connect(self._refresh)
        assist.preview_changed.connect(self.refresh_soon)

    def refresh_soon(self) -> None:
        self._timer.start()

    def _refresh(self) -> None:
        text = self._fill()
        self.setVisible(text is not None)
        if text is not None and not self._filled:
            self._filled = TextBox(most=8)
            self._filled.setReadOnly(True)
            self._filled.setAccessibleName("Preview")
            widgets.set_role(self._filled, "preview")
            self._editor.column.addWidget(self._filled)
        if self._filled:
            self._filled.setVisible(text is not None and self.is_open)
            self._filled.show_text(text or "")

    def _fill(self) -> str | None:
        source = self._editor.box.text()
        if not source or not self._editor.isVisible() or (state := self._assist.last_state()) is None:
            return None
        try:
            if not (parsed := self._parse(source)) or not parsed.names:
                return None
            text = value_text(parsed.render(lambda name: state.get(name, MISSING))) if self.is_open else ""
        except Failure as failure:
            return f"Cannot be filled. {failure.message}"
        more = len(text) - _PREVIEW_CHARACTERS
        return text if more <= 0 else f"{text[:_PREVIEW_CHARACTERS]}\n… and {more:,} more characters"
