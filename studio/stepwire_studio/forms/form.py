"""Forms made from a JSON Schema and its `x-` marks, such as `x-advanced` and `x-shown_when`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

from pydantic import BaseModel
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from stepwire.values import as_text
from stepwire.values.updates import REMOVE, as_dict, as_list, same, with_value
from stepwire_studio.forms.base import Assist, Disclosure, Editor, Schema, column
from stepwire_studio.forms.field import Field, Finding
from stepwire_studio.forms.rows import ListEditor, MappingEditor
from stepwire_studio.forms.simple import Choice, NumberEditor, Segments, Toggle, options_of
from stepwire_studio.forms.text import TextEditor
from stepwire_studio.forms.values import ValueEditor

Special = Callable[[str, Schema], Editor | None]
"""Gives the editor for a setting, by its name and schema, where the general one is not the best."""

_LINES = {"prompt": 3, "text": 2, "code": 6}
_NOUNS = {"entries": "entry", "args": "argument", "env": "variable", "stop": "text", "data": "path"}
_DEEPEST = 8


@cache
def schema_of(model: type[BaseModel], /, **titles: str) -> Schema:
    """A model's schema with each reference filled in, and each optional value as simply its type.

    `titles` gives fields other labels than the model does.
    """
    schema = model.model_json_schema()
    for name, field in schema.get("properties", {}).items():
        field |= {"title": titles[name]} if name in titles else {}
    return simplified(schema, schema.get("$defs", {}))


def simplified(schema: Schema, definitions: Schema, depth: int = 0) -> Schema:
    inner = partial(simplified, definitions=definitions, depth=depth + 1)
    if depth > _DEEPEST:
        return {}
    if "$ref" in schema:
        target = inner(as_dict(definitions.get(str(schema["$ref"]).rpartition("/")[2])))
        return target | {"description": ""} | {key: value for key, value in schema.items() if key != "$ref"}
    if options := [as_dict(option) for option in as_list(schema.get("anyOf")) if option != {"type": "null"}]:
        rest = {key: value for key, value in schema.items() if key != "anyOf"}
        return inner(options[0]) | rest | {"x-nullable": len(options) < len(schema["anyOf"])}
    parts = {key: inner(schema[key]) for key in ("items", "additionalProperties") if isinstance(schema.get(key), dict)}
    if "properties" in schema:
        parts["properties"] = {name: inner(as_dict(field)) for name, field in as_dict(schema["properties"]).items()}
    return schema | parts


def title_of(name: str, schema: Schema) -> str:
    if schema.get("title", "") not in ("", name.replace("_", " ").title()):  # Not the one that pydantic makes up.
        return str(schema["title"])
    return name.replace("_", " ").capitalize()


def editor_for(name: str, schema: Schema, assist: Assist, *, required: bool, special: Special | None = None) -> Editor:
    if special and (editor := special(name, schema)):
        return editor
    kind, default, mark = schema.get("type"), schema.get("default"), schema.get("x-template")
    if "enum" in schema:
        options = options_of(schema["enum"])
        if not schema.get("x-advanced") and len(options) <= 3 and (required or default is not None):
            return Segments(options, default)
        unset = [(REMOVE, "Default")] if default is None and not required else []
        return Choice(unset + options, REMOVE if default is None else default)
    if kind == "boolean":
        nullable = schema.get("x-nullable") and default is None
        return (
            Choice([(REMOVE, "Default"), (True, "Yes"), (False, "No")]) if nullable else Toggle(default=bool(default))
        )
    if kind in ("number", "integer"):
        return NumberEditor(assist, "" if required else "Not set" if default is None else f"{default:,g}")
    if kind == "string":
        return _text_editor(schema, assist, required)
    noun = _NOUNS.get(name, name.removesuffix("s").replace("_", " ") if name.endswith("s") else "item")
    if kind == "array" or (kind == "object" and not schema.get("properties")):
        part = as_dict(schema.get("items" if kind == "array" else "additionalProperties"))
        make = partial(editor_for, "", {"x-template": mark} | part, assist, required=True, special=special)
        new = {"object": {}, "array": [], "number": 0, "integer": 0, "boolean": False}.get(str(part.get("type")), "")
        return ListEditor(make, noun, new) if kind == "array" else MappingEditor(make, noun, new)
    if kind == "object":
        return Form(schema, assist, special=special, terse=True)
    return ValueEditor(assist, templates=bool(mark), optional=not required)


def _text_editor(schema: Schema, assist: Assist, required: bool) -> Editor:
    mark, style, default = schema.get("x-template"), schema.get("x-editor", ""), as_text(schema.get("default") or "")
    language = (
        "python" if style == "code" else "expression" if mark == "expression" else "template" if mark else "plain"
    )
    lines = _LINES.get(style, 1 + ("\n" in default))
    editor = TextEditor(
        language,
        lines,
        schema.get("description", "") if lines > 1 and not default else "",
        assist,
        empty="" if required or default else REMOVE,
        default=default,
        preview=style == "prompt",
    )
    editor.explains_itself = bool(editor.box.placeholderText())
    return editor


class Form(Editor):
    """Settings marked as advanced are folded away, and built only when they are first opened."""

    changed = Signal(str, object, bool)
    """One setting's name and new value, and whether it was typed."""

    takes = (dict,)
    composite = True

    def __init__(
        self,
        schema: Schema,
        assist: Assist | None = None,
        *,
        special: Special | None = None,
        skip: Collection[str] = (),
        terse: bool = False,
    ) -> None:
        super().__init__(spacing=6 if terse else 14)
        self._assist, self._special, self._terse = assist or Assist(), special, terse
        self.settings: dict[str, Schema] = {n: s for n, s in schema.get("properties", {}).items() if n not in skip}
        self._required = schema.get("required", ())
        self._findings: Mapping[str, Sequence[Finding]] = {}
        self.fields: dict[str, Field] = {}
        self._folded = [name for name, setting in self.settings.items() if setting.get("x-advanced")]
        for name in self.settings:
            if name not in self._folded:
                self.column.addWidget(self._field(name))
        if self.fields:
            self.setFocusProxy(next(iter(self.fields.values())))
        self.more = Disclosure("More settings")
        self._advanced = QWidget()
        self._advanced_column = column(self._advanced, self.column.spacing())
        for part in (self.more, self._advanced):
            self.column.addWidget(part)
        self._advanced.hide()
        self.more.setVisible(bool(self._folded))
        self.more.opened.connect(self._unfold)
        self.set_value({})

    def name_for_readers(self, name: str) -> None:
        self.setAccessibleName(name)

    def _field(self, name: str) -> Field:
        schema = self.settings[name]
        editor = editor_for(name, schema, self._assist, required=name in self._required, special=self._special)
        title, hint = title_of(name, schema), schema.get("description", "")
        self.fields[name] = field = Field(
            title, editor, hint, self._assist, terse=self._terse, plain=name in self._folded
        )
        field.edited.connect(partial(self._change, name))
        return field

    def _unfold(self, is_open: bool) -> None:
        for name in self._folded if is_open else ():
            if name not in self.fields:
                self._advanced_column.addWidget(self._field(name))
        self._advanced.setVisible(is_open)
        self.show_value()

    def add_before_more(self, widget: QWidget) -> None:
        self.column.insertWidget(self.column.indexOf(self.more), widget)

    def reveal(self, name: str) -> Field | None:
        if name in self._folded:
            self.more.set_open(True)
        return self.fields.get(name)

    def _change(self, name: str, value: Any, typing: bool) -> None:
        schema = self.settings[name]
        is_default = not typing and schema.get("default") is not None and same(value, schema["default"])
        is_empty = schema.get("type") in ("array", "object") and value in ([], {}) and not schema.get("default")
        if name not in self._required and (is_default or is_empty):
            value = REMOVE
        self.value = with_value(as_dict(self.value), name, value)
        whole = self.value
        self.changed.emit(name, value, typing)
        self.edited.emit(whole, typing)
        self._show_what_matters()

    def show_value(self) -> None:
        values = as_dict(self.value)
        for name, field in self.fields.items():
            if self.more.is_open or name not in self._folded:
                field.set_value(values.get(name, REMOVE))
        self._show_what_matters()

    def matters(self, name: str) -> bool:
        values, conditions = as_dict(self.value), self.settings[name].get("x-shown_when", {})
        defaults = {other: self.settings.get(other, {}).get("default") for other in conditions}
        found = {other: values.get(other, defaults[other]) for other in conditions}
        return all(found[other] in wanted if wanted else found[other] for other, wanted in conditions.items())

    def _show_what_matters(self) -> None:
        for name, field in self.fields.items():
            field.messages.set_findings(self._findings.get(name, []))
            if field.isHidden() == (shown := self.matters(name) or name in self._findings):
                field.setVisible(shown)
        changed = sum(name in as_dict(self.value) for name in self._folded)
        self.more.setText(f"More settings ({changed} set)" if changed else "More settings")

    def set_problems(self, findings: Mapping[str, Sequence[Finding]]) -> None:
        fresh = findings.keys() - self._findings.keys()
        self._findings = findings
        if not self.more.is_open and not fresh.isdisjoint(self._folded):
            self.more.set_open(True)
        self._show_what_matters()

    def missing(self) -> list[str]:
        return [name for name in self._required if name not in as_dict(self.value)]
