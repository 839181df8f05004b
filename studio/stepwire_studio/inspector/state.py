"""A graph's inputs and the other keys of its state."""

from functools import partial
from typing import Any

from stepwire.graph.editing import edits, fragments
from stepwire.graph.model import StateKey
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio.forms import Editor, Form, ValueEditor, schema_of
from stepwire_studio.forms.base import Disclosure, Schema
from stepwire_studio.forms.file import holds_files
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.simple import Choice, LineEditor, NameField, Toggle, number_or_text
from stepwire_studio.inspector.subject import Subject

_FILES = "files"
"""Stands in the list of types for an array whose items are files."""
_TYPES = [
    ("string", "Text"),
    ("number", "Number"),
    ("integer", "Integer"),
    ("boolean", "Yes or no"),
    ("array", "List"),
    ("object", "Object"),
    ("file", "File"),
    (_FILES, "Files"),
    (REMOVE, "Anything"),
]
_WITH_CHOICES = ("string", "number", "integer", "array", None)
_MERGED = {"append": ("array",), "sum": ("number", "integer"), "update": ("object",)}
_ORDER = ("description", "choices", "default", "merge", "scope", "ttl", "constant", "input")
_RARE_FOR_AN_INPUT = ("merge", "scope", "ttl", "constant")


class _Choices(ListEditor):
    def __init__(self, subject: Subject) -> None:
        super().__init__(partial(_OneChoice, subject, self), "choice", ordered=True)
        self.of_numbers = False


class _OneChoice(LineEditor):
    takes = (object,)

    def __init__(self, subject: Subject, choices: _Choices) -> None:
        super().__init__(subject, "A value that may be given", "")
        self._choices = choices

    def from_text(self, text: str) -> Any:
        return number_or_text(text) if self._choices.of_numbers else text


class _KeyEditor(Editor):
    """The type stands in the heading, and the rest unfolds below."""

    composite = True

    def __init__(self, subject: Subject, is_input: bool) -> None:
        super().__init__()
        self._subject, self._is_input = subject, is_input
        self._type = self.accessory = Choice(_TYPES)
        self._type.setFixedWidth(98)
        self._type.edited.connect(self._retyped)
        self.fold = Disclosure("")
        self.fold.opened.connect(self.show_value)
        self._form: Form | None = None

    def name_for_readers(self, name: str) -> None:
        self._type.name_for_readers(f"{name} type")
        self.fold.setAccessibleName(f"{name} settings")
        self.fold.setToolTip("Description, choices and default" if self._is_input else "Default, merge rule and more")

    def show_value(self) -> None:
        key = as_dict(self.value)
        self._type.set_value(_FILES if key.get("items") == "file" else key.get("type", REMOVE))
        self.setVisible(self.fold.is_open)
        if not self.fold.is_open:
            return
        form = self._form = self._form or self._make_form()
        default, choices = form.fields["default"].editor, form.fields["choices"].editor
        assert isinstance(default, ValueEditor) and isinstance(choices, _Choices)
        kind, has_files = key.get("type"), holds_files(key)
        default.expect({"type": kind} | ({"enum": key["choices"]} if key.get("choices") and kind != "array" else {}))
        choices.of_numbers = kind in ("number", "integer")
        form.set_value(key)
        form.fields["choices"].setVisible(
            "choices" in key or (self._is_input and kind in _WITH_CHOICES and not has_files)
        )
        form.fields["default"].setVisible(not has_files or bool(key.get("default")))
        self._optional.setVisible(has_files and self._is_input)
        self._optional.set_value("default" in key)

    def _make_form(self) -> Form:
        settings = schema_of(StateKey, ttl="Expires after")["properties"]
        settings = {name: settings[name] for name in (*_ORDER, *settings) if name not in ("type", "items")}
        settings["ttl"] = settings["ttl"] | {"x-shown_when": {"scope": ["conversation"]}}
        settings["alias"] = settings["alias"] | {"x-shown_when": {"input": []}}
        for name in _RARE_FOR_AN_INPUT if self._is_input else ():
            settings[name] = settings[name] | {"x-advanced": True}
        form = Form({"properties": settings}, self._subject, special=self._special_editor, terse=True)
        form.changed.connect(self._changed)
        self._optional = Toggle("Optional")
        self._optional.edited.connect(self._make_optional)
        form.add_before_more(self._optional)
        self.column.addWidget(form)
        return form

    def _special_editor(self, name: str, schema: Schema) -> Editor | None:
        return _Choices(self._subject) if name == "choices" else None

    def _make_optional(self, optional: bool) -> None:
        """A file cannot be a default, so having none is the only one."""
        nothing: Any = [] if self.value.get("items") else None
        self._changed("default", nothing if optional else REMOVE, False)

    def _retyped(self, kind: Any) -> None:
        key = with_value(as_dict(self.value), "type", "array" if kind == _FILES else kind)
        key = with_value(key, "items", "file" if kind == _FILES else REMOVE)
        if holds_files(key):
            key = {name: value for name, value in key.items() if name not in ("choices", "default")}
        self.commit(key)

    def _changed(self, name: str, value: Any, typing: bool) -> None:
        key = with_value(as_dict(self.value), name, value)
        if name == "merge" and value in _MERGED and key.get("type") not in _MERGED[value]:
            key |= {"type": _MERGED[value][0]}
        if name == "scope" and value != "conversation":
            key = with_value(key, "ttl", REMOVE)
        self.commit(key, typing)


class KeysEditor(MappingEditor):
    """Its value is the whole state, of which it shows either the inputs or the rest."""

    def __init__(self, subject: Subject, *, inputs: bool) -> None:
        new = {"type": "string", "input": True} if inputs else {}
        super().__init__(partial(_KeyEditor, subject, inputs), "input" if inputs else "key", new)
        self._subject, self._inputs = subject, inputs

    def entries(self) -> list[tuple[str, Any]]:
        return [(name, key) for name, key in super().entries() if bool(as_dict(key).get("input")) == self._inputs]

    def arrange(self, row: Row, number: int) -> None:
        assert isinstance(row.editor, _KeyEditor)
        row.name = NameField(self.rename, f"{self.noun.capitalize()} name")
        row.as_card(row.name, row.editor.accessory, self.remover(number), icon=row.editor.fold)

    def rename(self, old: str, new: str) -> None:
        """Giving a new key the name of a node's result declares that result."""
        document = self._subject.document
        graph = document.graph
        results = set(map(graph.result_key, graph.nodes))
        if (
            new in results
            and not self._inputs
            and not (old in results or old in fragments.keys_used(graph, graph.nodes))
        ):
            super().rename(old, new)
        else:
            document.rename_key(old, new)

    def add(self) -> None:
        wanted = "question" if self._inputs and not self.entries() else "value"
        self.put(edits.fresh_name(wanted, self._subject.document.graph.names()), self.new)
