"""A graph's conversations: whose they are, what a run finds in one and leaves there, and listing and deleting them.

A conversation is named by its graph's id together with an id of the user's choice. Its keys and its long-term memory
are in the store, and its runs are in the journal. A graph's id is the `id` in its file, or else one that the store
gives it (see `services.store.graphs`).
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeAlias

from stepwire.engine.events import CallEnded, CallStarted
from stepwire.engine.spec import RunSpec
from stepwire.errors import StorageError
from stepwire.graph.file import Document
from stepwire.graph.program import Program
from stepwire.inheritance import STUDIO, UNNAMED, claim_old_runs, inheritance, whole_inheritance
from stepwire.journal import old_conversations
from stepwire.journal.store import Journal, default_journal, default_journal_path
from stepwire.services.store import Store, graphs, open_store
from stepwire.services.store.conversations import Inheritance
from stepwire.services.store.sightings import Sighting
from stepwire.values import Json
from stepwire.values.operations import Change
from stepwire.values.requests import CallKind

__all__ = [
    "STUDIO", "UNNAMED", "Conversation", "Deleted", "Source", "delete_conversation", "graph_id", "id_for_export",
    "identified", "keep", "list_conversations", "load", "uses_conversations",
]  # fmt: skip


class Source(NamedTuple):
    """A graph that need not be able to run, or be saved."""

    document: Document
    root_path: Path | None


AnyGraph: TypeAlias = Program | Source


class Conversation(NamedTuple):
    id: str
    graph_id: str | None
    """None for a conversation of release 0.2.0 whose graph has not been used since."""
    graph: str
    """The graph's name."""
    runs: int
    last: float
    """When it was last used, in seconds since the epoch."""


class Deleted(NamedTuple):
    runs: int
    keys: int
    memories: int


def uses_conversations(program: Program) -> bool:
    """Whether the graph may keep anything in the store for a conversation."""
    return bool(program.conversation_keys) or program.uses_memory


async def graph_id(graph: AnyGraph, store: Store | None = None, journal: Journal | None = None) -> str:
    """It stays the same when the graph is edited, moved, renamed or exported. A copy has another."""
    store = store or open_store()
    if isinstance(graph, Program) and (known := store.graph_ids.get(graph)):
        return known
    sighting, given = _sighting(graph), graph.document.get("id")
    found = given if given and isinstance(given, str) else await graphs.recognise(store.database, sighting)
    if journal := journal or _existing_journal():
        claim_old_runs(journal, found, sighting)
    if isinstance(graph, Program):
        store.graph_ids[graph] = found
    return found


def id_for_export(program: Program) -> str | None:
    """The `id` to write in a copy that is to have the graph's conversations. Not for use on an event loop."""
    return asyncio.run(graph_id(program)) if uses_conversations(program) else None


async def identified(
    program: Program, spec: RunSpec, store: Store | None = None, journal: Journal | None = None
) -> RunSpec:
    """The spec of a new run, with the fields that say whose keys and memory it uses."""
    if spec.conversation is None:
        return replace(spec, graph_id=None, first_run=spec.id)
    return replace(spec, graph_id=await graph_id(program, store, journal), first_run=None)


async def load(store: Store, program: Program, spec: RunSpec, journal: Journal | None = None) -> dict[str, Json]:
    """Begin the run's conversation if it is new, and give its keys."""
    if spec.conversation is None or spec.graph_id is None:
        return {}
    if not await store.conversations.exists(spec.graph_id, spec.conversation):
        old = Inheritance()
        if await store.database.had_format_1():
            old = inheritance(journal or _existing_journal(), spec.graph_id, _sighting(program), spec.conversation)
        await store.conversations.create(spec.graph_id, program.name, spec.conversation, old)
    if not program.conversation_keys:
        return {}
    return await store.conversations.load(spec.graph_id, spec.conversation, spec.id)


async def keep(store: Store, program: Program, spec: RunSpec, changes: Sequence[Change]) -> None:
    """Apply a finished run's writes to its conversation. Raises a `conflict` Failure where one would undo another's."""
    if changes and spec.conversation is not None and spec.graph_id is not None:
        await store.conversations.apply(spec.graph_id, spec.conversation, spec.id, changes, program.keys)


async def list_conversations(graph: AnyGraph | str | None = None) -> list[Conversation]:
    """Those of a graph, which may be given by its id, or of every graph. The latest comes first."""
    wanted = await _id_of(graph)
    found = {(one.graph_id or one.graph, one.id): one for one in await asyncio.to_thread(_in_journal)}
    for stored in await open_store().conversations.listed():
        recorded = found.get((stored.graph_id, stored.conversation))
        found[stored.graph_id, stored.conversation] = (
            recorded._replace(last=max(recorded.last, stored.last))
            if recorded
            else Conversation(stored.conversation, stored.graph_id, stored.graph, 0, stored.last)
        )
    own = [one for one in found.values() if wanted in (None, one.graph_id)]
    return sorted(own, key=lambda one: one.last, reverse=True)


async def delete_conversation(graph: AnyGraph | str | None, conversation: str, *, dry_run: bool = False) -> Deleted:
    """Delete a conversation's runs, keys and memory, and the cached answers that its runs got.

    `graph` may be a graph's id, or None for every graph. A `dry_run` only counts. While one of the runs is running,
    this raises UsageError and deletes nothing.
    """
    store, journal = open_store(), _existing_journal()
    wanted = await _id_of(graph)
    listed = [one.graph_id for one in await store.conversations.listed(conversation)]
    has_old_data = await store.database.had_format_1()
    old = Inheritance()
    if has_old_data and wanted is None:
        old = whole_inheritance(journal, conversation)
    elif has_old_data and wanted is not None:
        old = inheritance(
            journal, wanted, _sighting(graph) if isinstance(graph, Program | Source) else None, conversation
        )

    recorded = _Recorded([], {None}, [])
    if journal:
        read_calls = has_old_data or (not dry_run and await store.has_cached())
        recorded = await asyncio.to_thread(_delete_runs, journal.path, wanted, conversation, read_calls, dry_run)

    # Where no graph has the conversation yet, an id that no graph has still reaches what format 1 stored.
    owners = [wanted] if wanted else listed or [""]
    counts = [await store.conversations.delete(one, conversation, old, recorded.collections, dry_run) for one in owners]
    deleted = Deleted(len(recorded.runs), sum(keys for keys, _ in counts), sum(entries for _, entries in counts))
    if not dry_run and (any(deleted) or set(owners) & set(listed) or old.memory):
        await store.uncache(recorded.answers)
        await store.files.collect()
        await store.database.erase_deleted()
        if journal:
            await asyncio.to_thread(_forget_in_journal, journal.path, wanted, conversation, old)
    return deleted


class _Recorded(NamedTuple):
    """A conversation's runs, and what they show of things that the store keeps under other names."""

    runs: list[str]
    collections: set[str | None]
    answers: list[Json]


def _delete_runs(path: Path, graph_id: str | None, conversation: str, read_calls: bool, dry_run: bool) -> _Recorded:
    with closing(Journal(path)) as journal:
        recorded = _Recorded([run.run for run in journal.runs(conversation=(graph_id, conversation))], {None}, [])
        for run in recorded.runs if read_calls else ():
            with suppress(StorageError):  # A damaged run is deleted all the same.
                for event in journal.open(run).events:
                    if isinstance(event, CallStarted) and event.kind == CallKind.MEMORY:
                        recorded.collections.add(event.request.get("collection"))
                    elif isinstance(event, CallEnded) and not event.answer.error:
                        recorded.answers.append(event.answer.value)
        if recorded.runs and not dry_run:
            journal.delete(*recorded.runs)
    return recorded


def _forget_in_journal(path: Path, graph_id: str | None, conversation: str, old: Inheritance) -> None:
    with closing(Journal(path)) as journal:
        old_conversations.forget(journal, graph_id, old.memory.conversation if old.memory else conversation)
        journal.erase_deleted()


def _in_journal() -> list[Conversation]:
    if not default_journal_path().exists():
        return []
    with closing(Journal(default_journal_path())) as journal:
        pruned = [Conversation(name, owner, graph, 0, 0.0) for owner, graph, name in old_conversations.listed(journal)]
        return [*pruned, *map(Conversation._make, journal.conversations())]


async def _id_of(graph: AnyGraph | str | None) -> str | None:
    return graph if graph is None or isinstance(graph, str) else await graph_id(graph)


def _sighting(graph: AnyGraph) -> Sighting:
    return Sighting.of(graph.document, graph.root_path)


def _existing_journal() -> Journal | None:
    """A run that is not recorded must not make one."""
    return default_journal() if default_journal_path().exists() else None
