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
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.engine.events import UNRECORDED, CallEnded, Event, RunEnded
from stepwire.engine.labels import Labels
from stepwire.engine.spec import RunSpec
from stepwire.errors import StorageError
from stepwire.graph.program import Program
from stepwire.journal import pieces, question_writer
from stepwire.journal.database import CHUNK_BITS, connect, explained
from stepwire.journal.packing import Packer
from stepwire.journal.pieces import Tree
from stepwire.journal.presence import Presence
from stepwire.journal.question_writer import QuestionChange, QuestionWriter
from stepwire.journal.summaries import About, about_of, outcome_of
from stepwire.sqlite import transaction
from stepwire.values import digest

_LATEST_COMMIT = 0.2
"""Steps that can be worked out again wait at most this long for a commit, so that other processes can follow."""
_LATEST_ANSWER = 0.002
"""And an answer this long, for the call that follows it to share its commit. Nothing acts on it meanwhile."""
_ROWS_AT_ONCE = 100
_END_RUNS = """WITH ends (run, status, outcome) AS (VALUES {})
    UPDATE runs SET owner = NULL, (status, outcome) = (SELECT status, outcome FROM ends WHERE run = number)
    WHERE number IN (SELECT run FROM ends)"""

_bundles: weakref.WeakKeyDictionary[Program, tuple[str, bytes]] = weakref.WeakKeyDictionary()


class _Opening(NamedTuple):
    """What a new run's row is made from."""

    program: Program
    spec: RunSpec
    started: float
    about: About


class _Unsaved(NamedTuple):
    """What one commit takes from a run."""

    records: list[bytes]
    shared: list[Tree]
    ended: RunEnded | None
    questions: list[QuestionChange]


class RunWriter:
    """The recorder of one run."""

    def __init__(self, writer: Writer, run: str, packer: Packer, next_key: int = 0) -> None:
        """`next_key` is the key for the run's next chunk, if the run is in the journal already."""
        self.writer, self.run, self.next_key, self._packer = writer, run, next_key, packer
        self.opening: _Opening | None = None
        self.reopening = next_key != 0
        self.unsaved: list[bytes] = []
        """Each event's records. The loop adds to the end, and the thread takes from the front."""
        self.ended: RunEnded | None = None
        self.lost_records = False
        self._questions = QuestionWriter(resumed=self.reopening)
        writer.carried[run] = self

    def add(self, event: Event) -> None:
        """Keep it for the next commit, without asking for one. This needs no event loop."""
        self.unsaved.append(self._packer.encoded(event))
        self._questions.note(event)
        self.ended = event if type(event) is RunEnded else None
        self.writer.pending[self] = None

    def record(self, event: Event) -> None:
        if type(event) not in UNRECORDED:
            self.add(event)
            self.writer.commit_within(_LATEST_ANSWER if type(event) is CallEnded else _LATEST_COMMIT)

    def for_commit(self) -> _Unsaved:
        return _Unsaved(self.unsaved[:], self._packer.shared[:], self.ended, self._questions.unsaved[:])

    def saved(self, taken: _Unsaved, key: int) -> None:
        self.next_key, self.opening, self.reopening = key + 1, None, False
        del self._packer.shared[: len(taken.shared)]
        del self._questions.unsaved[: len(taken.questions)]
        del self.unsaved[: len(taken.records)]

    async def flush(self) -> None:
        if self.unsaved:
            await self.writer.committed()
        if self.lost_records:
            raise StorageError(f"Run {self.run} was given up before all of it was recorded.")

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
        self._database_lock = threading.Lock()
        self._timers: dict[float, asyncio.Handle] = {}
        self._waiters: list[asyncio.Future[None]] = []
        self._starting: asyncio.Handle | None = None
        self._under_way: list[asyncio.Future[None]] | None = None
        """While the thread commits: those who wait for that commit. `_waiters` wait for the next."""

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

    @cached_property
    def _jobs(self) -> SimpleQueue[Callable[[], None] | None]:
        """For the thread, which ends with the writer. An executor's futures would cost as much as a small commit."""
        jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        threading.Thread(target=_work, args=[jobs], name="stepwire-journal", daemon=True).start()
        weakref.finalize(self, jobs.put, None)
        return jobs

    def close(self) -> None:
        if "database" in vars(self):
            with self._database_lock:
                self._close_database()

    def is_named(self, owner: str) -> bool:
        return "presence" in vars(self) and self.presence.name == owner

    def begin(self, program: Program, spec: RunSpec) -> RunWriter:
        opening = _Opening(program, spec, time.time(), about_of(program, spec))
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
                recorder.lost_records = bool(recorder.unsaved)
                recorder.unsaved.clear()
                own = recorder.run, self.presence.name
                self.database.execute("UPDATE runs SET owner=NULL WHERE id=? AND owner=?", own)
        if self.carried.get(recorder.run) is recorder:  # Once its end is on disk, another may have claimed the run.
            del self.carried[recorder.run]
        if not self.carried:  # Its loop may be about to close, and the next run may be on another.
            for scheduled in filter(None, (*self._timers.values(), self._starting)):
                scheduled.cancel()
            _wake([*(self._under_way or ()), *self._waiters], None)
            self._timers, self._starting, self._under_way, self._waiters = {}, None, None, []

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
        """Put one recorder's records on disk, and block until that is done. It needs no event loop."""
        self._write({recorder: recorder.for_commit()})

    def label(self, run: str, labels: Labels) -> bool:
        """Add labels to a run that has no row yet, and say whether it was one."""
        with self._database_lock:
            if (recorder := self.carried.get(run)) is None or recorder.opening is None:
                return False
            about = recorder.opening.about
            recorder.opening = recorder.opening._replace(about=about | {"labels": about["labels"] | labels})
            return True

    def _commit_late(self, seconds: float) -> None:
        del self._timers[seconds]
        if self._under_way is None:
            self._commit_soon()
        else:
            self.commit_within(seconds)

    def _commit_soon(self) -> None:
        """Commit once the other ready tasks have run, so that their records share the commit."""
        if self._starting is None and self._under_way is None:
            self._starting = asyncio.get_running_loop().call_soon(self._start_commit)

    def _start_commit(self) -> None:
        if timer := self._timers.pop(_LATEST_ANSWER, None):
            timer.cancel()
        self._starting, self._under_way, self._waiters = None, self._waiters, []
        self._jobs.put(
            partial(self._commit_on_thread, asyncio.get_running_loop(), self._take_unsaved(), self._under_way)
        )

    def _commit_on_thread(
        self, loop: asyncio.AbstractEventLoop, taken: dict[RunWriter, _Unsaved], waiters: list[asyncio.Future[None]]
    ) -> None:
        error = None
        try:
            self._write(taken)
        except Exception as failure:
            error = failure if isinstance(failure, StorageError) else StorageError(f"Cannot record the run: {failure}")
        with suppress(RuntimeError):  # The loop has closed, so no one waits.
            loop.call_soon_threadsafe(self._end_commit, waiters, error)

    def _end_commit(self, waiters: list[asyncio.Future[None]], error: StorageError | None) -> None:
        if waiters is self._under_way:
            self._under_way = None
            _wake(waiters, error)
            if self._waiters:
                self._commit_soon()

    def _take_unsaved(self) -> dict[RunWriter, _Unsaved]:
        self.pending = {recorder: None for recorder in self.pending if recorder.unsaved}
        return {recorder: recorder.for_commit() for recorder in self.pending}

    def _write(self, taken: dict[RunWriter, _Unsaved]) -> None:
        """Uses few statements, however many runs there are, because the thread waits for the GIL after each one."""
        with self._database_lock, explained(self.path):
            # A recorder that has been closed since has nothing unsaved any more.
            taken = {recorder: unsaved for recorder, unsaved in taken.items() if recorder.unsaved}
            one_statement = len(taken) <= 1 and not any(
                recorder.opening or recorder.reopening or unsaved.ended or unsaved.shared or unsaved.questions
                for recorder, unsaved in taken.items()
            )
            with nullcontext() if one_statement else transaction(self.database):
                numbers = self._insert_runs([recorder.opening for recorder in taken if recorder.opening])
                keys = {one: numbers[one.run] << CHUNK_BITS if one.opening else one.next_key for one in taken}
                self._insert_chunks(taken, keys)
            for recorder, unsaved in taken.items():
                recorder.saved(unsaved, keys[recorder])

    def _insert_runs(self, openings: list[_Opening]) -> dict[str, int]:
        """Gives their numbers, by their ids."""
        if not openings:
            return {}
        for graph, bundle in {_bundled(opening.program) for opening in openings}:
            if not self.database.execute("SELECT 1 FROM graphs WHERE digest=?", (graph,)).fetchone():
                self.database.execute("INSERT INTO graphs VALUES (?, ?)", (graph, bundle))
        owner = self.presence.name
        rows = [
            (spec.id, _bundled(program)[0], started, "running", owner, to_json(about), spec.conversation, spec.graph_id)
            for program, spec, started, about in openings
        ]
        insert = "INSERT INTO runs (id, graph, started, status, owner, about, conversation, graph_id) VALUES {}"
        first = self._with_rows(insert, rows) - len(rows) + 1  # The transaction keeps the numbers consecutive.
        return {opening.spec.id: number for number, opening in enumerate(openings, first)}

    def _insert_chunks(self, taken: dict[RunWriter, _Unsaved], keys: dict[RunWriter, int]) -> None:
        chunks, ends = [], []
        for recorder, unsaved in taken.items():
            number, records = keys[recorder] >> CHUNK_BITS, b"[%b]" % b",".join(unsaved.records)
            chunks.append((keys[recorder], zlib.crc32(records), records))
            for tree in unsaved.shared:
                pieces.store(self.database, number, tree)
            question_writer.apply(self.database, number, unsaved.questions)
            if recorder.reopening:
                self.database.execute("UPDATE runs SET status='running', outcome=NULL WHERE number=?", (number,))
            if unsaved.ended:
                ends.append((number, unsaved.ended.status, to_json(outcome_of(unsaved.ended))))
        self._with_rows("INSERT INTO chunks VALUES {}", chunks)
        self._with_rows(_END_RUNS, ends)

    def _with_rows(self, statement: str, rows: Sequence[tuple[object, ...]]) -> int:
        """Run a statement whose `{}` stands for a list of rows. Gives the number of the last row inserted."""
        last = 0
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            marks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
            last = self.database.execute(statement.format(marks), [*chain(*some)]).lastrowid or 0
        return last


def _work(jobs: SimpleQueue[Callable[[], None] | None]) -> None:
    while job := jobs.get():
        job()
        del job  # It refers to the writer, which must be free to go while the thread is idle.


def _wake(waiters: list[asyncio.Future[None]], error: StorageError | None) -> None:
    for waiter in (waiter for waiter in waiters if not waiter.done()):
        if error:
            waiter.set_exception(error)
        else:
            waiter.set_result(None)


def _bundled(program: Program) -> tuple[str, bytes]:
    """The digest of its bundle, and the bundle as JSON."""
    if program not in _bundles:
        _bundles[program] = digest(program.bundle()), to_json(program.bundle())
    return _bundles[program]


def close_in(process: int, database: sqlite3.Connection) -> None:
    """A forked child must leave its parent's connection alone."""
    if process == os.getpid():
        database.close()


def presence_folder(journal: Path) -> Path:
    return journal.with_suffix(".running")
