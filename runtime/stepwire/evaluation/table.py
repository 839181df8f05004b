"""An evaluation as a table for a spreadsheet, with a row for each cell."""

from __future__ import annotations

from stepwire.evaluation.results import Cell, Evaluation
from stepwire.evaluation.wording import error_text
from stepwire.runs.batch.results import ColumnGroups, grouped_table, usage_columns
from stepwire.values import Json


def as_table(evaluation: Evaluation) -> list[list[Json]]:
    order = {name: place for place, name in enumerate(evaluation.heading.variants)}
    cells = sorted(evaluation.cells, key=lambda cell: (cell.case, order[cell.variant], cell.repeat))
    return grouped_table([_columns(evaluation, cell) for cell in cells])


def _columns(evaluation: Evaluation, cell: Cell) -> ColumnGroups:
    case, scores = evaluation.cases[cell.case], cell.scores.items()
    return {
        "cell": {"case": case.name, "variant": cell.variant, "repeat": cell.repeat + 1},
        "case": case.row,
        "outputs": cell.outputs,
        "scores": {name: score.value for name, score in scores},
        "reasons": {f"{name} reason": score.reason for name, score in scores},
        "result": {"error": error_text(cell), **usage_columns(cell.usage, cell.seconds), "run": cell.run},
    }
