"""What the journal knows of batches: their rows, the runs of each row, and what those runs have done.

- An *attempt* is a run that carries a row's id in the label `batch_row`. A rerun inherits the label.
- A *receipt* says whether an attempt finished, and which side effects it had. Deleting an attempt that acted leaves
  its receipt, in the same transaction, so no way of deleting runs makes a batch forget an effect.

The tables hold ids and digests, and none of the user's text. Inputs and results are in the runs, and go with them.
"""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Final, Literal, NamedTuple, Protocol

from stepwire.engine.events import RunStatus
from stepwire.engine.replay import Replay
from stepwire.engine.spec import RunSpec
from stepwire.journal.effects import Effect, acting_calls, names_conversation
from stepwire.journal.run_sql import field, label
from stepwire.values import Json, as_text, digest

if TYPE_CHECKING:
    import sqlite3

    from stepwire.engine.events import Recorded
    from stepwire.graph.program import Program

ROW_LABEL: Final = "batch_row"
KEPT_SECONDS = 30 * 86_400
"""How long pruning spares what an unfinished batch needs in order to carry on."""
OLD_GRAPH = "path:"
"""Begins the `graph` of a batch from 0.2.0, which knew a graph only by its file."""

TABLES = (
    """CREATE TABLE batches (
        id TEXT PRIMARY KEY, graph TEXT NOT NULL, started REAL NOT NULL, owner TEXT, finished INTEGER NOT NULL
    )""",
    """CREATE TABLE batch_rows (
        id TEXT PRIMARY KEY, batch TEXT NOT NULL, cells TEXT, own_inputs TEXT NOT NULL, all_inputs TEXT NOT NULL
    )""",
    "CREATE INDEX batch_rows_by_batch ON batch_rows (batch)",
    """CREATE TABLE batch_receipts (
        run TEXT PRIMARY KEY, row TEXT NOT NULL, finished INTEGER NOT NULL, effects TEXT NOT NULL
    )""",
    "CREATE INDEX batch_receipts_by_row ON batch_receipts (row)",
)

_CONVERSATION_WRITES = Effect("conversation", certain=True, own=True)
_OUT_OF_SIGHT = Effect("temporal", certain=True, own=False)
"""A run on Temporal goes on while no one follows it, so its journal here may not show what it has done."""


class StoredBatch(NamedTuple):
    id: str
    graph: str
    """The graph's identity."""
    started: float
    """When it was last started or carried on."""
    owner: str | None
    """Names the process that is running it, which may have died."""


class StoredRow(NamedTuple):
    id: str
    batch: str
    cells: str | None
    """A digest of the whole row as its file had it. None for a row from 0.2.0."""
    own_inputs: str
    """The inputs that the row itself gave, from `input_digests`. For a row from 0.2.0, all of its inputs."""
    all_inputs: str
    """A digest of those and the ones that all rows shared."""


class Attempt(NamedTuple):
    run: str
    status: RunStatus | Literal["deleted"]
    """That of the run, or `deleted` for one that was deleted before it had finished."""
    exists: bool
    """False where only the receipt is left."""


class _OpenedRun(Protocol):
    events: list[Recorded]

    @property
    def spec(self) -> RunSpec: ...

    @property
    def program(self) -> Program: ...


def input_digests(inputs: Mapping[str, Json]) -> str:
    """A JSON object with a digest of each input's text, so that 7, 7.0 and "7" are one value."""
    whole = {name: int(value) for name, value in inputs.items() if type(value) is float and value.is_integer()}
    return json.dumps({name: digest(as_text(value)) for name, value in {**inputs, **whole}.items()}, sort_keys=True)


class Batches:
    """The batch tables of one journal. Methods that write are called inside its transaction."""

    def __init__(self, database: sqlite3.Connection, open_run: Callable[[str], _OpenedRun]) -> None:
        self._database, self._open_run = database, open_run

    def of_graph(self, graph: str) -> list[StoredBatch]:
        """The graph's batches, newest first. All batches from 0.2.0 are included, since any may be of this graph."""
        query = "SELECT id, graph, started, owner FROM batches WHERE graph = ? OR graph GLOB ? ORDER BY started DESC"
        return [StoredBatch(*fields) for fields in self._database.execute(query, (graph, OLD_GRAPH + "*"))]

    def rows_of(self, batch: str) -> list[StoredRow]:
        query = "SELECT id, batch, cells, own_inputs, all_inputs FROM batch_rows WHERE batch = ? ORDER BY rowid"
        return [StoredRow(*fields) for fields in self._database.execute(query, (batch,))]

    def receipts_of(self, row: str) -> list[Attempt]:
        found = self._database.execute("SELECT run, finished FROM batch_receipts WHERE row = ?", (row,))
        return [Attempt(run, "finished" if finished else "deleted", exists=False) for run, finished in found]

    def effects_of(self, run: str) -> list[Effect]:
        """The run's side effects: from its receipt if it has one, and otherwise from its events."""
        for (effects,) in self._database.execute("SELECT effects FROM batch_receipts WHERE run = ?", (run,)):
            return [Effect(*fields) for fields in json.loads(effects)]
        stored = self._open_run(run)
        history = Replay(stored.events)
        found = [effect for effect, _ in acting_calls(stored.spec, history)]
        if history.finished and names_conversation(stored.spec) and stored.program.conversation_keys:
            found.append(_CONVERSATION_WRITES)
        if (history.last is None or history.last.status == "stopped") and "temporal" in stored.spec.labels:
            found.append(_OUT_OF_SIGHT)
        return found

    def keep_receipt(self, run: str, row: str, finished: bool, effects: Sequence[Effect]) -> None:
        """For a run that can do no more, because it has finished or is being deleted."""
        fields = run, row, finished, json.dumps(effects)
        self._database.execute("INSERT OR IGNORE INTO batch_receipts VALUES (?, ?, ?, ?)", fields)

    def begin(self, batch: StoredBatch, rows: Iterable[StoredRow], forgotten: Iterable[str]) -> None:
        """Start a batch or carry one on, with these rows. The `forgotten` rows go, with their receipts."""
        self._database.execute("INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?, FALSE)", batch)
        self._database.executemany("INSERT OR REPLACE INTO batch_rows VALUES (?, ?, ?, ?, ?)", rows)
        for row in forgotten:
            self._database.execute("DELETE FROM batch_rows WHERE id = ?", (row,))
            self._database.execute("DELETE FROM batch_receipts WHERE row = ?", (row,))

    def end(self, batch: str, *, finished: bool) -> None:
        self._database.execute("UPDATE batches SET owner = NULL, finished = ? WHERE id = ?", (finished, batch))

    def is_needed(self, run: str) -> bool:
        """Whether the run has acted for a recent batch that is not finished, which could not get its answers again."""
        query = """SELECT 1 FROM batch_rows JOIN batches ON batches.id = batch
            WHERE batch_rows.id = ? AND NOT finished AND started > ?"""
        row = self._row_of(run)
        unfinished = row and self._database.execute(query, (row, time.time() - KEPT_SECONDS)).fetchone()
        return bool(unfinished and self.effects_of(run))

    def before_deleting(self, run: str) -> None:
        if (row := self._row_of(run)) is None:
            return
        if effects := self.effects_of(run):
            (status,) = self._database.execute("SELECT status FROM runs WHERE id = ?", (run,)).fetchone()
            self.keep_receipt(run, row, status == "finished", effects)
        else:
            self._database.execute("DELETE FROM batch_receipts WHERE run = ?", (run,))

    def tidy(self) -> None:
        """Forget the rows that have neither a run nor a receipt, unless their batch may still start them."""
        self._database.execute(
            f"""DELETE FROM batch_rows WHERE id NOT IN (SELECT row FROM batch_receipts)
            AND id NOT IN (SELECT coalesce({label(ROW_LABEL)}, '') FROM runs)
            AND batch IN (SELECT id FROM batches WHERE owner IS NULL OR started < ?)""",
            (time.time() - KEPT_SECONDS,),
        )
        self._database.execute("DELETE FROM batches WHERE id NOT IN (SELECT batch FROM batch_rows)")

    def _row_of(self, run: str) -> str | None:
        """The stored row that the run is an attempt at."""
        query = f"SELECT {label(ROW_LABEL)}, {label('rows')} FROM runs WHERE id = ?"
        row, is_old = self._database.execute(query, (run,)).fetchone() or (None, None)
        if is_old and not row:
            self.adopt_old_batches()
            return self._row_of(run)
        return row if self._database.execute("SELECT 1 FROM batch_rows WHERE id = ?", (row,)).fetchone() else None

    def adopt_old_batches(self) -> None:
        """Store the batches that 0.2.0 knew only by the labels `rows` (the graph and file), `batch` and `row`."""
        old_runs = self._database.execute(
            f"""SELECT id, started, {field("path")}, {label("rows")}, {label("row")}
            FROM runs WHERE {label("rows")} IS NOT NULL AND {label(ROW_LABEL)} IS NULL ORDER BY number"""
        ).fetchall()
        row_ids: dict[str, str] = {}
        for run, started, path, source, name in old_runs:
            # Each batch of the same files held the same row again, and all of those runs are attempts at it.
            row = row_ids[run] = digest([source, name])
            inputs = input_digests(self._open_run(run).spec.inputs)
            batch = StoredBatch(str(source), f"{OLD_GRAPH}{path}", started, None)
            self.begin(batch, [StoredRow(row, batch.id, None, inputs, digest(inputs))], ())
        parents = f"SELECT id, {field('parent')} FROM runs ORDER BY number"
        for run, parent in self._database.execute(parents).fetchall() if old_runs else ():
            if parent in row_ids:
                row_ids[run] = row_ids[parent]
        labelled = f"CAST(json_set(CAST(about AS TEXT), '$.labels.{ROW_LABEL}', ?2) AS BLOB)"
        self._database.executemany(f"UPDATE runs SET about = {labelled} WHERE id = ?1", row_ids.items())
