"""The conversations in the store: their keys, the list of them, and their deletion.

Format 1 kept a conversation's keys under the name of its graph, and its memory under no graph at all. Both names were
stored as digests, so the old data cannot be listed or converted at once. Instead each conversation takes over its
`Inheritance` when it is first used: the keys there and then, and each space of memory when a step first asks for it.
"""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.engine.spec import conversation_address
from stepwire.files import Holder
from stepwire.graph.model import StateKey
from stepwire.services.store import conversation_keys, memories
from stepwire.services.store.database import Connection, Database, parsed
from stepwire.services.store.kept_files import KeptFiles
from stepwire.values import Json, digest
from stepwire.values.operations import Change

_DELETED = "deleted"
"""In place of an old space: the conversation was once deleted, and must not inherit again."""


class Listed(NamedTuple):
    graph_id: str
    graph: str
    conversation: str
    last: float


class OldKeys(NamedTuple):
    graph: str
    """The name that they were stored under."""
    exclusive: bool
    """The journal shows that no other graph used them, so they are moved and not copied."""
    contested: bool
    """The journal shows that another graph used them, so they outlast this conversation."""


class OldMemory(NamedTuple):
    """`exclusive` and `contested` are as in OldKeys."""

    conversation: str | None
    exclusive: bool
    contested: bool

    def space(self, collection: str | None) -> str:
        return digest(["conversation", self.conversation, collection])


class Inheritance(NamedTuple):
    """What a conversation may take over from format 1."""

    keys: Sequence[OldKeys] = ()
    memory: OldMemory | None = None
    unfinished_runs: Sequence[str] = ()
    """Runs that may yet be resumed, though their writes were applied just before their process died."""


class Conversations:
    def __init__(self, database: Database, files: KeptFiles) -> None:
        self._database, self._files = database, files

    async def exists(self, graph_id: str, conversation: str) -> bool:
        address = conversation_address(graph_id, conversation)
        return bool(await self._database.read("SELECT 1 FROM stepwire_conversations WHERE address = ?", address))

    async def create(self, graph_id: str, graph: str, conversation: str, inheritance: Inheritance) -> None:
        """Does nothing if it exists."""
        address = conversation_address(graph_id, conversation)

        def work(connection: Connection) -> None:
            if connection.execute("SELECT 1 FROM stepwire_conversations WHERE address = ?", address):
                return
            old = Inheritance() if _has_inherited(connection, address, _DELETED) else inheritance
            row = address, digest(conversation), to_json([graph_id, graph, conversation]), time.time()
            connection.execute(
                "INSERT INTO stepwire_conversations VALUES (?, ?, ?, ?, ?)", *row, old.memory and to_json(old.memory)
            )
            for keys in old.keys:
                source = digest([keys.graph, conversation])
                if not conversation_keys.names(connection, address):
                    conversation_keys.copy(connection, source, address, old.unfinished_runs)
                    if keys.exclusive:
                        conversation_keys.delete(connection, source)

        await self._database.write(address, work)

    async def listed(self, conversation: str | None = None) -> list[Listed]:
        """All, or those with this id in any graph."""
        query = "SELECT names, last FROM stepwire_conversations"
        if conversation is None:
            rows = await self._database.read(query)
        else:
            rows = await self._database.read(f"{query} WHERE conversation = ?", digest(conversation))
        return [Listed._make([*parsed(names), last]) for names, last in rows]

    async def load(self, graph_id: str, conversation: str, run: str | None = None) -> dict[str, Json]:
        """The keys that have been written and are not past their ttl. `run` is lent their files."""
        address = conversation_address(graph_id, conversation)
        values = await conversation_keys.load(self._database, address)
        if run:
            await self._files.lend_keys(address, values, Holder.of_run(run))
        return values

    async def apply(
        self, graph_id: str, conversation: str, run: str, changes: Sequence[Change], keys: Mapping[str, StateKey]
    ) -> None:
        """Apply a run's writes to what the conversation holds by now: all or none, and once however often asked.

        Raises a `conflict` Failure if a key is not as an EXPECT among the changes says.
        """
        address = conversation_address(graph_id, conversation)

        def work(connection: Connection) -> None:
            conversation_keys.apply(connection, address, run, changes, keys, self._files)
            connection.execute("UPDATE stepwire_conversations SET last = ? WHERE address = ?", time.time(), address)

        await self._database.write(address, work)

    async def inherit_memory(self, address: str, collection: str | None) -> None:
        """Take over a space of format 1, if the conversation has a right to it and has not done so yet."""
        query = "SELECT old_memory FROM stepwire_conversations WHERE address = ? AND old_memory IS NOT NULL"
        for (stored,) in await self._database.read(query, address):
            old = OldMemory(*parsed(stored))
            source, target = old.space(collection), memories.space_in(address, collection)
            waiting = await self._database.read(
                "SELECT 1 FROM stepwire_spaces WHERE id = ? "
                "AND NOT EXISTS (SELECT 1 FROM stepwire_inherited WHERE address = ? AND space = id)",
                *(source, address),
            )
            if waiting:
                await self._inherit_space(address, source, target, old.exclusive)

    async def _inherit_space(self, address: str, source: str, target: str, exclusive: bool) -> None:
        def work(connection: Connection) -> None:
            if not _has_inherited(connection, address, source):
                connection.execute("INSERT INTO stepwire_inherited VALUES (?, ?)", address, source)
                memories.copy_space(connection, source, target)
                if exclusive:
                    memories.delete_space(connection, source)

        await self._database.write(target, work)

    async def delete(
        self, graph_id: str, conversation: str, old: Inheritance, collections: Collection[str | None], dry_run: bool
    ) -> tuple[int, int]:
        """Gives how many keys and memories it had. `collections` are those in which format 1 may have kept some."""
        address = conversation_address(graph_id, conversation)

        def work(connection: Connection) -> tuple[int, int]:
            addresses = [address, *(digest([keys.graph, conversation]) for keys in old.keys if not keys.contested)]
            spaces = memories.spaces_at(connection, address)
            inherited = {
                space
                for (space,) in connection.execute("SELECT space FROM stepwire_inherited WHERE address = ?", address)
            }
            if old.memory and not old.memory.contested:
                spaces |= inherited.union(map(old.memory.space, collections))
            keys = {name for one in addresses for name in conversation_keys.names(connection, one)}
            entries = sum(memories.count(connection, space) for space in spaces - inherited)
            if dry_run:
                return len(keys), entries
            for one in addresses:
                conversation_keys.delete(connection, one)
            for space in spaces:
                memories.delete_space(connection, space)
            connection.execute("DELETE FROM stepwire_conversations WHERE address = ?", address)
            if (old.keys or old.memory) and _DELETED not in inherited:
                connection.execute("INSERT INTO stepwire_inherited VALUES (?, ?)", address, _DELETED)
            return len(keys), entries

        return await self._database.write(address, work)


def _has_inherited(connection: Connection, address: str, space: str) -> bool:
    return bool(connection.execute("SELECT 1 FROM stepwire_inherited WHERE address = ? AND space = ?", address, space))
