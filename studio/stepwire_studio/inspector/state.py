"""A graph's inputs and the other keys of its state."""

from functools import partial
from typing import Any

from stepwire.graph.editing import edits, fragments
from stepwire.graph.model import StateKey
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio.forms import Editor, Form, ValueEditor, schema_of
from stepwire_studio.forms.base import Disclosure
from stepwire_studio.forms.rows import MappingEditor, Row
from stepwire_studio.forms.simple import Choice, NameField
from stepwire_studio.inspector.subject import Subject

_TYPES = [
    ("string", "Text"),
    ("number", "Number"),
    ("integer", "Integer"),
    ("boolean", "Yes or no"),
    ("array", "List"),
    ("object", "Object"),
    (REMOVE, "Anything"),
]
_MERGED = {"append": ("array",), "sum": ("number", "integer"), "update": ("object",)}
_ORDER = ("default", "description", "merge", "scope", "ttl", "constant", "input")


class _KeyEditor(Editor):
    """The type stands in the heading, and the rest unfolds below."""

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        self._type = self.accessory = Choice(_TYPES)
        self._type.setFixedWidth(98)
        self._type.edited.connect(partial(self._changed, "type"))
        self.fold = Disclosure("")
        self.fold.opened.connect(self.show_value)
        self._form: Form | None = None

    def name_for_readers(self, name: str) -> None:
        self._type.name_for_readers(f"{name} type")
        self.fold.setAccessibleName(f"{name} settings")
        self.fold.setToolTip("Default, merge rule and more")

    def show_value(self) -> None:
        key = as_dict(self.value)
        self._type.set_value(key.get("type", REMOVE))
        self.setVisible(self.fold.is_open)
        if not self.fold.is_open:
            return
        if not self._form:
            settings = schema_of(StateKey, ttl="Expires after")["properties"]
            settings = {name: settings[name] for name in (*_ORDER, *settings) if name != "type"}
            settings["ttl"] = settings["ttl"] | {"x-shown_when": {"scope": ["conversation"]}}
            self._form = Form({"properties": settings}, self._subject, terse=True)
            self._form.changed.connect(self._changed)
            self.column.addWidget(self._form)
        default = self._form.fields["default"].editor
        assert isinstance(default, ValueEditor)
        default.expect({"type": key.get("type")})
        self._form.set_value(key)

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
        super().__init__(partial(_KeyEditor, subject), "input" if inputs else "key", new)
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
