"""The form in which a person gives values to state keys, such as the inputs of a run."""

from collections.abc import Mapping
from pathlib import Path

from stepwire.errors import GraphError, UsageError
from stepwire.graph.file import Document
from stepwire.graph.model import StateKey
from stepwire.graph.validation import validated
from stepwire.values import Json
from stepwire.values.files import is_file
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio.forms.base import Editor, Schema
from stepwire_studio.forms.file import FileEditor, FilesEditor
from stepwire_studio.forms.form import Form
from stepwire_studio.forms.simple import Choice, SeveralChoices, options_of


class InputsForm(Form):
    """The value of a file is its path, unless it was offered as a file value."""

    def __init__(self, declared: Mapping[str, Json]) -> None:
        """`declared` are state keys as the graph file has them."""
        self.keys = {name: state_key(declaration) for name, declaration in declared.items()}
        fields = {name: _schema(key) for name, key in self.keys.items()}
        super().__init__({"properties": fields, "required": list(fields)}, special=self._editor)
        for name, field in self.fields.items():
            field.describe(name, fields[name]["description"])
        self.offer({})

    def _editor(self, name: str, schema: Schema) -> Editor | None:
        if (key := self.keys.get(name)) is None:
            return None
        if key.takes_files:
            return FilesEditor() if key.items else FileEditor()
        if not key.choices:
            return None
        options = options_of(key.choices, pretty=False)
        if key.value_type == "array":
            return SeveralChoices(options)
        choice = Choice([(REMOVE, "None"), *options] if key.has_default and key.default is None else options)
        choice.inline = False
        return choice

    def offer(self, last: Mapping[str, Json]) -> None:
        """Fill in those of these values that fit, and the defaults elsewhere."""
        values: dict[str, Json] = {}
        for name, key in self.keys.items():
            if name in last and not objection(key, last[name]):
                values[name] = last[name]
            elif key.initial is not None:
                values[name] = key.initial
            elif key.type == "boolean":
                values[name] = False
        self.set_value(values)

    def faults(self) -> dict[str, str]:
        """By name, why a value cannot be taken."""
        found = {}
        for name, key in self.keys.items():
            if name not in self.value and not key.has_default:
                found[name] = f"Give a value for {name}."
            elif name in self.value and (fault := objection(key, self.value[name])):
                found[name] = f"{name} {fault}"
        return found

    def check(self) -> None:
        """Raises UsageError for the first value that cannot be taken, and puts the cursor there."""
        for name, fault in self.faults().items():
            self.fields[name].setFocus()
            raise UsageError(fault)


def declared_inputs(graph: Document) -> dict[str, dict[str, Json]]:
    return {name: key for name, key in as_dict(graph.get("state")).items() if as_dict(key).get("input")}


def input_keys(graph: Document) -> dict[str, StateKey]:
    return {name: state_key(declaration) for name, declaration in declared_inputs(graph).items()}


def state_key(declaration: Json) -> StateKey:
    try:
        return validated(StateKey, declaration)
    except GraphError:  # The graph's problems say what is wrong with it.
        return StateKey()


def _schema(key: StateKey) -> Schema:
    return {"description": key.description or ""} | ({"type": key.type} if isinstance(key.type, str) else {})


def objection(key: StateKey, value: Json) -> str:
    if key.takes_files and value:
        paths = [one for one in (value if isinstance(value, list) else [value]) if not is_file(one)]
        if paths and all(isinstance(path, str) for path in paths):
            return next((f"is not there: {path}." for path in paths if not Path(path).is_file()), "")
    return key.objection_as_input(value)
