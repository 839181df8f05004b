"""The files in what the store keeps: conversation keys, memories and cached answers.

A *use* says that one of those rows has a file. It is made only if the run that wrote the row held the file, and it is
deleted with the row. A run that reads the row is *lent* the files that have uses, so a typed value gains nothing by
passing through the store. Bytes stay until `collect` finds them unused: on this machine's shelf, or in the database
itself where other machines share it.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Iterator
from tempfile import TemporaryFile
from typing import NamedTuple

from stepwire.files import Holder
from stepwire.files.shelf import shelf
from stepwire.services.store.database import Connection, Database
from stepwire.values import Json
from stepwire.values.files import files_in

HOLDER = Holder("store")
"""Of the files in the user's own store."""
_WRITE_FILE = "INSERT INTO stepwire_files VALUES (?) ON CONFLICT (digest) DO UPDATE SET digest = excluded.digest"
_PART_BYTES = 4_000_000
_UNUSED = "NOT EXISTS (SELECT 1 FROM stepwire_file_uses AS uses WHERE uses.digest = stepwire_files.digest)"


class User(NamedTuple):
    """A row that has files. The fields are columns of the table of uses; a memory takes the last two."""

    answer: str | None = None
    conversation_key: str | None = None
    space: str | None = None
    memory: str | None = None


class KeptFiles:
    def __init__(self, database: Database, holder: Holder) -> None:
        self._database, self._holder = database, holder

    def use(self, connection: Connection, user: User, value: Json, run: Holder | None) -> None:
        """In the transaction that writes the row, and after it."""
        held = {file["sha256"] for file in files_in(value) if run and run.has(file)}
        for name in sorted(held):
            # Writing the row also keeps `collect` away from it until this transaction ends.
            connection.execute(_WRITE_FILE, name)
            if not self._database.shared:
                shelf().hold(self._holder.name, [name])
            elif not connection.execute("SELECT 1 FROM stepwire_file_parts WHERE digest = ? AND part = 0", name):
                for part, data in enumerate(_parts(name)):
                    connection.execute("INSERT INTO stepwire_file_parts VALUES (?, ?, ?)", name, part, data)
        add_uses(connection, user, held)

    async def lend_answer(self, key: str, value: Json, run: Holder) -> None:
        await self._lend("answer = ?", key, value, run)

    async def lend_keys(self, address: str, value: Json, run: Holder) -> None:
        keys = "SELECT id FROM stepwire_conversation_keys WHERE conversation = ?"
        await self._lend(f"conversation_key IN ({keys})", address, value, run)

    async def lend_memories(self, space: str, value: Json, run: Holder) -> None:
        await self._lend("space = ?", space, value, run)

    async def collect(self) -> None:
        """Delete the bytes that no row uses any more."""
        await self._database.write("files", self.collect_in)

    def collect_in(self, connection: Connection) -> None:
        unused = connection.execute(f"SELECT digest FROM stepwire_files WHERE {_UNUSED}")
        if unused:
            connection.execute(self._database.sweep.format(table="stepwire_files", gone=_UNUSED))
        if unused and not self._database.shared:
            shelf().release_some(self._holder.name, [name for (name,) in unused])

    async def _lend(self, users: str, parameter: str, value: Json, run: Holder) -> None:
        if wanted := {file["sha256"] for file in files_in(value)}:
            used = await self._database.read(f"SELECT digest FROM stepwire_file_uses WHERE {users}", parameter)
            missing = await asyncio.to_thread(shelf().hold, run.name, wanted.intersection(name for (name,) in used))
            for name in missing if self._database.shared else ():
                await self._fetch(name, run)

    async def _fetch(self, name: str, run: Holder) -> None:
        query = "SELECT data FROM stepwire_file_parts WHERE digest = ? AND part = ?"
        with TemporaryFile() as content:
            part = 0
            while rows := await self._database.read(query, name, part):
                content.write(rows[0][0])
                part += 1
            content.seek(0)
            await asyncio.to_thread(run.keep, content)


def add_uses(connection: Connection, user: User, digests: Iterable[str]) -> None:
    if rows := [(name, *user) for name in digests]:
        connection.execute_many("INSERT INTO stepwire_file_uses VALUES (?, ?, ?, ?, ?)", rows)


def _parts(name: str) -> Iterator[bytes]:
    with shelf().path(name).open("rb") as content:
        yield content.read(_PART_BYTES)  # An empty file has one part too.
        while data := content.read(_PART_BYTES):
            yield data
