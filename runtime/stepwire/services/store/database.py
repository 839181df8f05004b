"""The tables, and what the store asks of a database. All SQL is written once, in what both databases understand.

Names chosen by users (conversations, keys) are stored as digests and values as JSON bytes, so any text of any
length is safe in both.
"""

from __future__ import annotations

import asyncio
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any, TypeAlias, TypeVar

from pydantic_core import from_json

from stepwire.errors import StorageError, other_format
from stepwire.values import Json

WAIT_SECONDS = 30
"""For a lock that another process holds."""
SWEEP_SECONDS = 600
_MOST_PARAMETERS = 500

Row: TypeAlias = Sequence[Any]
T = TypeVar("T")

_TABLES = {
    "answers": "id TEXT PRIMARY KEY, value BYTEA NOT NULL, written DOUBLE PRECISION NOT NULL",
    "conversation_keys": """id TEXT PRIMARY KEY, conversation TEXT NOT NULL, name TEXT NOT NULL,
        is_list INTEGER NOT NULL, last_part BIGINT NOT NULL""",
    "applied_runs": "id TEXT PRIMARY KEY",
    "memories": """space TEXT NOT NULL, serial BIGINT NOT NULL, id TEXT NOT NULL, terms BYTEA NOT NULL,
        embedder TEXT, vector BYTEA, entry BYTEA NOT NULL""",
}
"""Each also has `expires`: the time after which a row counts as gone, or null."""

_FORMAT_1 = [
    *(f"CREATE TABLE stepwire_{name} ({columns}, expires DOUBLE PRECISION)" for name, columns in _TABLES.items()),
    *(
        f"CREATE INDEX stepwire_{name}_expiry ON stepwire_{name} (expires) WHERE expires IS NOT NULL"
        for name in _TABLES
    ),
    "CREATE INDEX stepwire_keys_by_conversation ON stepwire_conversation_keys (conversation)",
    """CREATE TABLE stepwire_conversation_parts (
        owner TEXT NOT NULL REFERENCES stepwire_conversation_keys ON DELETE CASCADE,
        part BIGINT NOT NULL, value BYTEA NOT NULL, PRIMARY KEY (owner, part))""",
    "CREATE TABLE stepwire_spaces (id TEXT PRIMARY KEY, birth TEXT NOT NULL, serial BIGINT NOT NULL, removed BIGINT)",
    "CREATE UNIQUE INDEX stepwire_memories_by_serial ON stepwire_memories (space, serial)",
    "CREATE UNIQUE INDEX stepwire_memories_by_key ON stepwire_memories (space, id)",
]
_FORMAT_2 = [
    "CREATE TABLE stepwire_graphs (machine TEXT, id TEXT, sighting BYTEA NOT NULL, PRIMARY KEY (machine, id))",
    """CREATE TABLE stepwire_conversations (address TEXT PRIMARY KEY, conversation TEXT NOT NULL,
        names BYTEA NOT NULL, last DOUBLE PRECISION NOT NULL, old_memory BYTEA)""",
    "CREATE INDEX stepwire_conversations_by_id ON stepwire_conversations (conversation)",
    "CREATE TABLE stepwire_inherited (address TEXT, space TEXT, PRIMARY KEY (address, space))",
]
# See `kept_files`.
_FORMAT_3 = [
    "CREATE TABLE stepwire_files (digest TEXT PRIMARY KEY)",
    """CREATE TABLE stepwire_file_parts (digest TEXT NOT NULL REFERENCES stepwire_files ON DELETE CASCADE,
        part INTEGER NOT NULL, data BYTEA NOT NULL, PRIMARY KEY (digest, part))""",
    """CREATE TABLE stepwire_file_uses (digest TEXT NOT NULL,
        answer TEXT REFERENCES stepwire_answers ON DELETE CASCADE,
        conversation_key TEXT REFERENCES stepwire_conversation_keys ON DELETE CASCADE,
        space TEXT, memory TEXT,
        FOREIGN KEY (space, memory) REFERENCES stepwire_memories (space, id) ON DELETE CASCADE)""",
    "CREATE INDEX stepwire_uses_by_file ON stepwire_file_uses (digest)",
    "CREATE INDEX stepwire_uses_by_answer ON stepwire_file_uses (answer)",
    "CREATE INDEX stepwire_uses_by_key ON stepwire_file_uses (conversation_key)",
    "CREATE INDEX stepwire_uses_by_memory ON stepwire_file_uses (space, memory)",
]
_FORMATS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
FORMAT = len(_FORMATS)
_VERSION = "SELECT coalesce(max(version), 0) FROM stepwire_format"
"""That table has a row for each format that the store has been used in."""

ALIVE = "(expires IS NULL OR expires > ?)"


def expiry(seconds: float | None) -> float | None:
    return None if seconds is None else time.time() + seconds


def in_groups(values: Sequence[T]) -> Iterator[tuple[Sequence[T], str]]:
    """As many values at a time as a statement can take, each time with their placeholders."""
    for start in range(0, len(values), _MOST_PARAMETERS):
        some = values[start : start + _MOST_PARAMETERS]
        yield some, ", ".join("?" * len(some))


def parsed(data: bytes) -> Json:
    try:
        return from_json(data)
    except (ValueError, TypeError):
        remedy = "Restore store.db in the data folder (or STEPWIRE_DATABASE), or move it away to start afresh."
        raise StorageError(f"A stored conversation, memory or answer is damaged. {remedy}") from None


class Connection(ABC):
    """Statements take `?` for their parameters."""

    @abstractmethod
    def execute(self, statement: str, *parameters: object) -> list[Row]: ...

    @abstractmethod
    def execute_many(self, statement: str, rows: Iterable[Row]) -> None: ...

    @abstractmethod
    def begin(self, lock: str) -> None:
        """Start a transaction, once every other with the same lock has ended."""

    @abstractmethod
    def erase_deleted(self) -> None: ...

    @abstractmethod
    def usable(self) -> bool:
        """False once the database has gone from under the connection."""

    @abstractmethod
    def close(self) -> None:
        """Also undoes an open transaction."""

    def __del__(self) -> None:
        self.close()


class Database(ABC):
    """Does its work on threads of its own, so that no event loop waits for a disk and no busy tool starves it."""

    errors: type[Exception]
    shared: bool
    """Whether other machines can reach it."""
    sweep = "DELETE FROM {table} WHERE {gone}"

    def __init__(self, name: str, threads: int) -> None:
        self.name = name
        self._threads = ThreadPoolExecutor(threads, "stepwire-store")
        self._local = threading.local()
        self._sweep_due = 0.0
        self.after_sweep: Callable[[Connection], None] = lambda connection: None

    @abstractmethod
    def connect(self) -> Connection: ...

    @abstractmethod
    def has_tables(self, connection: Connection) -> bool: ...

    def explain(self, error: Exception) -> str:
        return str(error)

    def close(self) -> None:
        """Each thread's connection closes as the thread ends."""
        self._threads.shutdown()

    async def erase_deleted(self) -> None:
        """Leave no copy of deleted rows in the database's files, as far as a client can see to that."""
        await self._on_thread(lambda connection: connection.erase_deleted())

    async def had_format_1(self) -> bool:
        return bool(await self.read("SELECT 1 FROM stepwire_format WHERE version = 1"))

    async def read(self, statement: str, *parameters: object) -> list[Row]:
        return await self._on_thread(lambda connection: connection.execute(statement, *parameters))

    async def write(self, lock: str, work: Callable[[Connection], T]) -> T:
        """Do the work whole or not at all, and never at the same time as other work with this lock."""

        def transact(connection: Connection) -> T:
            self._sweep(connection)
            connection.begin(lock)
            result = work(connection)
            connection.execute("COMMIT")
            return result

        return await self._on_thread(transact)

    async def _on_thread(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._connected, work)

    def _connected(self, work: Callable[[Connection], T]) -> T:
        connection: Connection | None = vars(self._local).pop("connection", None)
        try:
            if connection is None or not connection.usable():
                connection = self.connect()
                self._check_format(connection)
            result = work(connection)
        except BaseException as error:
            if connection:
                connection.close()
            if isinstance(error, self.errors):
                raise StorageError(f"Cannot use {self.name}: {self.explain(error)}") from None
            raise
        self._local.connection = connection
        return result

    def _check_format(self, connection: Connection) -> None:
        """Make the tables, or bring those of an older format up to date."""
        if self.has_tables(connection) and connection.execute(_VERSION)[0][0] == FORMAT:
            return
        connection.begin("format")
        connection.execute("CREATE TABLE IF NOT EXISTS stepwire_format (version INTEGER NOT NULL)")
        [(version,)] = connection.execute(_VERSION)
        if version > FORMAT:
            raise StorageError(other_format(self.name.replace("the", "The", 1), version, FORMAT))
        if version < FORMAT:
            for statement in chain(*_FORMATS[version:]):
                connection.execute(statement)
            connection.execute("INSERT INTO stepwire_format VALUES (?)", FORMAT)
        connection.execute("COMMIT")

    def _sweep(self, connection: Connection) -> None:
        now = time.time()
        if now >= self._sweep_due:
            self._sweep_due = now + SWEEP_SECONDS
            connection.begin("sweep")
            spaces = connection.execute("SELECT space FROM stepwire_memories WHERE expires <= ?", now)
            for name in _TABLES:
                connection.execute(self.sweep.format(table=f"stepwire_{name}", gone="expires <= ?"), now)
            empty = "id = ? AND NOT EXISTS (SELECT 1 FROM stepwire_memories WHERE space = ?)"
            statement = self.sweep.format(table="stepwire_spaces", gone=empty)
            connection.execute_many(statement, {(space, space) for (space,) in spaces})
            self.after_sweep(connection)
            connection.execute("COMMIT")
