"""The journal's SQLite file: its tables, its durability, and its faults in plain words."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from stepwire.errors import StorageError, other_format
from stepwire.home import private_file

FORMAT = 1
CHUNK_BITS = 32
"""A chunk's key is its run's number and then its own, so that one index-free table keeps each run in order."""

_BUSY_SECONDS = 30
_TABLES = (
    "CREATE TABLE graphs (digest TEXT PRIMARY KEY, bundle BLOB NOT NULL)",
    """CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, graph TEXT NOT NULL, started REAL NOT NULL,
        status TEXT NOT NULL, owner TEXT, about BLOB NOT NULL, outcome BLOB
    )""",
    "CREATE TABLE chunks (key INTEGER PRIMARY KEY, checksum INTEGER NOT NULL, records BLOB NOT NULL)",
    f"PRAGMA user_version = {FORMAT}",
)
_DAMAGED = "It is damaged. Move it aside, and a new one is begun."
_REMEDIES = {
    sqlite3.SQLITE_FULL: "The disk is full. Free a few MB, then `stepwire prune` frees more. No run is damaged.",
    sqlite3.SQLITE_IOERR: "The disk may be failing, or full: then free a few MB. What was recorded is intact.",
    sqlite3.SQLITE_READONLY: "Set STEPWIRE_HOME to a writable folder.",
    sqlite3.SQLITE_CANTOPEN: "Set STEPWIRE_HOME to a writable folder.",
    sqlite3.SQLITE_BUSY: "Another program keeps it locked.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


def storage_error(path: Path, error: sqlite3.Error) -> StorageError:
    remedy = _REMEDIES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, "")
    return StorageError(f"Cannot use the journal {path}: {error}. {remedy}".rstrip())


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise storage_error(path, error) from None


def connect(path: Path) -> sqlite3.Connection:
    with explained(path):
        database = sqlite3.connect(
            private_file(path), timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            database.close()
            raise StorageError(other_format(path, version, FORMAT))
        # A short log is soon overwritten in place, which the disk confirms faster than a file that grows.
        database.executescript(
            "PRAGMA synchronous=FULL; PRAGMA wal_autocheckpoint=300; PRAGMA journal_size_limit=1048576;"
            "PRAGMA secure_delete=FAST"
        )
        if version == 0:
            database.execute("PRAGMA page_size=2048")  # Most commits are small, and leave less of such a page empty.
            database.execute("PRAGMA auto_vacuum=INCREMENTAL")  # So that pruning can shrink it a little at a time.
            _use_write_ahead_log(database)
            with database:
                database.execute("BEGIN IMMEDIATE")
                for statement in () if database.execute("PRAGMA user_version").fetchone()[0] else _TABLES:
                    database.execute(statement)
        return database


def _use_write_ahead_log(database: sqlite3.Connection) -> None:
    """This change of mode does not wait for a lock by itself, and several processes may be making the file at once."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            database.execute("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
