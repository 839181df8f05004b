"""A batch as an evaluation with one variant and no scores, so that one grid shows both."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path

from stepwire.errors import ErrorInfo
from stepwire.evaluation.file import AS_IT_IS, FORMAT, EvaluationFile, Variant
from stepwire.evaluation.results import Case, Cell, Evaluation, Heading
from stepwire.evaluation.suite import Suite
from stepwire.graph.program import Program
from stepwire.runs.batch.results import RowResult
from stepwire.runs.batch.rows import Row


def evaluation_of(program: Program, table: Path, rows: Sequence[Row], notes: list[str]) -> Evaluation:
    heading = Heading(
        id="",
        file=str(table),
        graph=str(program.root_path),
        graph_id="",
        name=table.name,
        started=time.time(),
        status="stopped",
        case_count=len(rows),
        repeats=1,
        variants={AS_IT_IS: Variant()},
        scores={},
        require={},
        notes=notes,
    )
    return Evaluation(heading, _cases_of(rows))


def suite_of(program: Program, table: Path, rows: Sequence[Row]) -> Suite:
    """For an estimate of its calls."""
    file = EvaluationFile.model_validate({"format": FORMAT, "graph": program.file})
    return Suite(table, file, program, None, _cases_of(rows), variants={AS_IT_IS: program})


def _cases_of(rows: Sequence[Row]) -> list[Case]:
    return [Case(str(number), str(number), row.inputs | row.extra, [row.inputs]) for number, row in enumerate(rows, 1)]


def cell_of(row: RowResult) -> Cell:
    result, error = row.result, row.result.error
    if result.waiting:
        message = f"It waits for an answer: {result.waiting[0]['prompt']}"
        error = ErrorInfo(node=None, kind="waiting", message=message)
    elif result.status == "stopped":
        error = ErrorInfo(node=None, kind="stopped", message="It was stopped.")
    runs = [] if row.deleted else [result.run]
    return Cell(row.number - 1, AS_IT_IS, 0, runs, result.outputs, error, usage=result.usage, seconds=row.seconds)
