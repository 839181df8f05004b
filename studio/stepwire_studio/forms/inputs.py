"""The form in which a person gives values to state keys, such as the inputs of a run."""

from collections.abc import Mapping
from typing import Any

from stepwire.errors import UsageError
from stepwire.values import Json, fits, same, type_name
from stepwire.values.updates import REMOVE, as_list, joined_lines
from stepwire_studio.forms.base import Editor, Schema
from stepwire_studio.forms.file import FileEditor
from stepwire_studio.forms.form import Form
from stepwire_studio.forms.simple import Choice, options_of

Declarations = Mapping[str, Mapping[str, Json]]
"""State keys as the graph file declares them."""


class InputsForm(Form):
    """The value of a file is its path, unless it was offered as a file value."""

    def __init__(self, declared: Declarations) -> None:
        self._declared = declared
        fields = {name: _schema(key) for name, key in declared.items()}
        super().__init__({"properties": fields, "required": list(fields)}, special=_special_editor)
        for name, field in self.fields.items():
            field.describe(name, fields[name]["description"])
        self.offer({})

    def offer(self, last: Mapping[str, Json]) -> None:
        """Fill in those of these values that fit, and the defaults elsewhere."""
        values: dict[str, Json] = {}
        for name, key in self._declared.items():
            if name in last and _fault(key, last[name]) is None:
                values[name] = last[name]
            elif key.get("default") is not None:
                values[name] = key["default"]
            elif key.get("type") == "boolean":
                values[name] = False
        self.set_value(values)

    def check(self) -> None:
        """Raises UsageError for the first value that is missing or does not fit, and puts the cursor there."""
        for name, key in self._declared.items():
            value = self.value.get(name, REMOVE)
            if value is REMOVE:
                fault = None if "default" in key else f"Give a value for {name}."
            else:
                fault = (wanted := _fault(key, value)) and f"{name} {wanted}."
            if fault:
                self.fields[name].setFocus()
                raise UsageError(fault)


def _schema(key: Mapping[str, Json]) -> Schema:
    schema: Schema = {"description": joined_lines(key.get("description") or "")}
    if isinstance(key.get("type"), str):
        schema["type"] = key["type"]
    if choices := as_list(key.get("choices")):
        schema["enum"] = choices
    return schema


def _special_editor(name: str, schema: Schema) -> Editor | None:
    if "enum" in schema:
        choice = Choice(options_of(schema["enum"], pretty=False))
        choice.inline = False
        return choice
    return FileEditor() if schema.get("type") == "file" else None


def _fault(key: Mapping[str, Json], value: Any) -> str | None:
    kind, choices = key.get("type"), as_list(key.get("choices"))
    if kind == "file" and isinstance(value, str):
        return None
    if choices and not any(same(value, choice) for choice in choices):
        return "should be one of its choices"
    return None if fits(value, kind) else f"should be of type {kind}, not {type_name(value)}"
