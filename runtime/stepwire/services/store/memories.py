"""The rows of long-term memory. A space is one conversation's or one shared set of entries.

Each entry that is written takes its space's next serial number, and no number is used twice. So whoever has read a
space up to a number needs only the later rows to be up to date.
"""

from __future__ import annotations

import time
import uuid
from collections.abc import Collection, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.files import Holder
from stepwire.services.store.database import ALIVE, Connection, Database, expiry, in_groups, parsed
from stepwire.services.store.kept_files import KeptFiles, User
from stepwire.values import Json, digest


class Entry(NamedTuple):
    key: str
    value: Json


class Space(NamedTuple):
    birth: str
    """Tells it from a space of the same name in a store that has since been replaced."""
    serial: int
    removed: int
    """How many entries have ever been replaced or forgotten."""


class Searchable(NamedTuple):
    serial: int
    expires: float | None
    terms: bytes
    vector: bytes | None


class Memories:
    def __init__(self, database: Database, files: KeptFiles) -> None:
        self._database, self._files = database, files

    async def put(
        self, space: str, entries: Sequence[tuple[Entry, bytes]], ttl: float | None = None, run: Holder | None = None
    ) -> None:
        """Add or replace entries, each given with its search terms, and with the files that `run` has."""
        by_id = {digest(entry.key): (terms, to_json(entry)) for entry, terms in entries}

        def work(connection: Connection) -> None:
            # Taking the serials first also keeps a sweep from removing the space halfway.
            connection.execute(
                "INSERT INTO stepwire_spaces VALUES (?, ?, ?, 0) ON CONFLICT (id) DO UPDATE "
                "SET serial = stepwire_spaces.serial + excluded.serial",
                *(space, uuid.uuid4().hex, len(by_id)),
            )
            _remove(connection, space, list(by_id))
            [(last,)] = connection.execute("SELECT serial FROM stepwire_spaces WHERE id = ?", space)
            connection.execute_many(
                "INSERT INTO stepwire_memories (space, serial, id, terms, entry, expires) VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (space, serial, name, terms, entry, expiry(ttl))
                    for serial, (name, (terms, entry)) in enumerate(by_id.items(), last - len(by_id) + 1)
                ],
            )
            for entry, _ in entries if run else ():
                self._files.use(connection, User(space=space, memory=digest(entry.key)), entry.value, run)

        await self._database.write(space, work)

    async def get(self, space: str, key: str) -> Entry | None:
        return next(iter((await self._select(space, "AND id = ?", digest(key))).values()), None)

    async def newest(self, space: str, limit: int) -> list[Entry]:
        return list((await self._select(space, "ORDER BY serial DESC LIMIT ?", limit)).values())

    async def numbered(self, space: str, serials: Sequence[int]) -> dict[int, Entry]:
        """Those that are still there."""
        found: dict[int, Entry] = {}
        for some, marks in in_groups(serials):
            found |= await self._select(space, f"AND serial IN ({marks})", *some)
        return found

    async def forget(self, space: str, keys: Sequence[str] | None) -> int:
        """Remove the entries with these keys, or all. Gives how many there were."""

        def work(connection: Connection) -> int:
            has_files = connection.execute("SELECT 1 FROM stepwire_file_uses WHERE space = ? LIMIT 1", space)
            if keys is None:
                rows = connection.execute("SELECT id FROM stepwire_memories WHERE space = ?", space)
                ids = [name for (name,) in rows]
            else:
                ids = [digest(key) for key in keys]
            removed = _remove(connection, space, ids)
            if has_files:
                self._files.collect_in(connection)
            return removed

        return await self._database.write(space, work)

    async def space(self, space: str) -> Space | None:
        rows = await self._database.read("SELECT birth, serial, removed FROM stepwire_spaces WHERE id = ?", space)
        return Space(*rows[0]) if rows else None

    async def searchable(self, space: str, after: int, count: int, embedder: str | None) -> list[Searchable]:
        """The next entries after a serial, with the vectors that this embedder has made for them."""
        rows = await self._database.read(
            "SELECT serial, expires, terms, CASE WHEN embedder = ? THEN vector END FROM stepwire_memories "
            f"WHERE space = ? AND serial > ? AND {ALIVE} ORDER BY serial LIMIT ?",
            *(embedder, space, after, time.time(), count),
        )
        return list(map(Searchable._make, rows))

    async def keep_vectors(self, space: str, embedder: str, vectors: dict[int, bytes]) -> None:
        statement = "UPDATE stepwire_memories SET embedder = ?, vector = ? WHERE space = ? AND serial = ?"
        rows = [(embedder, vector, space, serial) for serial, vector in vectors.items()]
        await self._database.write(space, lambda connection: connection.execute_many(statement, rows))

    async def keep_terms(self, space: str, terms: dict[int, bytes], *, drop_vectors: Collection[int]) -> None:
        """Replace the search terms of entries, by their serials."""

        def work(connection: Connection) -> None:
            update, where = "UPDATE stepwire_memories SET", "WHERE space = ? AND serial = ?"
            connection.execute_many(f"{update} terms = ? {where}", [(new, space, at) for at, new in terms.items()])
            connection.execute_many(f"{update} embedder = NULL {where}", [(space, at) for at in drop_vectors])

        await self._database.write(space, work)

    async def _select(self, space: str, rest: str, *parameters: object) -> dict[int, Entry]:
        statement = f"SELECT serial, entry FROM stepwire_memories WHERE space = ? AND {ALIVE} {rest}"
        rows = await self._database.read(statement, space, time.time(), *parameters)
        return {serial: Entry(*parsed(entry)) for serial, entry in rows}


def space_in(address: str, collection: str | None) -> str:
    """The name of a space at a `RunSpec.memory_address`. It begins with the address, so that a deletion finds it."""
    return f"{address}/{digest(collection)}"


def spaces_at(connection: Connection, address: str) -> set[str]:
    return {space for (space,) in connection.execute("SELECT id FROM stepwire_spaces WHERE id LIKE ?", f"{address}/%")}


def count(connection: Connection, space: str) -> int:
    query = f"SELECT count(*) FROM stepwire_memories WHERE space = ? AND {ALIVE}"
    return int(connection.execute(query, space, time.time())[0][0])


def copy_space(connection: Connection, source: str, target: str) -> None:
    """To a space that does not exist yet."""
    connection.execute(
        "INSERT INTO stepwire_spaces SELECT ?, ?, serial, removed FROM stepwire_spaces WHERE id = ?",
        *(target, uuid.uuid4().hex, source),
    )
    connection.execute(
        "INSERT INTO stepwire_memories SELECT ?, serial, id, terms, embedder, vector, entry, expires "
        "FROM stepwire_memories WHERE space = ?",
        *(target, source),
    )


def delete_space(connection: Connection, space: str) -> None:
    connection.execute("DELETE FROM stepwire_memories WHERE space = ?", space)
    connection.execute("DELETE FROM stepwire_spaces WHERE id = ?", space)


def _remove(connection: Connection, space: str, ids: list[str]) -> int:
    """Gives how many of the entries had not expired."""
    gone = 0
    for some, marks in in_groups(ids):
        those = f"FROM stepwire_memories WHERE space = ? AND id IN ({marks})"
        gone += connection.execute(f"SELECT count(*) {those} AND {ALIVE}", space, *some, time.time())[0][0]
        connection.execute(f"DELETE {those}", space, *some)
    connection.execute("UPDATE stepwire_spaces SET removed = removed + ? WHERE id = ?", gone, space)
    return gone
