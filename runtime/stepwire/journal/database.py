"""The journal's SQLite file and its tables."""

from __future__ import annotations

import sqlite3
from contextlib import AbstractContextManager
from pathlib import Path

from stepwire import sqlite

CHUNK_BITS = 32
"""A chunk's key is its run's number and then its own, so that one index-free table keeps each run in order."""

_FORMAT_1 = (
    "CREATE TABLE graphs (digest TEXT PRIMARY KEY, bundle BLOB NOT NULL)",
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, graph TEXT NOT NULL, started REAL NOT NULL,
        status TEXT NOT NULL, owner TEXT, about BLOB NOT NULL, outcome BLOB
    )""",
    "CREATE TABLE chunks (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, records BLOB NOT NULL)",
)
FORMATS = (_FORMAT_1,)


def explained(path: Path) -> AbstractContextManager[None]:
    return sqlite.explained(f"the journal {path}")


def connect(path: Path) -> sqlite3.Connection:
    with explained(path):
        database = sqlite.connect(path)
        try:
            sqlite.migrate(database, path, FORMATS)
        except BaseException:
            database.close()
            raise
    return database
