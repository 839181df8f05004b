"""The store's one interface, whichever database is behind it. Every method may raise StorageError."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.graph.model import StateKey
from stepwire.services.store import conversations
from stepwire.services.store.database import ALIVE, Database, expiry, parsed
from stepwire.services.store.memories import Memories
from stepwire.values import Json, digest
from stepwire.values.operations import Change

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

    async def load_conversation(self, graph: str, conversation: str) -> dict[str, Json]:
        """The keys that have been written and are not past their ttl."""
        if conversation.startswith(conversations.ONE_OFF):
            return {}
        return await conversations.load(self.database, digest([graph, conversation]))

    async def apply_conversation(
        self, graph: str, conversation: str, run: str, changes: Sequence[Change], keys: Mapping[str, StateKey]
    ) -> None:
        """Apply a run's writes to what the conversation holds by now: all or none, and once however often asked."""
        if changes and not conversation.startswith(conversations.ONE_OFF):
            name = digest([graph, conversation])
            await self.database.write(
                name, lambda connection: conversations.apply(connection, name, run, changes, keys)
            )
