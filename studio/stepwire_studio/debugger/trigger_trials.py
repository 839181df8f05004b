"""Trying a trigger: a run in the debugger, with the inputs that a sample event gives."""

import asyncio

from PySide6.QtCore import QObject

from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.triggers import Trigger
from stepwire.graph.validation import validated
from stepwire.values import Json
from stepwire.values.updates import as_dict
from stepwire_studio import dialogs, inspector
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms import Editor, Form, TextEditor
from stepwire_studio.forms.base import Schema
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.file import FileEditor
from stepwire_studio.forms.inputs import input_keys

_FIELDS: dict[str, Schema] = {
    "body": {"type": "string", "description": "JSON, or a form's fields as in name=Ada&count=2."},
    "headers": {"type": "object", "additionalProperties": {"type": "string"}},
    "time": {"type": "string", "description": "The time at which it is due."},
    "file": {"description": "It is treated as if it had just arrived in the folder."},
}


class TriggerTrials(QObject):
    def __init__(self, hub: Hub, runner: Runner) -> None:
        super().__init__(hub)
        self._hub, self._runner = hub, runner
        self._typed: dict[tuple[RunView, str], tuple[Json, Json]] = {}
        """By tab and trigger: the sample that was offered, and what the user made of it."""
        wanted = inspector.of(hub.window).inspector.subject.trial_wanted
        wanted.connect(lambda name: hub.window.spawn(self.try_trigger(hub.front, name)))
        hub.view_removed.connect(self._forget)

    async def try_trigger(self, view: RunView, name: str) -> None:
        from stepwire.runs.triggers.trials import given_in_trial, sample_event  # Not needed at launch.

        self._hub.window.commit_typing()
        trigger = validated(Trigger, as_dict(view.document.data.get("triggers")).get(name))
        sample = sample_event(trigger, keys := input_keys(view.document.data))
        form = Form({"properties": {field: _FIELDS[field] for field in sample}}, special=_editor)
        offered, typed = self._typed.get((view, name), (None, None))
        form.set_value(typed if offered == sample else sample)

        def check() -> None:
            if trigger.kind != "folder":  # Taking a file in may be slow, so it is left to a thread.
                given_in_trial(trigger, keys, form.value)
            elif not isinstance(form.value.get("file"), str):
                raise UsageError("Choose a file.")

        text = "The graph runs here, with the inputs that this event gives. Its tools act as in any other run."
        if await dialogs.show(FormDialog(self._hub.window, f"Try {name}", text, form, "Run", check)):
            self._typed[view, name] = sample, form.value
            inputs, conversation = await asyncio.to_thread(given_in_trial, trigger, keys, form.value)
            await self._runner.launch(view, RunSpec(inputs=inputs, conversation=conversation))

    def _forget(self, view: RunView) -> None:
        self._typed = {place: typed for place, typed in self._typed.items() if place[0] is not view}


def _editor(name: str, schema: Schema) -> Editor | None:
    return FileEditor() if name == "file" else TextEditor("python", 8) if name == "body" else None
