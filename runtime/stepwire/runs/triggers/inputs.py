"""What an event gives to a run."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple, TypeAlias

from stepwire.errors import Failure, UsageError
from stepwire.graph.model import StateKey
from stepwire.graph.templates import MISSING, expression, render
from stepwire.graph.triggers import Trigger
from stepwire.runs.text_inputs import typed
from stepwire.values import Json, as_text, brief

Event: TypeAlias = dict[str, Json]
"""The values of a trigger's `EVENT_NAMES`."""

_LONGEST_CONVERSATION = 256


class Given(NamedTuple):
    inputs: dict[str, Json]
    conversation: str | None


def time_event(due: datetime) -> Event:
    return {"time": due.isoformat(timespec="seconds"), "date": due.date().isoformat()}


def given_by(trigger: Trigger, keys: Mapping[str, StateKey], event: Event) -> Given | None:
    """None if the trigger's `when` turns the event down. Raises UsageError if the event does not fit."""

    def lookup(name: str) -> Json:
        return event.get(name, MISSING)

    def rendered(place: str, setting: Json) -> Json:
        try:
            return render(setting, lookup)
        except Failure as failure:
            raise UsageError(f"{place} cannot be filled. {failure.message}") from None

    try:
        if trigger.when and not expression(trigger.when).render(lookup):
            return None
    except Failure as failure:
        raise UsageError(f"The trigger's condition cannot be worked out. {failure.message}") from None
    inputs = {}
    for name, setting in trigger.inputs.items():
        value, key = rendered(f"The input '{name}'", setting), keys.get(name)
        # Senders give null for a field that has no value, and forms an empty text.
        if not (key and key.has_default and value in (None, "") and key.objection_as_input(value)):
            inputs[name] = _as_wanted(name, value, key)
    if not trigger.conversation:
        return Given(inputs, None)
    return Given(inputs, as_id("The conversation", rendered("The conversation", trigger.conversation)))


def as_id(place: str, value: Json) -> str:
    """An id that is null or empty would make strangers' events one."""
    if type(value) not in (str, int) or not 0 < len(str(value).strip()) <= _LONGEST_CONVERSATION:
        raise UsageError(f"{place} should be a short text or a whole number, not {brief(value)}.")
    return str(value)


def _as_wanted(name: str, value: Json, key: StateKey | None) -> Json:
    """A form sends numbers as text, and JSON may send an id as a number."""
    if key is None or key.takes_files or value is None or not key.objection_as_input(value):
        return value
    if isinstance(value, str):
        return typed(name, value, key)
    return as_text(value) if key.value_type == "string" else value
