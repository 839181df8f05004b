"""The store's one interface, whichever database is behind it. Every method may raise StorageError."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

from pydantic_core import to_json

from stepwire.files import Holder
from stepwire.graph.program import Program
from stepwire.services.store.conversations import Conversations
from stepwire.services.store.database import ALIVE, Connection, Database, expiry, in_groups, parsed
from stepwire.services.store.kept_files import HOLDER, KeptFiles, User
from stepwire.services.store.memories import Memories
from stepwire.values import Json

STALE_SECONDS = 30 * 86_400
"""How long an expired answer is kept, to stand in for a call that fails."""


class Cached(NamedTuple):
    value: Json
    age: float
    """In seconds."""


class Store:
    def __init__(self, database: Database, holder: Holder = HOLDER) -> None:
        self.database = database
        self.files = KeptFiles(database, holder)
        database.after_sweep = self.files.collect_in
        self.memories = Memories(database, self.files)
        self.conversations = Conversations(database, self.files)
        self.graph_ids: WeakKeyDictionary[Program, str] = WeakKeyDictionary()
        """Of the programs that have been recognised in this process."""

    async def cached(self, key: str, run: Holder | None = None) -> Cached | None:
        """`run` is lent the answer's files."""
        now = time.time()
        rows = await self.database.read(
            f"SELECT value, written FROM stepwire_answers WHERE id = ? AND {ALIVE}", key, now
        )
        found = Cached(parsed(rows[0][0]), max(0.0, now - rows[0][1])) if rows else None
        if found and run:
            await self.files.lend_answer(key, found.value, run)
        return found

    async def cache(self, key: str, value: Json, seconds: float = 0, run: Holder | None = None) -> None:
        """Keep an answer under a digest of its request, with the files that `run` has. It is fresh for `seconds`."""
        row = (key, to_json(value), time.time(), expiry(seconds + STALE_SECONDS))

        def work(connection: Connection) -> None:
            connection.execute("DELETE FROM stepwire_answers WHERE id = ?", key)
            connection.execute("INSERT INTO stepwire_answers VALUES (?, ?, ?, ?)", *row)
            self.files.use(connection, User(answer=key), value, run)

        await self.database.write(key, work)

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
