"""The editor of a text setting."""

import re
from functools import partial
from typing import Any

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QMenu

from stepwire_studio import widgets
from stepwire_studio.document import REMOVE, as_text
from stepwire_studio.panels.editors.base import Assist, Editor, menu_under, small_button
from stepwire_studio.panels.editors.preview import Preview
from stepwire_studio.panels.editors.text_box import TextBox

_TESTS = {
    "Contains a word": "'word' in {} | lower",
    "Equals": "{} == 'value'",
    "Is a number above": "{} | float > 100",
    "Is longer than": "{} | length > 80",
}
_NAMES_IN_MENU = 25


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
        self.preview = Preview(self.box, self._assist, bare=language == "expression") if preview else None
        if self.preview:
            self.column.addWidget(self.preview)

    def fits(self, value: Any) -> bool:
        return super().fits(value) or (isinstance(value, list) and all(isinstance(line, str) for line in value))

    def show_value(self) -> None:
        self._showing = True
        self.box.show_text(self._default if self.value is REMOVE else self.to_text(self.value))
        self._showing, self._text = False, self.box.text()
        if self.preview:
            self.preview.refresh_soon()

    def to_text(self, value: Any) -> str:
        return as_text(value)

    def from_text(self, text: str) -> Any:
        return text or self._empty

    def _typed(self) -> None:
        if not self._showing and (text := self.box.text()) != self._text:
            self._text = text
            self.commit(self.from_text(text), typing=True)
            if self.preview:
                self.preview.refresh_soon()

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
