"""The journal: every run, with the graph as it was run. Any number of processes may share it.

A run has a row in `runs`, for lists and searches, and its events in *chunks*: one for each commit, with a checksum. The
process that is running it *carries* it, and is named in the row as its *owner*. A run whose owner has died shows as
stopped, and another process may then *claim* it.
"""

from __future__ import annotations

import os
import threading
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from pydantic_core import from_json, to_json

from stepwire import home, sqlite
from stepwire.engine.events import Recorded, RunStatus
from stepwire.engine.labels import Labels
from stepwire.engine.spec import RunSpec
from stepwire.errors import StorageError, UsageError
from stepwire.files import Holder
from stepwire.files.runs import release_abandoned
from stepwire.files.shelf import shelf
from stepwire.graph.program import Bundle, Program, from_bundle
from stepwire.journal import pieces, run_sql
from stepwire.journal.batches import Batches
from stepwire.journal.database import CHUNK_BITS, connect, explained
from stepwire.journal.evaluations import Evaluations
from stepwire.journal.packing import ENCODED_MARK, SHARED, VALUE, Packer, Unpacker
from stepwire.journal.presence import is_present
from stepwire.journal.space import MOST_IN_A_ROUND, ROUND_SECONDS, DiskSpace, is_unfinished, rounds, runs_to_prune
from stepwire.journal.summaries import RunSummary
from stepwire.journal.triggers import keep_receipts
from stepwire.journal.writer import RunWriter, Writer, close_in, presence_folder
from stepwire.values import Json

_OF_RUN = "key BETWEEN ? AND ?"
_DELETE_UNUSED_GRAPHS = "DELETE FROM graphs WHERE digest NOT IN (SELECT graph FROM runs)"
_local = threading.local()


class StoredRun:
    """A run as it is read back. `events` holds what `read_more` has read so far."""

    def __init__(self, journal: Journal, run: str, number: int, bundle: Bundle) -> None:
        self.journal, self.id, self.bundle = journal, run, bundle
        self.events: list[Recorded] = []
        self.unpacker = Unpacker()
        self.next_key, self._last_key = _keys(number)

    @property
    def spec(self) -> RunSpec:
        return self.unpacker.spec

    @cached_property
    def program(self) -> Program:
        return from_bundle(self.bundle)

    def read_more(self, most_chunks: int = -1) -> list[Recorded]:
        """The events that were committed since the last call, by this process or another."""
        found: list[Recorded] = []
        query = f"SELECT key, checksum, records FROM chunks WHERE {_OF_RUN} ORDER BY key LIMIT ?"
        for key, checksum, records in self.journal.rows(query, self.next_key, self._last_key, most_chunks):
            if key != self.next_key or not isinstance(records, bytes) or zlib.crc32(records) != checksum:
                raise self._damaged()
            resolved = [self._shared(record[1]) if record[0] == SHARED else record for record in from_json(records)]
            found += self.unpacker.events(resolved, ENCODED_MARK in records)
            self.next_key += 1
        self.events += found
        return found

    def batches(self, chunks: int) -> Iterator[list[Recorded]]:
        """The rest of the events, so many commits at a time. They are not kept in `events`."""
        while True:
            position, found = self.next_key, self.read_more(chunks)
            self.events.clear()
            yield found
            if self.next_key - position < chunks:
                return

    def _shared(self, root: str) -> list[Json]:
        """The `value` record that a `shared` one stands for."""
        try:
            return [VALUE, from_json(self.journal.shared_value(bytes.fromhex(root)))]
        except KeyError:
            raise self._damaged() from None

    def _damaged(self) -> StorageError:
        return StorageError(f"The records of run {self.id} in {self.journal.path} are damaged.")


class Journal:
    """For use by one thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._database = connect(path)
        self._writer = Writer(path)
        self._space = DiskSpace(self._database, path)
        self._close_database = weakref.finalize(self, close_in, os.getpid(), self._database)

    def close(self) -> None:
        self._writer.close()
        self._close_database()

    @property
    def is_open(self) -> bool:
        return self._close_database.alive

    @property
    def batches(self) -> Batches:
        return Batches(self._database, self.open)

    @property
    def evaluations(self) -> Evaluations:
        return Evaluations(self._database, self.path)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with explained(self.path), sqlite.transaction(self._database):
            yield

    def shared_value(self, root: bytes) -> bytes:
        with explained(self.path):
            return pieces.read(self._database, root)

    def rows(self, query: str, *values: object) -> list[Json]:
        with explained(self.path):
            return self._database.execute(query, values).fetchall()

    def begin(self, program: Program, spec: RunSpec) -> RunWriter:
        """The recorder of a new run, which appears in the journal with its first commit. Close it afterwards."""
        return self._writer.begin(program, spec)

    def claim(self, run: str) -> tuple[StoredRun, RunWriter]:
        """Take over a run that no process is carrying. Close the recorder afterwards."""
        run, number = self._find(run)
        with self.transaction():
            self._refuse_if_running(run)
            self.rows("UPDATE runs SET owner=? WHERE number=?", self._writer.presence.name, number)
        recorder = RunWriter(self._writer, run, Packer())
        try:
            stored = self.open(run)
        except BaseException:
            recorder.close()
            raise
        packer = Packer(stored.unpacker.values, shares=stored.spec.is_a_turn)
        return stored, RunWriter(self._writer, run, packer, stored.next_key)

    def open(self, run: str, most_chunks: int = -1) -> StoredRun:
        """`run` is an id, the beginning of one, or `last`."""
        run, number = self._find(run)
        bundles = self.rows("SELECT bundle FROM graphs JOIN runs ON digest=graph WHERE number=?", number)
        stored = StoredRun(self, run, number, self._parsed(bundles[0][0] if bundles else b""))
        stored.read_more(most_chunks)
        return stored

    def has(self, run: str) -> bool:
        """By its whole id."""
        return bool(self.rows("SELECT 1 FROM runs WHERE id=?", run))

    def summary(self, run: str) -> RunSummary:
        return next(self._summaries("number=?", self._find(run)[1], limit=1))

    def runs(
        self,
        limit: int = -1,
        search: str = "",
        since: float = 0,
        *,
        label: tuple[str, Sequence[str]] | None = None,
        status: RunStatus | None = None,
        before: str | None = None,
        conversation: tuple[str | None, str] | None = None,
    ) -> list[RunSummary]:
        """Newest first.

        `search` is looked for in the id, status, name, path, labels and previews. `label` is a label's name and the
        values that it may have. `before` is a run, for paging. `conversation` is a graph's id, or None for any graph,
        and a conversation's id.
        """
        tests: dict[str, tuple[object, ...]] = {"started >= ?": (since,)}
        if search:
            text = "id || ' ' || status || CAST(about AS TEXT) || coalesce(CAST(outcome AS TEXT), '')"
            if search.isascii():
                tests[f"instr(lower({text}), ?)"] = (search.lower(),)
            else:
                tests[f"{text} GLOB ?"] = (_in_any_case(search),)
        if label:
            among = "json_extract(CAST(about AS TEXT), ?) IN (SELECT value FROM json_each(?))"
            tests[among] = (f'$.labels."{label[0]}"', to_json(label[1]).decode())
        if status:
            tests["(status = ? OR status = 'running' OR owner IS NOT NULL)"] = (status,)
        if before:
            tests["number < ?"] = (self._find(before)[1],)
        if conversation:
            tests["(? IS NULL OR graph_id = ?) AND conversation = ?"] = (conversation[0], *conversation)
        found = self._summaries(" AND ".join(tests), *chain(*tests.values()), limit=-1 if status else limit)
        return list(islice((run for run in found if status in (None, run.status)), None if limit < 0 else limit))

    def reruns_of(self, run: str) -> list[str]:
        return [rerun for (rerun,) in self.rows(f"SELECT id FROM runs WHERE {run_sql.PARENT} = ?", run)]

    def conversations(self) -> list[tuple[str, str | None, str, int, float]]:
        """Of each: its id, its graph's id and latest name, the number of its runs, and when the latest began."""
        return self.rows(
            f"SELECT conversation, graph_id, {run_sql.field('name')}, count(*), max(started) "
            "FROM runs WHERE conversation IS NOT NULL GROUP BY conversation, coalesce(graph_id, old_graph)"
        )

    def add_labels(self, run: str, labels: Labels) -> None:
        """They show in the run's summary; its spec keeps the labels that it began with."""
        if self._writer.label(run, labels):
            return
        patched = "CAST(json_patch(CAST(about AS TEXT), ?) AS BLOB)"
        self.rows(
            f"UPDATE runs SET about={patched} WHERE number=?", to_json({"labels": labels}).decode(), self._find(run)[1]
        )

    def delete(self, *runs: str) -> None:
        """All of them, or none if one is running."""
        with self.transaction():
            found = [self._find(run) for run in runs]
            keep_receipts(self._database, self.path, found)
            for run, number in found:
                self._refuse_if_running(run)
                self._delete(run, number)
            self.rows(_DELETE_UNUSED_GRAPHS)
        _release_files([run for run, _ in found])
        self._space.erase_if_quick()

    def erase_deleted(self) -> None:
        """Leave no copy of what was deleted in the journal's files."""
        self._space.erase_deleted()

    def prune(
        self, older_than: float | None = None, most_bytes: int | None = None, served: Sequence[str] | None = None
    ) -> int:
        """Delete the runs older than so many seconds, and the oldest until the rest fit. Give their number.

        Runs that are running, wait for an answer or are to be resumed by a server are kept, and so are those that a
        batch or an evaluation still needs. With `served`, only the runs of the served graphs with these marks are
        counted and deleted.
        """
        with explained(self.path):
            doomed = runs_to_prune(self._database, older_than, most_bytes, served)
            spared = self.evaluations.needed_runs()
            doomed = [(run, number) for run, number in doomed if run not in spared]
            keep_receipts(self._database, self.path, doomed)
        deleted = 0
        for _ in rounds(lambda: bool(doomed)):
            most, gone = self._space.room(), []
            with self.transaction():
                deadline, left = time.monotonic() + ROUND_SECONDS, max(len(doomed) - most, 0)
                while len(doomed) > left and time.monotonic() < deadline:
                    run, number = doomed.pop()
                    in_use = self._is_running(run) or is_unfinished(self._database, number)
                    if not in_use and not self.batches.is_needed(run):
                        self._delete(run, number)
                        gone.append(run)
            _release_files(gone)
            deleted += len(gone)
            if most < MOST_IN_A_ROUND:
                self._space.shrink()
        with explained(self.path):
            self.batches.tidy()
        self.rows(_DELETE_UNUSED_GRAPHS)
        if self.path == default_journal_path():
            release_abandoned(self.has)
        self._space.shrink()
        if deleted:
            self._space.erase_if_quick()
        return deleted

    def _delete(self, run: str, number: int) -> None:
        """Every deletion of a run comes through here, inside a transaction."""
        self.batches.before_deleting(run)
        self.evaluations.before_deleting(run)
        pieces.release(self._database, number)
        self.rows(f"DELETE FROM chunks WHERE {_OF_RUN}", *_keys(number))
        self.rows("DELETE FROM runs WHERE number=?", number)

    def _find(self, run: str) -> tuple[str, int]:
        if run == "last":
            found = self.rows("SELECT id, number FROM runs ORDER BY number DESC LIMIT 1")
        else:
            start = run.encode(errors="replace").decode()
            found = self.rows(
                "SELECT id, number FROM runs WHERE id >= ?1 AND id < ?1 || '~' ORDER BY id LIMIT 2", start
            )
        if not run or not found or (len(found) > 1 and found[0][0] != run):
            cause = f"Several runs begin with '{run}'" if run and found else f"There is no run '{run}'"
            raise UsageError(f"{cause}. `stepwire runs` lists them.")
        return found[0][0], found[0][1]

    def _summaries(self, where: str, *values: object, limit: int) -> Iterator[RunSummary]:
        columns = "id, status, owner, started, about, outcome, graph_id"
        query = f"SELECT {columns} FROM runs WHERE {where} ORDER BY number DESC LIMIT ?"
        present: dict[str, bool] = {}
        status: RunStatus
        for run, status, owner, started, about, outcome, graph_id in self.rows(query, *values, limit):
            running = self._carries(owner, run, present)
            status = "running" if running else "stopped" if status == "running" else status
            try:
                fields = self._parsed(about) | self._parsed(outcome or b"{}")
                yield RunSummary(run, status, started, graph_id=graph_id, **fields)
            except TypeError:
                raise StorageError(f"The journal {self.path} is damaged at run {run}.") from None

    def _carries(self, owner: str | None, run: str, present: dict[str, bool]) -> bool:
        """`present` remembers which other processes were found to be alive."""
        if owner is None or self._writer.is_named(owner):
            return owner is not None and run in self._writer.carried
        if owner not in present:
            present[owner] = is_present(presence_folder(self.path), owner)
        return present[owner]

    def _is_running(self, run: str) -> bool:
        return any(self._carries(owner, run, {}) for (owner,) in self.rows("SELECT owner FROM runs WHERE id=?", run))

    def _refuse_if_running(self, run: str) -> None:
        if self._is_running(run):
            raise UsageError(f"Run {run} is running, in this or another process. Wait for it, or stop it first.")

    def _parsed(self, data: bytes) -> Json:
        try:
            return from_json(data)
        except (ValueError, TypeError):
            raise StorageError(f"The journal {self.path} is damaged. Move it aside, and a new one is begun.") from None


def default_journal_path() -> Path:
    return home.data_folder() / "runs.sqlite"


def default_journal() -> Journal:
    """The user's journal. Runs on one thread share it, and so share their commits."""
    key = default_journal_path(), os.getpid()
    if getattr(_local, "key", None) != key or not _local.journal.is_open:
        _local.journal, _local.key = Journal(key[0]), key
    journal: Journal = _local.journal
    return journal


def _release_files(runs: list[str]) -> None:
    """After the deletion is committed. A crash between the two leaves only what the next prune releases."""
    shelf().release(*(Holder.of_run(run).name for run in runs))


def _keys(number: int) -> tuple[int, int]:
    return number << CHUNK_BITS, ((number + 1) << CHUNK_BITS) - 1


def _in_any_case(text: str) -> str:
    """A GLOB pattern. SQLite's `lower` knows only ASCII, and with a function of ours on its connection, Python 3.11
    crashes when a Qt thread that holds that connection ends."""
    classes = (f"[{one}{one.swapcase()[0]}]" if one.isalpha() or one in "*?[" else one for one in text[:1000])
    return f"*{''.join(classes)}*"
