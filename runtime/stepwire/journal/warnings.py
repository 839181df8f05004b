"""What a run's answers and steps warned of, such as files that a search could not read, or items that failed."""

from typing import NamedTuple

from stepwire.engine.events import CallEnded, Event, StepEnded
from stepwire.engine.notes import UnreadFile


class RunWarning(NamedTuple):
    text: str
    unread: list[UnreadFile]


def warning_in(event: Event) -> RunWarning | None:
    if type(event) is CallEnded and event.answer.notes and "warning" in (notes := event.answer.known_notes):
        return RunWarning(notes["warning"], notes.get("unread", []))
    if type(event) is StepEnded and event.notes and "warning" in event.notes:
        return RunWarning(event.notes["warning"], [])
    return None
