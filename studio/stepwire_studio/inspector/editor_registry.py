"""The editor for each `editor` mark that a setting can carry."""

import re
from functools import partial
from typing import Any

from stepwire.graph.editing import guesses
from stepwire.graph.node import Node
from stepwire.graph.registry import type_in
from stepwire.graph.settings import inserting
from stepwire.values.updates import REMOVE, as_dict
from stepwire_studio.forms import Editor, ValueEditor, schema_of
from stepwire_studio.forms.base import Schema, small_button
from stepwire_studio.forms.examples import ExamplesEditor
from stepwire_studio.forms.form import editor_for
from stepwire_studio.forms.rows import ListEditor, MappingEditor
from stepwire_studio.forms.shape import ShapeEditor
from stepwire_studio.forms.simple import Picker
from stepwire_studio.forms.text import TextEditor
from stepwire_studio.inspector.approvals import ApprovalsEditor
from stepwire_studio.inspector.files import AttachmentsEditor
from stepwire_studio.inspector.handoffs import HandoffsEditor
from stepwire_studio.inspector.key_pickers import HistoryKey, ReadHistory, ResultKey
from stepwire_studio.inspector.ports import CasesEditor, NamedPorts, PortName, PortsEditor
from stepwire_studio.inspector.subgraph import GraphEditor, input_parameters
from stepwire_studio.inspector.subject import Subject
from stepwire_studio.inspector.tools import ArgumentsEditor, ToolList, ToolPicker, tool_parameters
from stepwire_studio.settings.models import ModelPicker, model_options

_EDITOR_FOR_NAMES: dict[tuple[str | None, str], str] = {
    ("port", "string"): "port",
    ("port", "array"): "ports",
    ("port", "object"): "named_ports",
    ("model", "string"): "model",
    ("model", "array"): "models",
    ("tool", "string"): "tool",
    ("tool", "array"): "tools",
    ("graph", "string"): "graph",
    ("input", "object"): "graph_inputs",
}
"""For a setting with no `editor`: by what it `names`, and its type."""


class _ListName(TextEditor):
    """Shows `{{ rows }}` as `rows`: plain text is never a list, so the user need not type the braces."""

    def __init__(self, subject: Subject) -> None:
        super().__init__("expression", placeholder="The name of a list", assist=subject, empty=REMOVE)

    def fits(self, value: Any) -> bool:
        return not isinstance(value, list) and super().fits(value)

    def to_text(self, value: Any) -> str:
        text = super().to_text(value)
        return found[1].strip() if (found := re.fullmatch(r"\{\{([^{}]*)\}\}", text)) else text

    def from_text(self, text: str) -> Any:
        return "{{ " + text.strip() + " }}" if text.strip() and "{" not in text else super().from_text(text.strip())


class _NamedValues(MappingEditor):
    """A new entry starts as the nearest result that is not there yet."""

    def __init__(self, subject: Subject, noun: str, templates: bool) -> None:
        super().__init__(partial(ValueEditor, subject, templates=templates), noun)
        self._subject, self._templates = subject, templates

    def add(self) -> None:
        subject = self._subject
        if self._templates and (key := guesses.likely_entry(subject.document.graph, subject.node, as_dict(self.value))):
            self.put(key, inserting(key))
        else:
            super().add()


def _opens_in_workbench(subject: Subject, setting: str) -> bool:
    model = type_in(subject.settings)
    return model is not None and model.has_prompt and setting in prompt_settings(model)


def prompt_settings(model: type[Node]) -> dict[str, Schema]:
    """The settings that make up a node type's prompt."""
    settings = schema_of(model)["properties"].items()
    return {
        name: schema
        for name, schema in settings
        if schema.get("x-editor") in ("prompt", "examples") and not schema.get("x-advanced")
    }


def special_editor(subject: Subject, name: str, schema: Schema) -> Editor | None:
    match schema.get("x-editor") or _EDITOR_FOR_NAMES.get((schema.get("x-names"), str(schema.get("type")))):
        case "model":
            picker, settings = ModelPicker(subject), subject.window.action("settings.models")
            picker.accessory = small_button("cog-outline", "Models and keys", settings.trigger)
            return picker
        case "models":
            return ListEditor(
                partial(Picker, subject, model_options, "A model or a profile", ""), "model", ordered=True
            )
        case "prompt" if _opens_in_workbench(subject, name):
            editor = editor_for(name, schema, subject, required=False)
            large = small_button("arrow-expand", "Open in the workbench", partial(subject.workbench_wanted.emit, name))
            large.setProperty("navigates", True)
            editor.add_accessory(large)
            return editor
        case "attachments":
            return AttachmentsEditor(subject, name)
        case "examples":
            return ExamplesEditor(schema, subject)
        case "key":
            return ResultKey(subject)
        case "history":
            return HistoryKey(subject)
        case "read_history":
            return ReadHistory(subject)
        case "handoffs":
            return HandoffsEditor(subject)
        case "approvals":
            return ApprovalsEditor(subject, schema["x-among"])
        case "list":
            return _ListName(subject)
        case "schema":
            return ShapeEditor(subject)
        case "tool":
            return ToolPicker(subject)
        case "tools" | "tool_names" as mark:
            return ToolList(subject, patterns=mark == "tools", among=schema.get("x-among"))
        case "arguments":
            return ArgumentsEditor(subject, partial(tool_parameters, subject), "This tool takes none.")
        case "graph_inputs":
            return ArgumentsEditor(subject, partial(input_parameters, subject), "It has none. Open it to add some.")
        case "mapping":
            return _NamedValues(subject, name.removesuffix("s"), "x-template" in schema)
        case "cases":
            return CasesEditor(subject)
        case "ports":
            return PortsEditor(subject)
        case "port":
            return PortName(subject, schema.get("default"))
        case "named_ports":
            entry = {"x-template": schema.get("x-template")} | as_dict(schema.get("additionalProperties"))
            return NamedPorts(subject, partial(editor_for, "", entry, subject, required=True))
        case "graph":
            return GraphEditor(subject)
    return None
