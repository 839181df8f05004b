"""A run's events as JSON objects, for programs that follow a run."""

from __future__ import annotations

import re
from functools import cache

from stepwire.engine.calls import Answer, Usage
from stepwire.engine.events import Event
from stepwire.values import Json


def event_json(event: Event) -> dict[str, Json]:
    """`StepEnded` becomes `{"event": "step_ended", ...}`, with its fields by name."""
    return {"event": _name(type(event).__name__), **_fields(event)}


def _fields(record: Event | Answer) -> dict[str, Json]:
    return {
        name: value.as_json() if type(value) is Usage else _fields(value) if type(value) is Answer else value
        for name, value in record._asdict().items()
    }


@cache
def _name(class_name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", class_name).lower()
