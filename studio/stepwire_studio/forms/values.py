"""The editor of any JSON value, with a switch for its type."""

import json
from functools import partial
from typing import Any

from PySide6.QtWidgets import QMenu, QWidget

from stepwire.errors import StepwireError
from stepwire.graph.file import parse_json
from stepwire.values import as_text, type_name
from stepwire.values.updates import REMOVE, as_dict, as_list
from stepwire_studio import theme
from stepwire_studio.forms.base import Assist, Editor, Schema, discard, line, menu_under, small, small_button
from stepwire_studio.forms.rows import ListEditor, MappingEditor
from stepwire_studio.forms.simple import Choice, Segments, number_or_text, options_of
from stepwire_studio.forms.text import TextEditor

_KINDS = {
    "choice": ("One of the choices", "format-list-checks"),
    "string": ("Text", "format-text"),
    "number": ("Number", "numeric"),
    "boolean": ("True or false", "toggle-switch-outline"),
    "array": ("List", "format-list-bulleted"),
    "object": ("Named values", "file-tree-outline"),
    "null": ("Nothing (null)", "circle-off-outline"),
    "json": ("JSON", "code-json"),
}
_MOST_PARTS = 150


class _Number(TextEditor):
    def to_text(self, value: Any) -> str:
        return "" if value is None else as_text(value)

    def from_text(self, text: str) -> Any:
        return number_or_text(text) if text else super().from_text(text)


class JsonEditor(TextEditor):
    """Text that is not yet JSON stays in the box, flagged, while the value stays the last good one."""

    def __init__(self, assist: Assist) -> None:
        super().__init__("python", 3, assist=assist)
        self._fault = small(role="error")
        self.column.addWidget(self._fault)

    def show_value(self) -> None:
        super().show_value()
        self._fault.hide()

    def to_text(self, value: Any) -> str:
        return json.dumps(value, ensure_ascii=False, indent=2)

    def from_text(self, text: str) -> Any:
        try:
            value = parse_json(text, "Not applied yet")
        except StepwireError as error:
            self._fault.setText(str(error))
            self._fault.show()
            return self.value
        self._fault.hide()
        return value


class _Nothing(Editor):
    def __init__(self) -> None:
        super().__init__()
        self.column.addWidget(small("Nothing (null)"))

    def show_value(self) -> None:
        pass


class ValueEditor(Editor):
    """`schema` says which type to offer first. An `optional` value can be left out."""

    def __init__(
        self,
        assist: Assist | None = None,
        schema: Schema | None = None,
        *,
        templates: bool = False,
        optional: bool = False,
    ) -> None:
        super().__init__()
        self._assist, self._templates, self._optional = assist or Assist(), templates, optional
        self._schema = schema or {}
        self._kind = self._label = ""
        self.inner: Editor | None = None
        self._names = small_button("code-braces", "Insert a value", self._offer_names)
        self._switch = small_button("format-text", "Change the type", lambda: menu_under(self._switch, self._kinds))
        self.accessory = QWidget()
        self.accessory.setLayout(line(self._names, self._switch, spacing=0))

    def expect(self, schema: Schema) -> None:
        if schema != self._schema:
            self._schema, self._kind, self._shown = schema, "", False

    def name_for_readers(self, name: str) -> None:
        self._label = name
        if self.inner:
            self.inner.name_for_readers(name)

    def show_value(self) -> None:
        keeps_json = self._kind == "json" and self.inner is not None and self.inner.hasFocus()
        self._use("json" if keeps_json else self._kind_of(self.value))

    def _kind_of(self, value: Any) -> str:
        wanted = str(self._schema.get("type")).replace("integer", "number")
        if (choices := as_list(self._schema.get("enum"))) and (value is REMOVE or value in choices):
            return "choice"
        if value is REMOVE or (isinstance(value, str) and wanted == "number"):
            return wanted if wanted in _KINDS else "string"
        return "json" if _is_large(value) else type_name(value).replace("integer", "number")

    def _use(self, kind: str) -> None:
        if kind != self._kind or not self.inner:
            discard(self.inner)
            self._kind, self.inner = kind, self._make(kind)
            self.inner.edited.connect(self._changed)
            self.inner.name_for_readers(self._label)
            if self.inner.accessory:
                self.inner.accessory.deleteLater()
            self.hold(self.inner)
            self._names.setVisible(self._templates and kind in ("string", "number"))
            self._switch.setIcon(theme.icon(_KINDS[kind][1], "muted"))
            self._switch.setToolTip(f"{_KINDS[kind][0]}. Click to change the type.")
        self.inner.set_value(self.value)
        self.inner.show()

    def _changed(self, value: Any, typing: bool) -> None:
        self.value = value
        self.edited.emit(value, typing)

    def _make(self, kind: str) -> Editor:
        language, empty = "template" if self._templates else "plain", REMOVE if self._optional else ""
        default = self._schema.get("default")
        hint = "" if default is None else as_text(default)
        part = partial(ValueEditor, self._assist, templates=self._templates)
        match kind:
            case "choice":
                unset = [(REMOVE, f"Default ({hint})" if hint else "Not set")] if self._optional else []
                return Choice(unset + options_of(self._schema["enum"], pretty=False))
            case "string":
                hint = hint or ("Text, or {{ a value }}" if self._templates else "")
                return TextEditor(language, 1, hint, self._assist, empty=empty)
            case "number":
                hint = hint or ("A number, or {{ a value }}" if self._templates else "A number")
                return _Number(language, 1, hint, self._assist, empty=empty)
            case "boolean":
                return Segments([(True, "True"), (False, "False")], default)
            case "array":
                return ListEditor(partial(part, as_dict(self._schema.get("items"))))
            case "object":
                return MappingEditor(part)
        return _Nothing() if kind == "null" else JsonEditor(self._assist)

    def _offer_names(self) -> None:
        if isinstance(self.inner, TextEditor):
            menu_under(self._names, self.inner.fill_with_names)

    def _kinds(self, menu: QMenu) -> None:
        for kind, (text, icon) in _KINDS.items():
            if kind != "choice" or self._schema.get("enum"):
                shown = "Text, or a value from the state" if kind == "string" and self._templates else text
                color = "link" if kind == self._kind else "muted"
                menu.addAction(theme.icon(icon, color), shown, partial(self.switch_to, kind))
        if self._optional:
            menu.addSeparator()
            menu.addAction("Leave it out", partial(self.commit, REMOVE))

    def switch_to(self, kind: str) -> None:
        if kind != self._kind:
            self.value = self._converted(kind)
            self._use(kind)
            self.edited.emit(self.value, False)
        self.setFocus()

    def _converted(self, kind: str) -> Any:
        value = "" if self.value is REMOVE or self.value is None else self.value
        match kind:
            case "choice":
                return self._schema["enum"][0]
            case "string":
                return "" if value in ([], {}) else as_text(value)
            case "number":
                return 0 if isinstance(number := number_or_text(as_text(value)), str) else number
            case "boolean":
                return str(value).lower() not in ("", "0", "false", "no")
            case "array":
                return list(value.values()) if isinstance(value, dict) else as_list(value) or [value] * bool(value)
            case "object":
                return as_dict(value) or ({"value": value} if value else {})
        return None if kind == "null" or self.value is REMOVE else self.value


def _is_large(value: Any) -> bool:
    """Too many parts to give each a widget."""
    parts = [value]
    for part in parts:
        if isinstance(part, dict | list):
            if len(parts) + len(part) > _MOST_PARTS:
                return True
            parts += part.values() if isinstance(part, dict) else part
    return False
