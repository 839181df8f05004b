"""What a run's answers warned of, such as files that a search could not read."""

from collections.abc import Iterable
from typing import NamedTuple

from typing_extensions import TypedDict

from stepwire.engine.calls import Answer


class UnreadFile(TypedDict):
    path: str
    why: str


class RunWarning(NamedTuple):
    text: str
    unread: list[UnreadFile]


def warnings_in(answers: Iterable[Answer]) -> list[RunWarning]:
    """Each one once."""
    noted = (answer.notes for answer in answers if answer.notes and "warning" in answer.notes)
    return list({notes["warning"]: RunWarning(notes["warning"], notes.get("unread", [])) for notes in noted}.values())
