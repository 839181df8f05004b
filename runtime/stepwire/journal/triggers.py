"""What triggers must remember beyond the runs in the journal, which may be deleted. It is a file beside the journal.

A *source* is one trigger of one served graph. Any number of processes may share the file.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json, to_json

from stepwire import sqlite
from stepwire.journal.run_sql import IS_READABLE, label
from stepwire.values import Json

KEPT_SECONDS = 30 * 86_400
"""How long a deleted run, or a file that has left its folder, is remembered."""
KEPT_REFUSALS = 100
"""For each source."""

_FORMAT_1 = (
    "CREATE TABLE receipts (run TEXT PRIMARY KEY, started REAL NOT NULL, kept REAL NOT NULL) WITHOUT ROWID",
    "CREATE TABLE positions (source TEXT PRIMARY KEY, position BLOB NOT NULL)",
    """CREATE TABLE files (
        source TEXT, path BLOB, size INTEGER NOT NULL, modified INTEGER NOT NULL, inode TEXT NOT NULL, sha256 TEXT,
        event TEXT NOT NULL, state TEXT NOT NULL, gone REAL, PRIMARY KEY (source, path)
    )""",
    "CREATE INDEX files_by_date ON files (source, modified, size)",
    """CREATE TABLE refusals (
        number INTEGER PRIMARY KEY, source TEXT NOT NULL, event TEXT NOT NULL, time REAL NOT NULL, why TEXT NOT NULL,
        payload BLOB NOT NULL, UNIQUE (source, event)
    )""",
)


class Refusal(NamedTuple):
    """An event that could not become a run."""

    time: float
    why: str
    payload: Json


class TriggerRecords(sqlite.Database):
    def __init__(self, journal: Path) -> None:
        path = journal.with_name("triggers.sqlite")
        super().__init__(path, [_FORMAT_1], f"the record of triggers {path}")

    def receipt(self, run: str) -> float | None:
        """When a run began that has since been deleted."""
        return next((started for (started,) in self.rows("SELECT started FROM receipts WHERE run=?", run)), None)

    def add_receipts(self, runs: Iterable[tuple[str, float]]) -> None:
        now = time.time()
        with self.transaction():
            self.rows("DELETE FROM receipts WHERE kept < ?", now - KEPT_SECONDS)
            self._connection.executemany("INSERT OR REPLACE INTO receipts VALUES (?, ?, ?)", ((*r, now) for r in runs))

    def position(self, source: str) -> Json:
        """How far a source has got, in its own terms. None before its first start."""
        found = self.rows("SELECT position FROM positions WHERE source=?", source)
        return from_json(found[0][0]) if found else None

    def set_position(self, source: str, position: Json) -> None:
        self.rows("INSERT OR REPLACE INTO positions VALUES (?, ?)", source, to_json(position))

    def refusals(self, source: str) -> list[Refusal]:
        """Newest first."""
        found = self.rows("SELECT time, why, payload FROM refusals WHERE source=? ORDER BY number DESC", source)
        return [Refusal(moment, why, from_json(payload)) for moment, why, payload in found]

    def add_refusal(self, source: str, event: str, why: str, payload: Json) -> None:
        row = source, event, time.time(), why, to_json(payload)
        newest = "SELECT number FROM refusals WHERE source=?1 ORDER BY number DESC LIMIT ?2"
        with self.transaction():
            self.rows("INSERT OR REPLACE INTO refusals VALUES (NULL, ?, ?, ?, ?, ?)", *row)
            self.rows(f"DELETE FROM refusals WHERE source=?1 AND number NOT IN ({newest})", source, KEPT_REFUSALS)

    def drop_refusal(self, source: str, event: str) -> None:
        if self.rows("SELECT 1 FROM refusals WHERE source=? AND event=?", source, event):
            self.rows("DELETE FROM refusals WHERE source=? AND event=?", source, event)


def keep_receipts(database: sqlite3.Connection, journal: Path, runs: Sequence[tuple[str, int]]) -> None:
    """Before these runs, given by id and number, are deleted. A trigger then never starts one of them again."""
    query = f"""SELECT id, started FROM runs WHERE number IN (SELECT value FROM json_each(?))
        AND {IS_READABLE} AND {label("trigger")} IS NOT NULL"""
    if triggered := database.execute(query, (to_json([number for _, number in runs]).decode(),)).fetchall():
        with closing(TriggerRecords(journal)) as records:
            records.add_receipts(triggered)
