"""The editor of a text setting."""

import re
from functools import partial
from typing import Any

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QMenu

from stepwire.values import brief
from stepwire.values.updates import REMOVE, joined_lines
from stepwire_studio import widgets
from stepwire_studio.forms.base import Assist, Editor, menu_under, small_button
from stepwire_studio.forms.preview import Preview
from stepwire_studio.forms.text_box import TextBox

_TESTS = (
    ("Contains a word", "'word' in {} | lower", ("string",)),
    ("Is a certain text", "{} == 'text'", ("string",)),
    ("Is longer than", "{} | length > 80", ("string",)),
    ("Is above", "{} | float > 100", ("string", "number", "integer")),
    ("Is below", "{} | float < 100", ("string", "number", "integer")),
    ("Has more items than", "{} | length > 0", ("array",)),
    ("Is true", "{}", ("boolean",)),
    ("Is false or empty", "not {}", ("boolean", "string", "array")),
)
_NO_VALUES = "No values yet: wire a node to this one, or add an input"
_MOST_IN_MENU = 25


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
        return joined_lines(value)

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
        names = self._assist.names()[:_MOST_IN_MENU]
        for name in names:
            menu.addAction(
                widgets.literal(f"{name.text}\t{name.origin[:40]}"), partial(self.box.insert_name, name.text)
            )
        if not names:
            menu.addAction(_NO_VALUES).setEnabled(False)

    def fill_with_tests(self, menu: QMenu) -> None:
        """Ready-made expressions, for those who do not know the language yet."""
        names = [name for name in self._assist.names() if name.type != "object"][:_MOST_IN_MENU]
        for name in names:
            tests = menu.addMenu(widgets.literal(name.text))
            for choice in name.choices[:_MOST_IN_MENU]:
                tests.addAction(
                    widgets.literal(f"Is {brief(choice)}"), partial(self.commit, f"{name.text} == {choice!r}")
                )
            for label, test, types in () if name.choices else _TESTS:
                if name.type in ("", *types):
                    tests.addAction(label, partial(self._use_test, test.format(name.text)))
        if not names:
            menu.addAction(_NO_VALUES).setEnabled(False)

    def _use_test(self, test: str) -> None:
        """The part that is only an example is left selected, to be typed over."""
        self.commit(test)
        self.box.setFocus()
        if example := re.search(r"(?<=')\w+(?=')|(?<= )\d+$", test):
            cursor = self.box.textCursor()
            cursor.setPosition(example.start())
            cursor.setPosition(example.end(), QTextCursor.MoveMode.KeepAnchor)
            self.box.setTextCursor(cursor)
