"""Writes the events of every run on one event loop, with one commit for all that are ready."""

from __future__ import annotations

import asyncio
import os
import sqlite3
import time
import weakref
import zlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic_core import to_json

from stepwire.engine.events import UNRECORDED, CallEnded, Event, RunEnded
from stepwire.engine.spec import RunSpec
from stepwire.errors import StorageError
from stepwire.graph.program import Program
from stepwire.journal.database import CHUNK_BITS, explained
from stepwire.journal.packing import Packer
from stepwire.journal.presence import Presence
from stepwire.values import Json, brief, digest

_LATEST_COMMIT = 0.2
"""Steps that can be worked out again wait at most this long for a commit, so that other processes can follow."""
_LATEST_ANSWER = 0.002
"""And an answer this long, for the call that follows it to share its commit. Nothing acts on it meanwhile."""
_PREVIEW = 300

_bundles: weakref.WeakKeyDictionary[Program, tuple[str, bytes]] = weakref.WeakKeyDictionary()


class RunWriter:
    """The recorder of one run."""

    def __init__(self, writer: Writer, run: str, packer: Packer, next_key: int = 0) -> None:
        self.writer, self.run, self.packer, self.next_key = writer, run, packer, next_key
        self.opening: tuple[Program, float, bytes] | None = None
        self.parts: list[bytes] = []
        self.reopening = next_key != 0
        self.ended: RunEnded | None = None

    def record(self, event: Event) -> None:
        writer, kind = self.writer, type(event)
        if kind in UNRECORDED:
            return
        self.parts.append(self.packer.encoded(event))
        writer.pending[self] = None
        if kind is CallEnded:
            writer.commit_within(_LATEST_ANSWER)
        elif isinstance(event, RunEnded):
            self.ended = event
        elif not writer.timers:
            writer.commit_within(_LATEST_COMMIT)

    async def flush(self) -> None:
        if self in self.writer.pending:
            await self.writer.committed()

    def close(self) -> None:
        """Give the run up. If its end was not recorded, it shows as stopped."""
        self.writer.release(self)


class Writer:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self.database, self.path = database, path
        self.close = weakref.finalize(self, _close, database, os.getpid())
        self.carried: set[str] = set()
        self.pending: dict[RunWriter, None] = {}
        self.timers: dict[float, asyncio.Handle] = {}
        self._soon: asyncio.Handle | None = None
        self._waiters: list[asyncio.Future[None]] = []

    @cached_property
    def presence(self) -> Presence:
        with explained(self.path):
            return Presence(presence_folder(self.path))

    def is_named(self, owner: str) -> bool:
        return "presence" in vars(self) and self.presence.name == owner

    def begin(self, program: Program, spec: RunSpec) -> RunWriter:
        about = {
            "name": program.name,
            "path": program.root_path and str(program.root_path),
            "conversation": spec.conversation,
            "parent": spec.parent,
            "labels": spec.labels,
            "inputs": _preview(spec.inputs),
        }
        writer = RunWriter(self, spec.id, Packer())
        writer.opening = program, time.time(), to_json(about)
        writer.packer.add_spec(spec)
        self.carried.add(spec.id)
        self.pending[writer] = None
        return writer

    def release(self, writer: RunWriter) -> None:
        self.carried.discard(writer.run)
        if writer in self.pending or not writer.ended:
            self.pending.pop(writer, None)
            with suppress(sqlite3.Error, StorageError):
                mine = writer.run, self.presence.name
                self.database.execute("UPDATE runs SET owner=NULL WHERE id=? AND owner=?", mine)
        if not self.carried:  # Its loop may be about to close, and the next run may be on another.
            for handle in filter(None, (*self.timers.values(), self._soon)):
                handle.cancel()
            self.timers, self._soon = {}, None

    def _commit_soon(self) -> None:
        if not self._soon:
            self._soon = asyncio.get_running_loop().call_soon(self._commit_for_waiters)

    def commit_within(self, seconds: float) -> None:
        if seconds not in self.timers:
            self.timers[seconds] = asyncio.get_running_loop().call_later(seconds, self._commit_late, seconds)

    def committed(self) -> asyncio.Future[None]:
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._commit_soon()
        return waiter

    def _commit_late(self, seconds: float) -> None:
        del self.timers[seconds]
        self._commit_soon()

    def _commit_for_waiters(self) -> None:
        waiters, self._waiters, self._soon = self._waiters, [], None
        if timer := self.timers.pop(_LATEST_ANSWER, None):
            timer.cancel()
        error: Exception | None = None
        try:
            self.commit()
        except Exception as failure:  # The records stay pending, so each run meets the fault before it next acts.
            error = failure if isinstance(failure, StorageError) else StorageError(f"Cannot record the run: {failure}")
        for waiter in waiters:
            if not waiter.done():
                waiter.set_exception(error) if error else waiter.set_result(None)

    def commit(self) -> None:
        if not self.pending:
            return
        database, chunks = self.database, []
        with explained(self.path), database:
            first, *others = self.pending
            if others or first.opening or first.reopening or first.ended:  # One statement needs no transaction.
                database.execute("BEGIN IMMEDIATE")
            for writer in self.pending:
                key = self._open(writer.run, *writer.opening) if writer.opening else writer.next_key
                if writer.packer.records:
                    writer.parts.append(writer.packer.take())
                records = b"[%b]" % b",".join(writer.parts)
                chunks.append((key, zlib.crc32(records), records))
                if writer.reopening:
                    database.execute("UPDATE runs SET status='running', outcome=NULL WHERE id=?", (writer.run,))
                if writer.ended:
                    self._close(key >> CHUNK_BITS, writer.ended)
            database.executemany("INSERT INTO chunks VALUES (?, ?, ?)", chunks)
        for writer, (key, _, _) in zip(self.pending, chunks, strict=True):
            writer.next_key, writer.opening, writer.reopening, writer.parts = key + 1, None, False, []
        self.pending = {}

    def _open(self, run: str, program: Program, started: float, about: bytes) -> int:
        if program not in _bundles:
            _bundles[program] = digest(program.bundle()), to_json(program.bundle())
        name, bundle = _bundles[program]
        if not self.database.execute("SELECT 1 FROM graphs WHERE digest=?", (name,)).fetchone():
            self.database.execute("INSERT INTO graphs VALUES (?, ?)", (name, bundle))
        row = run, name, started, self.presence.name, about
        insert = "INSERT INTO runs (id, graph, started, status, owner, about) VALUES (?, ?, ?, 'running', ?, ?)"
        return (self.database.execute(insert, row).lastrowid or 0) << CHUNK_BITS

    def _close(self, number: int, ended: RunEnded) -> None:
        error = ended.error and {"node": ended.error["node"], "kind": ended.error["kind"]}
        outcome = {
            "ended": ended.time,
            "seconds": ended.seconds,
            "usage": ended.usage.as_json(),
            "outputs": _preview(ended.outputs),
            "error": ended.error and error and error | {"message": ended.error["message"][:_PREVIEW]},
        }
        row = ended.status, to_json(outcome), number
        self.database.execute("UPDATE runs SET status=?, owner=NULL, outcome=? WHERE number=?", row)


def _close(database: sqlite3.Connection, process: int) -> None:
    if process == os.getpid():
        database.close()


def presence_folder(journal: Path) -> Path:
    return journal.with_suffix(".running")


def _preview(values: dict[str, Json]) -> str:
    return ", ".join(f"{name}={brief(value, _PREVIEW)}" for name, value in list(values.items())[:10])[:_PREVIEW]
