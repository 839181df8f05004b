"""Evaluations in the journal, and people's marks.

A mark belongs to a case, its outputs and a score's name. So it holds wherever that case gives the same outputs again:
in another variant, or in a later evaluation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from stepwire.errors import StorageError, UsageError
from stepwire.evaluation.results import Case, Cell, Evaluation, Heading, Score
from stepwire.journal.database import explained
from stepwire.journal.evaluations import Progress, StoredEvaluation
from stepwire.journal.groups import runs_in
from stepwire.journal.presence import Presence, is_present
from stepwire.journal.store import Journal, default_journal
from stepwire.journal.writer import presence_folder
from stepwire.values import digest

Stored = TypeVar("Stored")


class Recorder:
    """Stores an evaluation as it fills. Close it afterwards."""

    def __init__(self, journal: Journal, evaluation: Evaluation) -> None:
        self._journal, self._evaluation, self._saved_cells = journal, evaluation, 0
        with explained(journal.path):
            self._presence = Presence(presence_folder(journal.path))
        with journal.transaction():
            self._put_heading()
            journal.evaluations.put_cases(evaluation.heading.id, to_json(evaluation.cases))

    def save(self, progress: Progress) -> None:
        heading, cells = self._evaluation.heading, self._evaluation.cells[self._saved_cells :]
        with self._journal.transaction():
            self._journal.evaluations.add(heading.id, progress)
            if cells:
                self._journal.evaluations.add_cells(heading.id, to_json(cells))
            if heading.status != "running":
                self._put_heading()
        self._saved_cells += len(cells)

    def close(self) -> None:
        self._presence.close()

    def _put_heading(self) -> None:
        one = self._evaluation.heading
        owner = self._presence.name if one.status == "running" else None
        self._journal.evaluations.put(
            StoredEvaluation(one.id, one.file, one.graph_id, one.started, one.status, owner, to_json(one))
        )


def is_going(stored: StoredEvaluation, journal: Journal) -> bool:
    return stored.owner is not None and is_present(presence_folder(journal.path), stored.owner)


def list_evaluations(file: Path | None = None) -> list[Heading]:
    """Those of one file, or all. Newest first."""
    journal = default_journal()
    found = journal.evaluations.listed(file=str(file.resolve())) if file else journal.evaluations.listed()
    return [_heading(stored, journal) for stored in found]


def load_heading(evaluation: str) -> Heading:
    journal = default_journal()
    for stored in journal.evaluations.listed(id=evaluation):
        return _heading(stored, journal)
    raise UsageError(f"There is no evaluation '{evaluation}'.")


def load_evaluation(evaluation: str) -> Evaluation:
    heading, tables = load_heading(evaluation), default_journal().evaluations
    cells = [cell for some in tables.cells(evaluation) for cell in _parsed(list[Cell], some)]
    loaded = Evaluation(heading, _parsed(list[Case], tables.cases(evaluation)), cells)
    apply_marks(loaded, cells, tables.marks(heading.graph_id))
    return loaded


def delete_evaluation(evaluation: str) -> None:
    """Its runs go with it, except those that another evaluation uses. Marks stay."""
    if load_heading(evaluation).status == "running":
        raise UsageError(f"Evaluation {evaluation} is running. Wait for it, or stop it first.")
    journal = default_journal()
    tables = journal.evaluations
    others = [other.id for other in tables.listed() if other.id != evaluation]
    own = tables.runs_used_by([evaluation]).union(runs_in(journal, evaluation))
    journal.delete(*filter(journal.has, own - tables.runs_used_by(others)))
    with journal.transaction():
        tables.delete(evaluation)


def verdicts(runs: Sequence[str]) -> dict[str, bool]:
    """Of those runs that have been scored, whether their cells passed."""
    return default_journal().evaluations.verdicts(runs)


def set_mark(evaluation: Evaluation, cell: Cell, score: str, passed: bool | None) -> list[Cell]:
    """None takes the mark away. Gives the evaluation's cells that it has changed."""
    journal, heading = default_journal(), evaluation.heading
    if cell.error:
        raise UsageError("This run failed, so there is nothing to mark.")
    key = _mark_key(evaluation, cell, score)
    alike = [one for one in evaluation.cells if one.case == cell.case and _mark_key(evaluation, one, score) == key]
    with journal.transaction():
        journal.evaluations.set_mark(heading.graph_id, key, passed)
        apply_marks(evaluation, alike, journal.evaluations.marks(heading.graph_id))
        journal.evaluations.add(heading.id, Progress({run: one.verdict for one in alike for run in one.runs}))
    return alike


def apply_marks(evaluation: Evaluation, cells: Iterable[Cell], marks: Mapping[str, bool]) -> None:
    rules = evaluation.heading.scores
    for cell in cells:
        if cell.error or not (marks or cell.marks):
            continue
        cell.marks = {name: marks[key] for name in rules if (key := _mark_key(evaluation, cell, name)) in marks}
        for name, rule in rules.items():
            if rule.kind == "mark":
                cell.scores[name] = Score(float(cell.marks[name]) if name in cell.marks else None)


def _mark_key(evaluation: Evaluation, cell: Cell, score: str) -> str:
    return digest([evaluation.cases[cell.case].key, sorted(cell.outputs.items()), score])


def _heading(stored: StoredEvaluation, journal: Journal) -> Heading:
    heading = _parsed(Heading, stored.heading)
    if heading.status == "running" and not is_going(stored, journal):
        heading.status = "stopped"
    return heading


def _parsed(kind: type[Stored], data: bytes) -> Stored:
    try:
        parsed: Stored = _adapter(kind).validate_json(data)
    except ValidationError:
        raise StorageError(f"An evaluation in the journal {default_journal().path} is damaged.") from None
    return parsed


_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
