"""Everything that waits for a person, across runs. It costs the same however many runs have ended."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, cast

from pydantic_core import from_json, to_json

from stepwire.engine.replay import Replay
from stepwire.errors import StorageError
from stepwire.journal.question_writer import closing_all_but, opening
from stepwire.journal.store import Journal
from stepwire.values.requests import Audience, Question


class ListedQuestion(Question):
    run: str
    graph: str
    """Its name."""
    path: str | None
    conversation: str | None
    asked: float
    """Seconds since the epoch."""


class Among(NamedTuple):
    """Which questions are meant. None means any."""

    audience: Audience | None = None
    served: Sequence[str] | None = None
    """The marks of served graphs."""
    conversation: str | None = None
    run: str | None = None

    def as_sql(self) -> tuple[str, list[str]]:
        served = None if self.served is None else to_json(self.served).decode()
        tests = {
            "audience = ?": self.audience,
            "served IN (SELECT value FROM json_each(?))": served,
            "run IN (SELECT number FROM runs WHERE conversation = ?)": self.conversation,
            "run = (SELECT number FROM runs WHERE id = ?)": self.run,
        }
        used = {test: value for test, value in tests.items() if value is not None}
        return " AND ".join(used) or "true", list(used.values())


EVERY = Among()


def waiting_questions(journal: Journal, among: Among = EVERY, limit: int = -1, offset: int = 0) -> list[ListedQuestion]:
    """The oldest run's come first, and one run's in the order of their steps."""
    _index_earlier_runs(journal)
    where, values = among.as_sql()
    order = "ORDER BY run, length(step), step"
    # The page is chosen first, so that only its own questions are read.
    page = f"SELECT rowid FROM questions WHERE {where} {order} LIMIT ? OFFSET ?"
    query = f"""SELECT id, about, asked, question FROM questions JOIN runs ON number = run
        WHERE questions.rowid IN ({page}) {order}"""
    return [_listed(*row) for row in journal.rows(query, *values, limit, offset)]


def _listed(run: str, about: bytes, asked: float, question: bytes) -> ListedQuestion:
    known = from_json(about)
    of_run = {"run": run, "graph": known["name"], "path": known["path"], "conversation": known["conversation"]}
    return cast(ListedQuestion, of_run | from_json(question) | {"asked": asked})


def count_questions(journal: Journal, among: Among = EVERY) -> int:
    _index_earlier_runs(journal)
    where, values = among.as_sql()
    return int(journal.rows(f"SELECT count(*) FROM questions WHERE {where}", *values)[0][0])


def overdue_runs(journal: Journal, now: float, among: Among = EVERY) -> list[str]:
    """Those with a question whose deadline has passed. Resuming one sends that step out by its `error` port."""
    where, values = among.as_sql()
    overdue = f"SELECT run FROM questions INDEXED BY questions_by_deadline WHERE deadline <= ? AND {where}"
    return [run for (run,) in journal.rows(f"SELECT id FROM runs WHERE number IN ({overdue})", now, *values)]


def _index_earlier_runs(journal: Journal) -> None:
    """Once for each run that was already waiting when the table was made."""
    unread = "SELECT id, number FROM questions JOIN runs ON number = run WHERE audience IS NULL LIMIT 200"
    while journal.rows(unread):
        with journal.transaction():
            for run, number in journal.rows(unread):
                replay = Replay()
                with suppress(StorageError):  # A damaged run cannot be answered, and must not hide the others.
                    replay = Replay(journal.open(run).events)
                asked = replay.open_calls()
                for statement, values in [*map(opening, asked), closing_all_but(call.step for call in asked)]:
                    journal.rows(statement, number, *values)
