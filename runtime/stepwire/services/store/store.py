"""The store's one interface, whichever database is behind it. Every method may raise StorageError."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pydantic_core import to_json

from stepwire.graph.program import Program
from stepwire.services.store.conversations import Conversations
from stepwire.services.store.database import ALIVE, Connection, Database, expiry, in_groups, parsed
from stepwire.services.store.memories import Memories
from stepwire.values import Json

STALE_SECONDS = 30 * 86_400
"""How long an expired answer is kept, to stand in for a call that fails."""


class Cached(NamedTuple):
    value: Json
    age: float
    """In seconds."""


class Store:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.memories = Memories(database)
        self.conversations = Conversations(database)
        self.graph_ids: WeakKeyDictionary[Program, str] = WeakKeyDictionary()
        """Of the programs that have been recognised in this process."""

    async def cached(self, key: str) -> Cached | None:
        now = time.time()
        rows = await self.database.read(
            f"SELECT value, written FROM stepwire_answers WHERE id = ? AND {ALIVE}", key, now
        )
        return Cached(parsed(rows[0][0]), max(0.0, now - rows[0][1])) if rows else None

    async def cache(self, key: str, value: Json, seconds: float = 0) -> None:
        """Keep an answer under a digest of its request. `seconds` is how long it counts as fresh."""
        statement = (
            "INSERT INTO stepwire_answers VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE "
            "SET value = excluded.value, written = excluded.written, expires = excluded.expires"
        )
        row = (key, to_json(value), time.time(), expiry(seconds + STALE_SECONDS))
        await self.database.write(key, lambda connection: connection.execute(statement, *row))

    async def has_cached(self) -> bool:
        return bool(await self.database.read("SELECT 1 FROM stepwire_answers LIMIT 1"))

    async def uncache(self, values: Sequence[Json]) -> None:
        """Delete the cached answers that have these values, whatever was asked."""
        doomed = list({to_json(value) for value in values})

        def work(connection: Connection) -> None:
            for some, marks in in_groups(doomed):
                connection.execute(f"DELETE FROM stepwire_answers WHERE value IN ({marks})", *some)

        if doomed:
            await self.database.write("uncache", work)
