"""Keeps the table `questions` in step with one run's events, in the same commits.

The table is an index of the open questions, so that listing them reads no run. The events stay the only record.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.engine.events import CallEnded, CallStarted, Event, RunEnded, StepEnded, Voided
from stepwire.engine.questions import question_of
from stepwire.journal.question_tables import IS_ANSWERABLE, UNREAD
from stepwire.journal.run_sql import label
from stepwire.values.requests import ASKS_A_PERSON

_OPEN = f"""INSERT INTO questions SELECT number, ?2, {label("served")}, ?3, ?4, ?5, ?6
    FROM runs WHERE number = ?1 AND {IS_ANSWERABLE}
    ON CONFLICT (run, step) DO UPDATE SET deadline = excluded.deadline, question = excluded.question"""
_CLOSE = "DELETE FROM questions WHERE run = ? AND step = ?"
_CLOSE_OTHERS = "DELETE FROM questions WHERE run = ? AND step NOT IN (SELECT value FROM json_each(?))"


class QuestionChange(NamedTuple):
    statement: str
    values: tuple[object, ...]
    """Those after the run's number."""


class QuestionWriter:
    def __init__(self, resumed: bool) -> None:
        self.unsaved: list[QuestionChange] = []
        self._open: set[str] = set()
        self._may_have_rows = resumed

    def note(self, event: Event) -> None:
        if type(event) is CallStarted:
            if event.kind in ASKS_A_PERSON:
                self._open.add(event.step)
                self._may_have_rows = True
                self.unsaved.append(opening(event))
        elif not self._may_have_rows:
            return
        elif isinstance(event, CallEnded | StepEnded | Voided) and event.step in self._open:
            self._open.remove(event.step)
            self.unsaved.append(QuestionChange(_CLOSE, (event.step,)))
        elif type(event) is RunEnded:
            steps = [question["step"] for question in event.waiting]
            self.unsaved.append(closing_all_but([*steps, UNREAD] if steps else []))


def opening(asked: CallStarted) -> QuestionChange:
    question = question_of(asked)
    audience = question.get("audience", "operator")
    return QuestionChange(_OPEN, (asked.step, audience, asked.time, question.get("deadline"), to_json(question)))


def closing_all_but(steps: Iterable[str]) -> QuestionChange:
    return QuestionChange(_CLOSE_OTHERS, (to_json(list(steps)).decode(),))


def apply(database: sqlite3.Connection, run: int, changes: Iterable[QuestionChange]) -> None:
    for statement, values in changes:
        database.execute(statement, (run, *values))
