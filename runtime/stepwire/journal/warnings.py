"""What a run's answers warned of, such as files that a search could not read."""

from collections.abc import Iterable
from typing import NamedTuple

from stepwire.engine.calls import Answer
from stepwire.engine.notes import UnreadFile


class RunWarning(NamedTuple):
    text: str
    unread: list[UnreadFile]


def warnings_in(answers: Iterable[Answer]) -> list[RunWarning]:
    """The warnings of these answers, without repeats."""
    noted = (answer.known_notes for answer in answers if "warning" in answer.known_notes)
    return list({notes["warning"]: RunWarning(notes["warning"], notes.get("unread", [])) for notes in noted}.values())
