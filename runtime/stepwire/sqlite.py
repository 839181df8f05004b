"""How every SQLite file of Stepwire is opened: private, durable, shared between processes, and with faults in words."""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from stepwire.errors import StorageError, other_format
from stepwire.home import private_file

Formats: TypeAlias = Sequence[Sequence[str]]
"""For each format of a file, the statements that make it from the one before."""

BUSY_SECONDS = 30
"""How long to wait for a lock that another connection holds."""
LARGEST_REWRITTEN = 500_000_000
"""Bytes. Rewriting a larger file could keep writers waiting for longer than they will."""

_NEW_FILE = (
    "page_size = 2048",  # Most commits are small, and leave less of such a page empty.
    "auto_vacuum = INCREMENTAL",  # So that the file can shrink a little at a time.
)
_EVERY_CONNECTION = (
    "synchronous = FULL",
    "foreign_keys = ON",
    "secure_delete = ON",
    # A short log is soon overwritten in place, which the disk confirms faster than a file that grows.
    "wal_autocheckpoint = 300",
    "journal_size_limit = 1048576",
)
_DAMAGED = "It is damaged. Restore the file, or move it aside, and a new one is begun."
_REMEDIES = {
    sqlite3.SQLITE_FULL: "The disk is full. Free a few MB, then `stepwire prune` frees more. Nothing is damaged.",
    sqlite3.SQLITE_IOERR: "The disk may be failing, or full: then free a few MB. What was stored is intact.",
    sqlite3.SQLITE_READONLY: "Set STEPWIRE_HOME to a writable folder.",
    sqlite3.SQLITE_CANTOPEN: "Set STEPWIRE_HOME to a writable folder.",
    sqlite3.SQLITE_BUSY: "Another program keeps it locked.",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


class Database:
    """A small file of its own, whose faults are all `explained` by `name`. For use by one thread at a time."""

    def __init__(self, path: Path, formats: Formats, name: str) -> None:
        self._name = name
        with explained(name):
            self._connection = connect(path, formats)

    def rows(self, query: str, *values: object) -> list[Any]:
        with explained(self._name):
            return self._connection.execute(query, values).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with explained(self._name), transaction(self._connection):
            yield

    def close(self) -> None:
        self._connection.close()


def connect(path: Path, formats: Formats = ()) -> sqlite3.Connection:
    """A connection that commits each statement outside a `transaction`. Any thread may use it, one at a time.

    Given `formats`, the file is brought to the latest of them.
    """
    connection = sqlite3.connect(
        private_file(path), timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    try:
        if _pragma(connection, "page_count") == 0:
            for setting in _NEW_FILE:
                connection.execute(f"PRAGMA {setting}")
        _use_write_ahead_log(connection)
        for setting in _EVERY_CONNECTION:
            connection.execute(f"PRAGMA {setting}")
        if formats:
            migrate(connection, path, formats)
    except BaseException:
        connection.close()
        raise
    return connection


def migrate(connection: sqlite3.Connection, path: Path, formats: Formats) -> None:
    """Bring a file to the latest format, or refuse a newer one."""
    if _pragma(connection, "user_version") == len(formats):
        return
    with transaction(connection):
        found = _pragma(connection, "user_version")  # Another process may have been quicker.
        if found > len(formats):
            raise StorageError(other_format(path, found, len(formats)))
        for statements in formats[found:]:
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(formats)}")


@contextmanager
def transaction(connection: sqlite3.Connection) -> Iterator[None]:
    """Holds the write lock from the start, so that what the block reads stays true until it commits."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def erase_deleted(connection: sqlite3.Connection, most_bytes: int = LARGEST_REWRITTEN) -> None:
    """Leave no copy of deleted rows in the files.

    The rows themselves are overwritten at once. But the log holds earlier versions of pages, and a page's unused space
    may hold scraps of rows that have since moved. Only rewriting the file removes those, and writers wait meanwhile, so
    that is left out for a file of more than `most_bytes`.
    """
    if _pragma(connection, "page_count") * _pragma(connection, "page_size") <= most_bytes:
        connection.execute("VACUUM")
    connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()


def explanation(error: Exception) -> str:
    """SQLite's message, and what to do about it."""
    return f"{error}. {_REMEDIES.get(_code(error), '')}".rstrip()


@contextmanager
def explained(name: str) -> Iterator[None]:
    """Turns SQLite's errors into a StorageError about `name`, such as "the journal /data/runs.sqlite"."""
    try:
        yield
    except sqlite3.Error as error:
        raise StorageError(f"Cannot use {name}: {explanation(error)}") from None


def _code(error: Exception) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _pragma(connection: sqlite3.Connection, name: str) -> int:
    return int(connection.execute(f"PRAGMA {name}").fetchone()[0])


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """This change of mode does not wait for a lock by itself, and several processes may be making the file at once."""
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
