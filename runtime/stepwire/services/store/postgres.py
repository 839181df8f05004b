"""The store in PostgreSQL, which any number of machines share."""

from __future__ import annotations

import zlib
from collections.abc import Iterable
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from stepwire.errors import StorageError
from stepwire.services.store.database import WAIT_SECONDS, Connection, Database, Row

CONNECTIONS = 4
CONNECT_SECONDS = 10


class Postgres(Database):
    errors = psycopg.Error
    shared = True
    # A sweep that waited for rows could deadlock with a run that is writing them.
    sweep = "DELETE FROM {table} WHERE ctid = ANY(ARRAY(SELECT ctid FROM {table} WHERE {gone} FOR UPDATE SKIP LOCKED))"

    def __init__(self, address: str) -> None:
        try:
            given = conninfo_to_dict(address)
        except psycopg.Error:
            # The parser's message quotes the address, password and all.
            raise StorageError(
                "STEPWIRE_DATABASE is not a PostgreSQL address, such as postgresql://user:password@host/database."
            ) from None
        host = str(given.get("host", "this machine")).rpartition("@")[2]
        super().__init__(f"the PostgreSQL database '{given.get('dbname', '')}' on {host}", CONNECTIONS)
        self._options: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, "application_name": "stepwire", **given}

    def connect(self) -> Connection:
        if "@" in str(self._options.get("host", "")).lstrip("@"):
            raise StorageError("The password in STEPWIRE_DATABASE seems to hold an @. Write it as %40.")
        connection = _Connection(psycopg.connect(autocommit=True, **self._options))
        connection.execute(f"SET lock_timeout = '{WAIT_SECONDS}s'")
        return connection

    def has_tables(self, connection: Connection) -> bool:
        return connection.execute("SELECT to_regclass('stepwire_format')")[0][0] is not None

    def explain(self, error: Exception) -> str:
        return str(error).strip().partition("\n")[0]


class _Connection(Connection):
    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self._raw = raw

    def execute(self, statement: str, *parameters: object) -> list[Row]:
        cursor = self._raw.execute(statement.replace("?", "%s"), parameters, binary=True)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, statement: str, rows: Iterable[Row]) -> None:
        self._raw.cursor().executemany(statement.replace("?", "%s"), rows)

    def begin(self, lock: str) -> None:
        # At this level each later statement sees what the lock's last holder wrote, whatever the server's default.
        number = zlib.crc32(f"stepwire {lock}".encode())
        self._raw.execute(f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({number})")

    def erase_deleted(self) -> None:
        """The server frees deleted rows in its own time."""

    def usable(self) -> bool:
        """Asked before the work, because work that fails halfway cannot safely be tried again."""
        try:
            self._raw.execute("")
        except psycopg.OperationalError:
            return False
        return True

    def close(self) -> None:
        self._raw.close()
