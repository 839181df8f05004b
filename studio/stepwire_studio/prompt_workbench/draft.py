"""The prompt as it is being edited. The graph does not change until it is kept."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QSizePolicy, QTabWidget, QWidget

from stepwire.values import Json
from stepwire.values.updates import REMOVE, as_list, with_value
from stepwire_studio.forms import Assist, Editor, TextEditor
from stepwire_studio.forms.base import Schema, column, line, small
from stepwire_studio.forms.examples import ExamplesEditor
from stepwire_studio.forms.form import title_of
from stepwire_studio.forms.scroller import Scroller


class Draft(QTabWidget):
    """A tab for each setting of the prompt."""

    changed = Signal()

    def __init__(self, settings: dict[str, Json], parts: Mapping[str, Schema], assist: Assist) -> None:
        """`parts` are those of the node's `settings` that make up its prompt."""
        super().__init__()
        self.settings, self._parts, self._assist = settings, parts, assist
        self._editors: dict[str, Editor] = {}
        for name, schema in parts.items():
            self.addTab(
                self._examples(name, schema) if schema["x-editor"] == "examples" else self._text(name, schema), ""
            )
            self._editors[name].name_for_readers(title_of(name, schema))
            self._editors[name].edited.connect(partial(self._edited, name))
        self.take(settings)

    def take(self, settings: dict[str, Json]) -> None:
        self.settings = settings
        for name, editor in self._editors.items():
            value = settings.get(name, REMOVE)
            editor.set_value(value if editor.fits(value) else REMOVE)
        self._show_titles()
        self.changed.emit()

    def focus(self, setting: str) -> None:
        name = setting if setting in self._parts else next(iter(self._parts))
        self.setCurrentIndex(list(self._parts).index(name))
        self._editors[name].setFocus()

    def _text(self, name: str, schema: Schema) -> QWidget:
        self._editors[name] = editor = TextEditor("template", 3, "", self._assist, empty=REMOVE)
        editor.box.fill_its_room()
        editor.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        page = QWidget()
        layout = column(page)
        layout.setContentsMargins(0, 8, 0, 0)
        layout.addLayout(line(small(f"{schema['description']} Type {{{{ to use a value."), editor.accessory))
        layout.addWidget(editor, 1)
        return page

    def _examples(self, name: str, schema: Schema) -> QWidget:
        self._editors[name] = editor = ExamplesEditor(schema, self._assist)
        page = Scroller()
        page.column.addWidget(small(schema["description"]))
        page.column.addWidget(editor)
        return page

    def _edited(self, name: str, value: Any, typing: bool) -> None:
        self.settings = with_value(self.settings, name, value or REMOVE)
        self._show_titles()
        self.changed.emit()

    def _show_titles(self) -> None:
        """A tab that is out of sight still says whether there is anything in it."""
        for number, (name, schema) in enumerate(self._parts.items()):
            value = self.settings.get(name)
            amount = len(as_list(value)) if schema["x-editor"] == "examples" else 0
            self.setTabText(number, title_of(name, schema) + (f" ({amount})" if amount else "" if value else " (none)"))
