"""What `--answer` gives. It is taken as typed, except that a form and an approval also take JSON."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from stepwire.engine.questions import match_answer
from stepwire.errors import UsageError
from stepwire.graph.file import parse_json
from stepwire.journal.questions import Among, waiting_questions
from stepwire.journal.store import default_journal
from stepwire.values import Json
from stepwire.values.forms import fields_of
from stepwire.values.requests import Question


def given_answers(run: str, typed: Mapping[str, str]) -> dict[str, Json]:
    """Whatever is wrong with an answer or with the run is left for the resuming to say."""
    waiting = _waiting(run) if typed else {}
    questions = list(waiting.values())
    answers: dict[str, Json] = dict(typed)
    for name, text in typed.items():
        with suppress(UsageError):
            step, value = match_answer(questions, name, parse_json(text, name))
            if _takes_one_value(waiting[step]):
                answers[name] = value
    return answers


def _waiting(run: str) -> dict[str, Question]:
    with suppress(UsageError):  # A run on Temporal may be unknown here.
        journal = default_journal()
        return {one["step"]: one for one in waiting_questions(journal, Among(run=journal.summary(run).run))}
    return {}


def _takes_one_value(question: Question) -> bool:
    """A form with fields reads JSON by itself, from any front end."""
    return "call" in question or ("schema" in question and not fields_of(question["schema"]))
