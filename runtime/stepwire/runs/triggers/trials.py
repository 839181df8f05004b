"""Trying a trigger without a server: a sample event is offered as text, edited by the user, and read back."""

import json
import time
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

from typing_extensions import TypedDict

from stepwire.errors import UsageError
from stepwire.files.holders import scratch
from stepwire.graph.model import StateKey
from stepwire.graph.schedule import Schedule
from stepwire.graph.triggers import Trigger
from stepwire.runs.triggers.bodies import FORM, body_value
from stepwire.runs.triggers.inputs import Event, Given, given_by, time_event
from stepwire.runs.triggers.samples import sample_of
from stepwire.values import Json
from stepwire.values.updates import as_dict


class TypedEvent(TypedDict, total=False):
    """It has the fields of one kind of trigger."""

    body: str
    headers: dict[str, Json]
    time: str
    file: str | None


def sample_event(trigger: Trigger, keys: Mapping[str, StateKey]) -> TypedEvent:
    if trigger.kind == "folder":
        return {"file": None}
    if trigger.cron is not None:
        return {"time": next(Schedule(trigger.cron, trigger.timezone).times_after(time.time())).isoformat(" ")}
    body = json.dumps(sample_of("body", trigger, keys), indent=2, ensure_ascii=False)
    headers = sample_of("headers", trigger, {})
    return {"body": body, "headers": headers} if headers else {"body": body}


def given_in_trial(trigger: Trigger, keys: Mapping[str, StateKey], typed: TypedEvent) -> Given:
    """Raises UsageError if the event would start no run."""
    if (given := given_by(trigger, keys, _event(trigger, typed))) is None:
        raise UsageError("The trigger's condition turns this down, so it would start no run.")
    for name, value in given.inputs.items():
        if (key := keys.get(name)) and not key.takes_files and (objection := key.objection_as_input(value)):
            raise UsageError(f"The input '{name}' {objection}")
    return given


def _event(trigger: Trigger, typed: TypedEvent) -> Event:
    """As the server would make it."""
    if trigger.kind == "folder":
        return {"file": scratch().keep(path := Path(str(typed["file"]))), "path": path.name}
    if trigger.kind == "webhook":
        headers = {name.lower(): text for name, text in as_dict(typed.get("headers")).items()}
        body = str(typed.get("body", "")).encode(errors="replace")
        return {"body": body_value(body, headers.get("content-type", FORM)), "headers": headers}
    try:
        return time_event(datetime.fromisoformat(str(typed.get("time")).strip()))
    except ValueError:
        raise UsageError("Write the time like 2030-01-31 09:00+01:00.") from None
