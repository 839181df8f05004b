"""Writes the events of every run on one event loop, with one commit for all that are ready.

Events are packed on the loop as they happen. A thread of the writer's own commits them, so the loop never waits for the
disk or for another process's lock. One commit is under way at a time, and the next takes all that came meanwhile.

Invariant: a run's records stay in its `unsaved` until a commit that holds them has succeeded. So after a fault, such as
a full disk, every run meets the fault when it next flushes, which is before it next acts.
"""

from __future__ import annotations

import asyncio
import os
import sqlite3
import threading
import time
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.engine.events import UNRECORDED, CallEnded, Event, RunEnded
from stepwire.engine.spec import RunSpec
from stepwire.errors import StorageError
from stepwire.graph.program import Program
from stepwire.journal import pieces
from stepwire.journal.database import CHUNK_BITS, connect, explained
from stepwire.journal.packing import Packer
from stepwire.journal.pieces import Tree
from stepwire.journal.presence import Presence
from stepwire.sqlite import transaction
from stepwire.values import Json, brief, digest

_LATEST_COMMIT = 0.2
"""Steps that can be worked out again wait at most this long for a commit, so that other processes can follow."""
_LATEST_ANSWER = 0.002
"""And an answer this long, for the call that follows it to share its commit. Nothing acts on it meanwhile."""
_PREVIEW = 300

_bundles: weakref.WeakKeyDictionary[Program, tuple[str, bytes]] = weakref.WeakKeyDictionary()


class _Opening(NamedTuple):
    """What a new run's row is made from."""

    program: Program
    spec: RunSpec
    started: float
    about: dict[str, Json]


class _Unsaved(NamedTuple):
    """What one commit takes from a run."""

    records: list[bytes]
    shared: list[Tree]
    ended: RunEnded | None


class RunWriter:
    """The recorder of one run."""

    def __init__(self, writer: Writer, run: str, packer: Packer, next_key: int = 0) -> None:
        """`next_key` is that of the run's next chunk, if it has some already."""
        self.writer, self.run, self.next_key, self._packer = writer, run, next_key, packer
        self.opening: _Opening | None = None
        self.reopening = next_key != 0
        self.unsaved: list[bytes] = []
        """Each event's records. The loop adds to the end, and the thread takes from the front."""
        self.ended: RunEnded | None = None
        writer.carried[run] = self

    def add(self, event: Event) -> None:
        """Keep it for the next commit, without asking for one. This needs no event loop."""
        self.unsaved.append(self._packer.encoded(event))
        self.ended = event if type(event) is RunEnded else None
        self.writer.pending[self] = None

    def record(self, event: Event) -> None:
        if type(event) not in UNRECORDED:
            self.add(event)
            self.writer.commit_within(_LATEST_ANSWER if type(event) is CallEnded else _LATEST_COMMIT)

    def for_commit(self) -> _Unsaved:
        return _Unsaved(self.unsaved[:], self._packer.shared[:], self.ended)

    def saved(self, taken: _Unsaved, key: int) -> None:
        self.next_key, self.opening, self.reopening = key + 1, None, False
        del self._packer.shared[: len(taken.shared)]
        del self.unsaved[: len(taken.records)]

    async def flush(self) -> None:
        if self.unsaved:
            await self.writer.committed()

    def close(self) -> None:
        """Give the run up. If its end was not recorded, it shows as stopped."""
        self.writer.release(self)


class Writer:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.carried: dict[str, RunWriter] = {}
        """By run, the recorders that are open."""
        self.pending: dict[RunWriter, None] = {}
        """Those that may have something unsaved."""
        self._thread = ThreadPoolExecutor(1, "stepwire-journal")
        self._database_lock = threading.Lock()
        self._timers: dict[float, asyncio.Handle] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._under_way: asyncio.Handle | asyncio.Future[None] | None = None
        self._wanted_again = False

    @cached_property
    def presence(self) -> Presence:
        with explained(self.path):
            return Presence(presence_folder(self.path))

    @cached_property
    def database(self) -> sqlite3.Connection:
        """Apart from the journal's own connection, so that reading never waits for a commit or sees half of one."""
        database = connect(self.path)
        self._close_database = weakref.finalize(self, close_in, os.getpid(), database)
        return database

    def close(self) -> None:
        self._thread.shutdown()
        if "database" in vars(self):
            self._close_database()

    def is_named(self, owner: str) -> bool:
        return "presence" in vars(self) and self.presence.name == owner

    def begin(self, program: Program, spec: RunSpec) -> RunWriter:
        about = {
            "name": program.name,
            "path": program.root_path and str(program.root_path),
            "conversation": spec.conversation,
            "parent": spec.parent,
            "labels": dict(spec.labels),
            "inputs": _preview(spec.inputs),
        }
        opening = _Opening(program, spec, time.time(), about)
        packer = Packer(shares=spec.is_a_turn)
        packer.add_spec(spec)
        recorder = RunWriter(self, spec.id, packer)
        recorder.opening = opening
        recorder.unsaved.append(packer.take())
        self.pending[recorder] = None
        return recorder

    def release(self, recorder: RunWriter) -> None:
        self.pending.pop(recorder, None)
        if recorder.unsaved or not recorder.ended:
            with self._database_lock, suppress(sqlite3.Error, StorageError):
                recorder.unsaved.clear()
                own = recorder.run, self.presence.name
                self.database.execute("UPDATE runs SET owner=NULL WHERE id=? AND owner=?", own)
        if self.carried.get(recorder.run) is recorder:  # Once its end is on disk, another may have claimed the run.
            del self.carried[recorder.run]
        if not self.carried:  # Its loop may be about to close, and the next run may be on another.
            for scheduled in filter(None, (*self._timers.values(), self._under_way)):
                scheduled.cancel()
            self._timers, self._under_way, self._wanted_again = {}, None, False

    def commit_within(self, seconds: float) -> None:
        if seconds not in self._timers:
            self._timers[seconds] = asyncio.get_running_loop().call_later(seconds, self._commit_late, seconds)

    def committed(self) -> asyncio.Future[None]:
        """Done once all that has been recorded so far is on disk."""
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters.append(waiter)
        self._commit_soon()
        return waiter

    def commit(self, recorder: RunWriter) -> None:
        """The same for one recorder that is not on an event loop."""
        self._write({recorder: recorder.for_commit()})

    def label(self, run: str, labels: dict[str, Json]) -> bool:
        """Add labels to a run that has no row yet, and say whether it was one."""
        with self._database_lock:
            if (recorder := self.carried.get(run)) is None or recorder.opening is None:
                return False
            about = recorder.opening.about
            recorder.opening = recorder.opening._replace(about=about | {"labels": about["labels"] | labels})
            return True

    def _commit_late(self, seconds: float) -> None:
        del self._timers[seconds]
        self._commit_soon()

    def _commit_soon(self) -> None:
        self._wanted_again = True
        if not self._under_way:  # After the other tasks that are ready, so that their records share the commit.
            self._under_way = asyncio.get_running_loop().call_soon(self._start_commit)

    def _start_commit(self) -> None:
        if timer := self._timers.pop(_LATEST_ANSWER, None):
            timer.cancel()
        waiters, self._waiters, self._wanted_again = self._waiters, [], False
        self._under_way = asyncio.get_running_loop().run_in_executor(self._thread, self._write, self._take_unsaved())
        self._under_way.add_done_callback(partial(self._end_commit, waiters))

    def _end_commit(self, waiters: list[asyncio.Future[None]], commit: asyncio.Future[None]) -> None:
        error = None if commit.cancelled() else commit.exception()
        if error and not isinstance(error, StorageError):
            error = StorageError(f"Cannot record the run: {error}")
        for waiter in (waiter for waiter in waiters if not waiter.done()):
            if commit.cancelled():
                waiter.cancel()
            elif error:
                waiter.set_exception(error)
            else:
                waiter.set_result(None)
        if commit is self._under_way:
            self._under_way = None
            if self._wanted_again:
                self._commit_soon()

    def _take_unsaved(self) -> dict[RunWriter, _Unsaved]:
        self.pending = {recorder: None for recorder in self.pending if recorder.unsaved}
        return {recorder: recorder.for_commit() for recorder in self.pending}

    def _write(self, taken: dict[RunWriter, _Unsaved]) -> None:
        with self._database_lock, explained(self.path):
            # A recorder that has been closed since has nothing unsaved any more.
            taken = {recorder: unsaved for recorder, unsaved in taken.items() if recorder.unsaved}
            if taken:
                with transaction(self.database):
                    keys = {recorder: self._write_chunk(recorder, unsaved) for recorder, unsaved in taken.items()}
                for recorder, unsaved in taken.items():
                    recorder.saved(unsaved, keys[recorder])

    def _write_chunk(self, recorder: RunWriter, unsaved: _Unsaved) -> int:
        """Gives the chunk's key."""
        key = self._insert_run(recorder.opening) << CHUNK_BITS if recorder.opening else recorder.next_key
        number = key >> CHUNK_BITS
        records = b"[%b]" % b",".join(unsaved.records)
        self.database.execute("INSERT INTO chunks VALUES (?, ?, ?)", (key, zlib.crc32(records), records))
        for tree in unsaved.shared:
            pieces.store(self.database, number, tree)
        if recorder.reopening:
            self.database.execute("UPDATE runs SET status='running', outcome=NULL WHERE number=?", (number,))
        if unsaved.ended:
            row = unsaved.ended.status, to_json(_outcome(unsaved.ended)), number
            self.database.execute("UPDATE runs SET status=?, owner=NULL, outcome=? WHERE number=?", row)
        return key

    def _insert_run(self, opening: _Opening) -> int:
        """Gives the run's number."""
        program, spec, started, about = opening
        if program not in _bundles:
            _bundles[program] = digest(program.bundle()), to_json(program.bundle())
        graph, bundle = _bundles[program]
        if not self.database.execute("SELECT 1 FROM graphs WHERE digest=?", (graph,)).fetchone():
            self.database.execute("INSERT INTO graphs VALUES (?, ?)", (graph, bundle))
        inserted = self.database.execute(
            "INSERT INTO runs (id, graph, started, status, owner, about, conversation, graph_id) "
            "VALUES (?, ?, ?, 'running', ?, ?, ?, ?)",
            (spec.id, graph, started, self.presence.name, to_json(about), spec.conversation, spec.graph_id),
        )
        return inserted.lastrowid or 0


def close_in(process: int, database: sqlite3.Connection) -> None:
    """A forked child must leave its parent's connection alone."""
    if process == os.getpid():
        database.close()


def presence_folder(journal: Path) -> Path:
    return journal.with_suffix(".running")


def _outcome(ended: RunEnded) -> dict[str, object]:
    """The fields that its end adds to a RunSummary."""
    error = ended.error
    return {
        "ended": ended.time,
        "seconds": ended.seconds,
        "usage": ended.usage.as_json(),
        "outputs": _preview(ended.outputs),
        "error": error and {"node": error["node"], "kind": error["kind"], "message": error["message"][:_PREVIEW]},
    }


def _preview(values: dict[str, Json]) -> str:
    return ", ".join(f"{name}={brief(value, _PREVIEW)}" for name, value in list(values.items())[:10])[:_PREVIEW]
