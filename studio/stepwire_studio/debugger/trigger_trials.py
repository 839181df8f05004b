"""Trying a trigger: a run in the debugger, with the inputs that a sample event gives."""

from __future__ import annotations

import asyncio
import json
import time
from pathlib import Path
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from stepwire.runs.triggers.inputs import Event, Given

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
        from stepwire.runs.triggers.inputs import given_by  # Not needed at launch.

        self._hub.window.commit_typing()
        trigger = validated(Trigger, as_dict(view.document.data.get("triggers")).get(name))
        keys, sample = input_keys(view.document.data), _sample(view, trigger)
        form = Form({"properties": {field: _FIELDS[field] for field in sample}}, special=_editor)
        offered, typed = self._typed.get((view, name), (None, None))
        form.set_value(typed if offered == sample else sample)

        def given(event: Event) -> Given:
            if (found := given_by(trigger, keys, event)) is None:
                raise UsageError("The trigger's condition turns this down, so it would start no run.")
            for input_name, value in found.inputs.items():
                key = keys.get(input_name)
                if key and not key.takes_files and (objection := key.objection_as_input(value)):
                    raise UsageError(f"The input '{input_name}' {objection}")
            return found

        def check() -> None:
            if trigger.kind != "folder":
                given(_event(trigger, form.value))
            elif not isinstance(form.value.get("file"), str):
                raise UsageError("Choose a file.")

        text = "The graph runs here, with the inputs that this event gives. Its tools act as in any other run."
        if await dialogs.show(FormDialog(self._hub.window, f"Try {name}", text, form, "Run", check)):
            self._typed[view, name] = sample, form.value
            inputs, conversation = given(await asyncio.to_thread(_event, trigger, form.value))
            await self._runner.launch(view, RunSpec(inputs=inputs, conversation=conversation))

    def _forget(self, view: RunView) -> None:
        self._typed = {place: typed for place, typed in self._typed.items() if place[0] is not view}


def _editor(name: str, schema: Schema) -> Editor | None:
    return FileEditor() if name == "file" else TextEditor("python", 8) if name == "body" else None


def _sample(view: RunView, trigger: Trigger) -> dict[str, Json]:
    from stepwire.runs.triggers.samples import sample_of

    if trigger.kind == "folder":
        return {"file": None}
    if trigger.cron is not None:
        from stepwire.graph.schedule import Schedule

        return {"time": next(Schedule(trigger.cron, trigger.timezone).times_after(time.time())).isoformat(" ")}
    body = json.dumps(sample_of("body", trigger, input_keys(view.document.data)), indent=2, ensure_ascii=False)
    headers = sample_of("headers", trigger, {})
    return {"body": body} | ({"headers": headers} if headers else {})


def _event(trigger: Trigger, typed: dict[str, Json]) -> Event:
    """As the server would make it. Raises UsageError."""
    from datetime import datetime

    from stepwire.files.holders import scratch
    from stepwire.runs.triggers.bodies import FORM, body_value
    from stepwire.runs.triggers.inputs import time_event

    if trigger.kind == "folder":
        return {"file": scratch().keep(path := Path(typed["file"])), "path": path.name}
    if trigger.kind == "webhook":
        headers = {name.lower(): text for name, text in as_dict(typed.get("headers")).items()}
        body = str(typed.get("body", "")).encode(errors="replace")
        return {"body": body_value(body, headers.get("content-type", FORM)), "headers": headers}
    try:
        return time_event(datetime.fromisoformat(str(typed.get("time")).strip()))
    except ValueError:
        raise UsageError("Write the time like 2030-01-31 09:00+01:00.") from None
