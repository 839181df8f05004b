"""The builder of an answer's JSON Schema. Keywords that it does not show are left as they are."""

from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from stepwire.values.updates import REMOVE, as_dict, as_list, with_value
from stepwire_studio import widgets
from stepwire_studio.forms.base import Assist, Editor, Schema, discard, line, small
from stepwire_studio.forms.rows import ListEditor, MappingEditor
from stepwire_studio.forms.simple import Choice, LineEditor, Toggle
from stepwire_studio.forms.values import JsonEditor

_KINDS = {
    "string": "Text",
    "number": "Number",
    "integer": "Integer",
    "boolean": "Yes or no",
    "enum": "One of",
    "array": "List",
    "object": "Fields",
    "json": "JSON Schema",
}
_TEXT = {"type": "string"}
_STARTS: dict[str, Schema] = {
    "enum": {"type": "string", "enum": ["yes", "no"]},
    "array": {"type": "array", "items": _TEXT},
    "object": {
        "type": "object",
        "properties": {"field": _TEXT},
        "required": ["field"],
        "additionalProperties": False,
    },
}
_DETAILS = {"enum": "enum", "array": "items"}
_DEEPEST = 5


def _kind_of(schema: Any) -> str:
    if not isinstance(schema, dict) or schema.keys() & {"anyOf", "oneOf", "allOf", "$ref", "const"}:
        return "json"
    if "enum" in schema:
        texts = isinstance(schema["enum"], list) and all(isinstance(value, str) for value in schema["enum"])
        return "enum" if texts else "json"
    kind = schema.get("type", "object" if "properties" in schema else "json")
    plain_parts = all(isinstance(part, dict) for part in as_dict(schema.get("properties")).values())
    return kind if isinstance(kind, str) and kind in _KINDS and plain_parts else "json"


class ShapeEditor(Editor):
    """Its accessory chooses the kind of value; below come that kind's choices, items or fields."""

    explains_itself = True

    def __init__(self, assist: Assist, depth: int = 0) -> None:
        super().__init__()
        if not depth:
            self.column.addWidget(small("With fields, later nodes can read each one, and branch on it."))
        self._assist, self._depth = assist, depth
        self._kind: Any = None
        self._detail: Editor | None = None
        kinds: list[tuple[Any, str]] = list(_KINDS.items())
        if not depth:
            kinds = [(REMOVE, "Free text"), *sorted(kinds, key=lambda kind: kind[0] != "object")]
        self.selector = self.accessory = Choice(kinds)
        self.selector.setFixedWidth(104 if depth else 132)
        self.selector.edited.connect(self._switch)
        self.setFocusProxy(self.selector)

    def name_for_readers(self, name: str) -> None:
        self.selector.name_for_readers(f"{name} type")

    def _switch(self, kind: Any) -> None:
        if kind == "json":
            self.value = dict(_TEXT) if self.value is REMOVE else self.value
            self._use(kind)
            self.edited.emit(self.value, False)
        elif kind is REMOVE:
            self.commit(REMOVE)
        elif kind == _kind_of(self.value):
            self._use(kind)
        else:
            kept = {key: value for key, value in as_dict(self.value).items() if key in ("title", "description")}
            self.commit(_STARTS.get(kind, {"type": kind}) | kept)
            if isinstance(self._detail, _Fields):
                self._detail.focus_last()

    def show_value(self) -> None:
        if not self._depth and self.value in (REMOVE, None):
            self._use(REMOVE)
        else:
            self._use("json" if self._depth > _DEEPEST else _kind_of(self.value))

    def _use(self, kind: Any) -> None:
        self.selector.set_value(kind)
        if kind != self._kind:
            discard(self._detail)
            self._kind, self._detail = kind, self._make(kind)
            if self._detail:
                self._detail.edited.connect(self._detail_changed)
                self.column.addWidget(self._detail)
                self._detail.show()
            if self._depth:
                self.setHidden(self._detail is None)
        if self._detail:
            self._detail.set_value(self._detail_value())

    def _make(self, kind: Any) -> Editor | None:
        match kind:
            case "enum":
                return ListEditor(partial(LineEditor, self._assist, "A possible answer", ""), "choice")
            case "array":
                return _Items(self._assist, self._depth + 1)
            case "object":
                return _Fields(partial(_FieldEditor, self._assist, self._depth + 1), "field", (_TEXT, False))
            case "json":
                return JsonEditor(self._assist)
        return None

    def _detail_value(self) -> Any:
        if self._kind == "object":
            required = as_list(self.value.get("required"))
            return {name: (part, name not in required) for name, part in as_dict(self.value.get("properties")).items()}
        return self.value if self._kind == "json" else self.value.get(_DETAILS[self._kind], _TEXT)

    def _detail_changed(self, value: Any, typing: bool) -> None:
        if self._kind == "object":
            properties = {name: part for name, (part, _) in value.items()}
            required = [name for name, (_, optional) in value.items() if not optional]
            value = self.value | {"properties": properties, "required": required}
        elif self._kind != "json":
            value = self.value | {_DETAILS[self._kind]: value}
        self.value = value
        self.edited.emit(value, typing)


class _Fields(MappingEditor):
    """By name, each field's schema and whether it is optional."""


class _Items(Editor):
    def __init__(self, assist: Assist, depth: int) -> None:
        super().__init__()
        self._shape = ShapeEditor(assist, depth)
        self._shape.name_for_readers("Item")
        self._shape.edited.connect(self.commit)
        self.column.addLayout(line(widgets.label("Each item is", "muted"), self._shape.selector))
        self.column.addWidget(self._shape)

    def show_value(self) -> None:
        self._shape.set_value(self.value)


class _FieldEditor(Editor):
    def __init__(self, assist: Assist, depth: int) -> None:
        super().__init__()
        self._shape = ShapeEditor(assist, depth)
        self._about = LineEditor(assist, "What goes here")
        self._optional = Toggle("Optional")
        self.accessory = QWidget()
        self.accessory.setLayout(line(self._shape.selector))
        self.column.addLayout(line(self._about, self._optional, spacing=8))
        self.column.addWidget(self._shape)
        self._shape.edited.connect(lambda shape, typing: self.commit((shape, self.value[1]), typing))
        self._optional.edited.connect(lambda optional: self.commit((self.value[0], optional)))
        self._about.edited.connect(self._describe)

    def name_for_readers(self, name: str) -> None:
        self._shape.name_for_readers(name)
        self._about.name_for_readers(f"{name} description")

    def _describe(self, text: Any, typing: bool) -> None:
        shape = with_value(self.value[0], "description", text)
        self._shape.set_value(shape)
        self.commit((shape, self.value[1]), typing)

    def show_value(self) -> None:
        shape, optional = self.value
        self._shape.set_value(shape)
        self._about.set_value(as_dict(shape).get("description", REMOVE))
        self._optional.set_value(optional)
