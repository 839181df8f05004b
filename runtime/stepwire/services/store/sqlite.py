"""The store in a private file, which the processes of one machine share."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from stepwire.home import private_file
from stepwire.services.store.database import WAIT_SECONDS, Connection, Database, Row

_REMEDIES = {
    code: remedy
    for remedy, codes in {
        "Restore the file, or move it away to start an empty store.": (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT),
        "Set STEPWIRE_HOME to a writable folder.": (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN),
        "The disk may be full or failing; what was stored is intact.": (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR),
    }.items()
    for code in codes
}


class Sqlite(Database):
    errors = sqlite3.Error
    shared = False

    def __init__(self, path: Path) -> None:
        super().__init__(f"the store {path}", threads=1)
        self._path = path

    def connect(self) -> Connection:
        raw = sqlite3.connect(
            private_file(self._path), timeout=WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection = _Connection(raw, self._path)
        if connection.execute("PRAGMA journal_mode") != [("wal",)]:
            from filelock import FileLock

            # SQLite does not wait its turn for this change: of two processes that try at once, one fails.
            with FileLock(self._path.with_suffix(".lock")):
                connection.execute("PRAGMA journal_mode = WAL")
        for pragma in ("synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def has_tables(self, connection: Connection) -> bool:
        return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'stepwire_format'"))

    def explain(self, error: Exception) -> str:
        return f"{error}. {_REMEDIES.get(getattr(error, 'sqlite_errorcode', 0) & 0xFF, '')}".rstrip()


class _Connection(Connection):
    def __init__(self, raw: sqlite3.Connection, path: Path) -> None:
        self._raw, self._path, self._inode = raw, path, path.stat().st_ino

    def execute(self, statement: str, *parameters: object) -> list[Row]:
        return self._raw.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Row]) -> None:
        self._raw.executemany(statement, rows)

    def begin(self, lock: str) -> None:
        self._raw.execute("BEGIN IMMEDIATE")

    def usable(self) -> bool:
        return self._path.exists() and self._path.stat().st_ino == self._inode

    def close(self) -> None:
        self._raw.close()
