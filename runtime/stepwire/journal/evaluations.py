"""What the journal knows of evaluations. `stepwire.evaluation` explains the terms, and the JSON that is stored here.

Answers stay in their runs. `evaluation_answers` and `evaluation_trials` only say where to find one, so they are
forgotten with the run. An evaluation's cells outlast its runs.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from stepwire import sqlite
from stepwire.journal.batches import KEPT_SECONDS
from stepwire.journal.run_sql import GROUP

TABLES = (
    """CREATE TABLE evaluations (
        id TEXT PRIMARY KEY, file TEXT NOT NULL, graph_id TEXT NOT NULL, started REAL NOT NULL, status TEXT NOT NULL,
        owner TEXT, heading BLOB NOT NULL
    )""",
    "CREATE TABLE evaluation_cases (evaluation TEXT PRIMARY KEY, cases BLOB NOT NULL)",
    # A row holds the cells that one commit saved.
    "CREATE TABLE evaluation_cells (evaluation TEXT NOT NULL, cells BLOB NOT NULL)",
    "CREATE INDEX evaluation_cells_by_evaluation ON evaluation_cells (evaluation)",
    """CREATE TABLE evaluation_runs (
        run TEXT, evaluation TEXT, passed INTEGER, PRIMARY KEY (run, evaluation)
    ) WITHOUT ROWID""",
    "CREATE TABLE evaluation_trials (key TEXT PRIMARY KEY, run TEXT NOT NULL, runs TEXT NOT NULL) WITHOUT ROWID",
    "CREATE INDEX evaluation_trials_by_run ON evaluation_trials (run)",
    """CREATE TABLE evaluation_answers (
        request TEXT, case_key TEXT, run TEXT NOT NULL, step TEXT NOT NULL, number INTEGER NOT NULL,
        PRIMARY KEY (request, case_key)
    ) WITHOUT ROWID""",
    "CREATE INDEX evaluation_answers_by_run ON evaluation_answers (run)",
    """CREATE TABLE evaluation_marks (
        graph_id TEXT, key TEXT, passed INTEGER NOT NULL, PRIMARY KEY (graph_id, key)
    ) WITHOUT ROWID""",
)


class StoredEvaluation(NamedTuple):
    id: str
    file: str
    graph_id: str
    started: float
    status: str
    owner: str | None
    """Names the process that is running it, which may have died."""
    heading: bytes


class AnswerPlace(NamedTuple):
    request: str
    case_key: str
    run: str
    step: str
    number: int


@dataclass
class Progress:
    """What one commit adds to an evaluation."""

    verdicts: dict[str, bool | None] = field(default_factory=dict)
    """By run, whether its cell passed. None for a run that has no cell of its own, such as a judge's."""
    trials: dict[str, list[str]] = field(default_factory=dict)
    answers: list[AnswerPlace] = field(default_factory=list)


class Evaluations:
    """The evaluation tables of one journal. Methods that write are called inside its transaction."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def listed(self, **equal: str) -> list[StoredEvaluation]:
        """Those whose columns have these values, newest first."""
        tests = "".join(f" AND {column} = ?" for column in equal)
        rows = self._rows(f"SELECT * FROM evaluations WHERE TRUE{tests} ORDER BY started DESC", *equal.values())
        return list(map(StoredEvaluation._make, rows))

    def put(self, evaluation: StoredEvaluation) -> None:
        self._rows("INSERT OR REPLACE INTO evaluations VALUES (?, ?, ?, ?, ?, ?, ?)", *evaluation)

    def put_cases(self, evaluation: str, cases: bytes) -> None:
        self._rows("INSERT INTO evaluation_cases VALUES (?, ?)", evaluation, cases)

    def add_cells(self, evaluation: str, cells: bytes) -> None:
        self._rows("INSERT INTO evaluation_cells VALUES (?, ?)", evaluation, cells)

    def add(self, evaluation: str, progress: Progress) -> None:
        verdicts = [(run, evaluation, passed) for run, passed in progress.verdicts.items()]
        trials = [(key, runs[-1], json.dumps(runs)) for key, runs in progress.trials.items()]
        self._database.executemany("INSERT OR REPLACE INTO evaluation_runs VALUES (?, ?, ?)", verdicts)
        self._database.executemany("INSERT OR REPLACE INTO evaluation_trials VALUES (?, ?, ?)", trials)
        self._database.executemany("INSERT OR REPLACE INTO evaluation_answers VALUES (?, ?, ?, ?, ?)", progress.answers)

    def cases(self, evaluation: str) -> bytes:
        return bytes(self._rows("SELECT cases FROM evaluation_cases WHERE evaluation = ?", evaluation)[0][0])

    def cells(self, evaluation: str) -> list[bytes]:
        query = "SELECT cells FROM evaluation_cells WHERE evaluation = ? ORDER BY rowid"
        return [cells for (cells,) in self._rows(query, evaluation)]

    def runs_of_trial(self, key: str) -> list[str]:
        found = self._rows("SELECT runs FROM evaluation_trials WHERE key = ?", key)
        return json.loads(found[0][0]) if found else []

    def answer_to(self, request: str, case_key: str) -> AnswerPlace | None:
        found = self._rows("SELECT * FROM evaluation_answers WHERE request = ? AND case_key = ?", request, case_key)
        return AnswerPlace._make(found[0]) if found else None

    def answers_to(self, request: str) -> list[AnswerPlace]:
        return list(map(AnswerPlace._make, self._rows("SELECT * FROM evaluation_answers WHERE request = ?", request)))

    def verdicts(self, runs: Sequence[str]) -> dict[str, bool]:
        """Whether each run's cell passed, in the latest evaluation that scored it."""
        query = """SELECT run, passed FROM evaluation_runs JOIN evaluations ON id = evaluation
            WHERE run IN (SELECT value FROM json_each(?)) AND passed IS NOT NULL ORDER BY started"""
        return {run: bool(passed) for run, passed in self._rows(query, json.dumps(list(runs)))}

    def marks(self, graph_id: str) -> dict[str, bool]:
        found = self._rows("SELECT key, passed FROM evaluation_marks WHERE graph_id = ?", graph_id)
        return {key: bool(passed) for key, passed in found}

    def set_mark(self, graph_id: str, key: str, passed: bool | None) -> None:
        self._rows("DELETE FROM evaluation_marks WHERE graph_id = ? AND key = ?", graph_id, key)
        if passed is not None:
            self._rows("INSERT INTO evaluation_marks VALUES (?, ?, ?)", graph_id, key, passed)

    def runs_used_by(self, evaluations: Iterable[str]) -> set[str]:
        query = "SELECT run FROM evaluation_runs WHERE evaluation IN (SELECT value FROM json_each(?))"
        return {run for (run,) in self._rows(query, json.dumps(list(evaluations)))}

    def needed_runs(self) -> set[str]:
        """What pruning spares: the runs of each file's last finished evaluation, and of any since, if recent."""
        query = """SELECT id FROM evaluations AS one WHERE started > ? AND NOT EXISTS (
            SELECT 1 FROM evaluations WHERE file = one.file AND started > one.started AND status = 'finished')"""
        latest = [evaluation for (evaluation,) in self._rows(query, time.time() - KEPT_SECONDS)]
        made = self._rows(f"SELECT id FROM runs WHERE {GROUP} IN (SELECT value FROM json_each(?))", json.dumps(latest))
        return self.runs_used_by(latest).union(run for (run,) in made)

    def before_deleting(self, run: str) -> None:
        for table in ("evaluation_runs", "evaluation_trials", "evaluation_answers"):
            self._rows(f"DELETE FROM {table} WHERE run = ?", run)

    def delete(self, evaluation: str) -> None:
        for table in ("evaluation_cases", "evaluation_cells", "evaluation_runs"):
            self._rows(f"DELETE FROM {table} WHERE evaluation = ?", evaluation)
        self._rows("DELETE FROM evaluations WHERE id = ?", evaluation)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with sqlite.explained(f"the journal {self._path}"):
            return self._database.execute(query, values).fetchall()
