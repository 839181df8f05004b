"""Decides which of a file's rows are new, and which carry on from rows that are stored.

A row is known by its graph and its content, never by its file or its line, so the file may be renamed, piped, sorted
or extended. Inputs that all rows share are no part of that. Each stored row stands for one row of the file, so
identical rows stay apart. A stored row that the file no longer has is *departed*.
"""

from __future__ import annotations

import json
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache, partial
from pathlib import Path

from stepwire.engine.spec import new_run_id
from stepwire.errors import UsageError
from stepwire.graph.program import Program
from stepwire.journal.batches import OLD_GRAPH, ROW_LABEL, Attempt, StoredBatch, StoredRow, input_digests
from stepwire.journal.effects import Effect
from stepwire.journal.presence import is_present
from stepwire.journal.store import Journal
from stepwire.journal.summaries import RunSummary
from stepwire.journal.writer import presence_folder
from stepwire.runs.batch.rows import Row
from stepwire.values import Json, digest

RAN_BEFORE_ADVICE = "Add --resume to keep what is done and carry on, or --fresh to run every row again."
"""Ends the refusal of rows that have run before. The studio asks a question in its place."""


class Mode(Enum):
    """What becomes of rows that are stored already."""

    NEW = auto()
    """They run again, unless one of them has acted or waits for a person: then nothing runs."""
    RESUME = auto()
    """Finished ones are kept, and the others carry on."""
    FRESH = auto()
    """They run again, side effects included."""


@dataclass
class PlannedRow:
    number: int
    """Its place in the file, from 1."""
    row: Row
    inputs: dict[str, Json]
    """Its own, over the shared ones."""
    stored: StoredRow
    """As it is to be stored."""
    earlier: StoredRow | None = None
    """The stored row that it carries on from."""
    attempts: list[Attempt] = field(default_factory=list)
    """The one that counts comes first: a finished one, or else the latest."""
    outdated: bool = False
    """It has finished and acted with other inputs than these."""

    @property
    def has_finished(self) -> bool:
        return bool(self.attempts) and self.attempts[0].status == "finished"


class Plan:
    """Reads the journal, and raises UsageError if the batch must not run. Only `store` writes to it."""

    def __init__(
        self, journal: Journal, program: Program, graph: str, rows: Sequence[Row], shared: dict[str, Json], mode: Mode
    ) -> None:
        self._journal, self._graph = journal, graph
        self._batches_seen = journal.batches.of_graph(graph)
        self.effects_of: Callable[[str], list[Effect]] = cache(journal.batches.effects_of)
        batches = [batch for batch in self._batches_seen if batch.graph == graph or _may_be_of(batch, program)]
        going = {
            batch.id for batch in batches if batch.owner and is_present(presence_folder(journal.path), batch.owner)
        }
        self.stored_rows = [stored for batch in batches for stored in journal.batches.rows_of(batch.id)]
        self.rows = [_planned(number, row, shared) for number, row in enumerate(rows, 1)]
        self.departed = _match(self.rows, self.stored_rows)
        self.attempts = _attempts(journal, self.stored_rows)
        """By the id of a stored row."""
        self._forgotten: list[str] = []
        for row in self.rows:
            row.attempts = self.attempts[row.earlier.id] if row.earlier else []
        matched = {row.earlier.batch for row in self.rows if row.earlier}
        running = any(attempt.status == "running" for row in self.rows for attempt in row.attempts)
        if mode is not Mode.FRESH and (running or matched & going):
            raise UsageError("A batch with these rows is still going in another process. Wait for it, or stop it.")
        if mode is Mode.RESUME:
            self.id = _to_resume([batch.id for batch in batches if batch.id not in going], matched)
            self._carry_on()
        else:
            if mode is Mode.NEW:
                self._refuse_repeats()
            self.id = new_run_id()
            for row in self.rows:
                self._forget(row)

    def has_acted(self, row: PlannedRow) -> bool:
        return any(self.effects_of(attempt.run) for attempt in row.attempts)

    def store(self, owner: str) -> bool:
        """False if another process has changed the graph's batches meanwhile, so that this plan no longer holds."""
        batches = self._journal.batches
        # Every later plan asks what departed rows did, and a receipt is much quicker to read than a run.
        receipts = [
            (row.id, attempt.run)
            for row in self.departed
            for attempt in self.attempts[row.id]
            if attempt.status == "finished"
        ]
        with self._journal.transaction():
            if batches.of_graph(self._graph) != self._batches_seen:
                return False
            for row, run in receipts:
                batches.keep_receipt(run, row, True, self.effects_of(run))
            rows = (row.stored._replace(batch=self.id) for row in self.rows)
            batches.begin(StoredBatch(self.id, self._graph, time.time(), owner), rows, self._forgotten)
        return True

    def _carry_on(self) -> None:
        for row in self.rows:
            if row.earlier is None:
                continue
            if not row.has_finished or row.earlier.all_inputs == row.stored.all_inputs:
                row.stored = row.stored._replace(id=row.earlier.id)
            elif self.has_acted(row):
                row.stored = row.stored._replace(id=row.earlier.id, all_inputs=row.earlier.all_inputs)
                row.outdated = True
            else:
                self._forget(row)

    def _forget(self, row: PlannedRow) -> None:
        if row.earlier:
            self._forgotten.append(row.earlier.id)
            row.earlier, row.attempts = None, []

    def _refuse_repeats(self) -> None:
        acted = [row for row in self.rows if self.has_acted(row)]
        waiting = [row for row in self.rows if row.attempts and row.attempts[0].status == "waiting"]
        if found := acted or waiting:
            which = f"Row {found[0].number:,}" + (f" and {len(found) - 1:,} more" if found[1:] else "")
            what = "had side effects" if acted else "came to a question that is still open"
            raise UsageError(f"{which} {what} in an earlier batch of this graph, so nothing ran. {RAN_BEFORE_ADVICE}")


def _planned(number: int, row: Row, shared: dict[str, Json]) -> PlannedRow:
    inputs = shared | row.inputs
    stored = StoredRow(new_run_id(), "", row.cells, input_digests(row.inputs), digest(input_digests(inputs)))
    return PlannedRow(number, row, inputs, stored)


def _may_be_of(batch: StoredBatch, program: Program) -> bool:
    """A batch from 0.2.0 whose graph file is gone may be of this graph, moved. Its rows then tell."""
    path = Path(batch.graph.removeprefix(OLD_GRAPH))
    return not path.exists() or (program.root_path is not None and path.samefile(program.root_path))


def _match(rows: Sequence[PlannedRow], stored_rows: Sequence[StoredRow]) -> list[StoredRow]:
    """Give each row its `earlier`, by the closest likeness first. Gives the stored rows that are left."""
    left = {stored.id: stored for stored in stored_rows}

    def pair(among: Iterable[PlannedRow], key: Callable[[StoredRow], object]) -> None:
        alike: defaultdict[object, deque[StoredRow]] = defaultdict(deque)
        for stored in left.values():
            alike[key(stored)].append(stored)
        for row in among:
            if row.earlier is None and (found := alike.get(key(row.stored))):
                row.earlier = left.pop(found.popleft().id)

    pair(rows, lambda stored: stored.cells)
    pair(rows, lambda stored: stored.own_inputs)
    pair(rows, lambda stored: stored.all_inputs)
    # 0.2.0 did not tell a row's own inputs from the shared ones, so only those that the row gives now are compared.
    if any(stored.cells is None for stored in left.values()):
        for names in {frozenset(row.row.inputs) for row in rows if row.earlier is None}:
            pair((row for row in rows if row.row.inputs.keys() == names), partial(_inputs_named, names))
    return list(left.values())


def _inputs_named(names: frozenset[str], stored: StoredRow) -> object:
    """The stored row's digests of these inputs. Only a row from 0.2.0 may have others besides."""
    digests = json.loads(stored.own_inputs)
    return tuple(item for item in digests.items() if item[0] in names or stored.cells is not None)


def _attempts(journal: Journal, rows: Sequence[StoredRow]) -> dict[str, list[Attempt]]:
    runs = journal.runs(label=(ROW_LABEL, [row.id for row in rows])) if rows else []
    found: dict[str, list[Attempt]] = {row.id: [] for row in rows}
    for run in sorted(runs, key=_precedence):
        found[run.labels[ROW_LABEL]].append(Attempt(run.run, run.status, exists=True))
    existing = {run.run for run in runs}
    for row, attempts in found.items():
        attempts += [receipt for receipt in journal.batches.receipts_of(row) if receipt.run not in existing]
        attempts.sort(key=lambda attempt: attempt.status != "finished")
    return found


def _precedence(run: RunSummary) -> tuple[int, float]:
    """The first rerun to finish mends a row. Later ones, like reruns of a finished row, are only experiments."""
    if run.status != "finished":
        return 2, -(run.ended or run.started)
    return (1, run.started) if run.parent else (0, -run.started)


def _to_resume(newest_first: Sequence[str], matched: set[str]) -> str:
    """The latest batch that has one of the rows. If none has, every row may have been edited."""
    if not newest_first:
        raise UsageError("There is no batch of this graph to resume. Leave out --resume.")
    return next((batch for batch in newest_first if batch in matched), newest_first[0])
