"""Editors of lists and of named values: rows that can be added, moved and removed."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QToolButton, QWidget

from stepwire.values.updates import REMOVE, EditError, as_dict, as_list, numbered_name, with_value
from stepwire_studio import widgets
from stepwire_studio.forms.base import Editor, column, discard, line, link, small_button
from stepwire_studio.forms.scroller import COMES_LAST
from stepwire_studio.forms.simple import NameField

_PAGE = 30


class Row(QFrame):
    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self.editor = editor
        editor.setParent(self)
        self.name: NameField | None = None

    def as_card(self, *heading: QWidget | None, icon: QWidget | None = None) -> None:
        widgets.set_role(self, "card")
        layout = column(self)
        layout.setContentsMargins(6, 6, 6, 6)
        layout.addLayout(line(icon, *heading, grow=1, spacing=3))
        layout.addWidget(self.editor)
        for button in heading:  # Otherwise Tab and a typed space would remove the card that was just named.
            if isinstance(button, QToolButton):
                button.setProperty(COMES_LAST, True)

    def as_line(self, *buttons: QWidget | None) -> None:
        self.setLayout(layout := line(self.name or self.editor, spacing=2))
        for button in filter(None, buttons):
            button.setFixedHeight(self.fontMetrics().height() + 13)
            layout.addWidget(button, 0, Qt.AlignmentFlag.AlignTop)


class Rows(Editor):
    """Rows are kept by position and given new values, so a refresh keeps the focus where it is."""

    composite = True

    def __init__(self, make: Callable[[], Editor], noun: str) -> None:
        super().__init__(spacing=4)
        self._make, self.noun = make, noun
        self.rows: list[Row] = []
        self._most = _PAGE
        self._list = column()
        self.column.addLayout(self._list)
        self._more = link("Show more", self._show_more, "chevron-down")
        self.column.addWidget(self._more)
        self.adder = link(f"Add {noun}", self.add)
        self.hold(self.adder)

    def name_for_readers(self, name: str) -> None:
        self.setAccessibleName(name)

    def entries(self) -> list[tuple[str, Any]]:
        """The name and the value of each row."""
        raise NotImplementedError

    def arrange(self, row: Row, number: int) -> None:
        raise NotImplementedError

    def add(self) -> None:
        raise NotImplementedError

    def remove(self, number: int) -> None:
        self.change(number, REMOVE, False)

    def change(self, number: int, value: Any, typing: bool) -> None:
        raise NotImplementedError

    def remover(self, number: int) -> QToolButton:
        return small_button("close", f"Remove this {self.noun}", partial(self.remove, number))

    def _show_more(self) -> None:
        self._most += _PAGE
        self.show_value()

    def show_value(self) -> None:
        entries = self.entries()
        shown = entries[: self._most]
        while len(self.rows) > len(shown):
            discard(self.rows.pop())
        for number, (name, value) in enumerate(shown):
            if number == len(self.rows):
                self.rows.append(row := Row(self._make()))
                row.editor.name_for_readers(f"{self.noun} {number + 1}".capitalize())
                row.editor.edited.connect(partial(self.change, number))
                self.arrange(row, number)
                self._list.addWidget(row)
            self.show_row(self.rows[number], name, value)
            self.rows[number].show()
        self._more.setVisible(len(entries) > len(shown))
        first = self.rows[0] if self.rows else None
        self.setFocusProxy((first.name or first if first.editor.isHidden() else first.editor) if first else self.adder)

    def show_row(self, row: Row, name: str, value: Any) -> None:
        row.editor.set_value(value)
        if row.name:
            row.name.show_name(name)

    def focus_last(self) -> None:
        if len(self.entries()) > self._most:
            self._most = len(self.entries())
            self.show_value()
        if self.rows:
            row = self.rows[-1]
            (row.name or row.editor).setFocus()
            if row.name:
                row.name.selectAll()


class ListEditor(Rows):
    takes = (list,)

    def __init__(self, make: Callable[[], Editor], noun: str = "item", new: Any = "", ordered: bool = False) -> None:
        super().__init__(make, noun)
        self.new, self._ordered = new, ordered
        self._down: QToolButton | None = None

    def entries(self) -> list[tuple[str, Any]]:
        return [("", item) for item in as_list(self.value)]

    def arrange(self, row: Row, number: int) -> None:
        row.as_line(row.editor.accessory, self.mover(number), self.remover(number))

    def mover(self, number: int) -> QToolButton | None:
        if not self._ordered:
            return None
        if number:
            return small_button("arrow-up", "Move up", partial(self._swap, number))
        self._down = small_button("arrow-down", "Move down", partial(self._swap, 1))
        return self._down

    def show_value(self) -> None:
        super().show_value()
        if self.rows and self._down:
            self._down.setVisible(len(self.rows) > 1)

    def _swap(self, number: int) -> None:
        items = list(self.value)
        items[number - 1 : number + 1] = reversed(items[number - 1 : number + 1])
        self.commit(items)

    def add(self) -> None:
        self.append(self.new)

    def append(self, item: Any) -> None:
        self.commit([*as_list(self.value), item])
        self.focus_last()

    def change(self, number: int, value: Any, typing: bool) -> None:
        self.commit(with_value(self.value, (number,), value), typing)


class MappingEditor(Rows):
    takes = (dict,)

    def __init__(self, make: Callable[[], Editor], noun: str = "entry", new: Any = "") -> None:
        super().__init__(make, noun)
        self.new = new

    def entries(self) -> list[tuple[str, Any]]:
        return list(as_dict(self.value).items())

    def arrange(self, row: Row, number: int) -> None:
        row.name = NameField(self.rename, f"{self.noun.capitalize()} name")
        row.as_card(row.name, row.editor.accessory, self.remover(number))

    def rename(self, old: str, new: str) -> None:
        if not new:
            raise EditError("It needs a name.")
        if new in self.value:
            raise EditError(f"There is already a “{new}”.")
        self.commit({new if name == old else name: value for name, value in self.value.items()})

    def add(self) -> None:
        self.put(numbered_name(self.noun.replace(" ", "_"), as_dict(self.value)), self.new)

    def put(self, name: str, value: Any) -> None:
        self.commit(as_dict(self.value) | {name: value})
        self.focus_last()

    def change(self, number: int, value: Any, typing: bool) -> None:
        self.commit(with_value(self.value, (self.entries()[number][0],), value), typing)
