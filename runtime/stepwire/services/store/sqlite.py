"""The store in a private file, which the processes of one machine share."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable
from pathlib import Path

from stepwire import sqlite
from stepwire.services.store.database import Connection, Database, Row


class Sqlite(Database):
    errors = sqlite3.Error
    shared = False

    def __init__(self, path: Path) -> None:
        super().__init__(f"the store {path}", threads=1)
        self._path = path

    def connect(self) -> Connection:
        return _Connection(sqlite.connect(self._path), self._path)

    def has_tables(self, connection: Connection) -> bool:
        return bool(connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'stepwire_format'"))

    def explain(self, error: Exception) -> str:
        return sqlite.explanation(error)


class _Connection(Connection):
    def __init__(self, raw: sqlite3.Connection, path: Path) -> None:
        self._raw, self._path, self._inode = raw, path, path.stat().st_ino

    def execute(self, statement: str, *parameters: object) -> list[Row]:
        return self._raw.execute(statement, parameters).fetchall()

    def execute_many(self, statement: str, rows: Iterable[Row]) -> None:
        self._raw.executemany(statement, rows)

    def begin(self, lock: str) -> None:
        self._raw.execute("BEGIN IMMEDIATE")

    def erase_deleted(self) -> None:
        sqlite.erase_deleted(self._raw)

    def usable(self) -> bool:
        return self._path.exists() and self._path.stat().st_ino == self._inode

    def close(self) -> None:
        self._raw.close()
