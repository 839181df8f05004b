"""What came of a batch's rows, as JSON or as a table for a spreadsheet."""

from __future__ import annotations

from collections.abc import Sequence
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from stepwire.engine.calls import Usage
from stepwire.engine.spec import Result
from stepwire.runs.batch.rows import Row
from stepwire.values import Json
from stepwire.values.files import with_files_replaced

ColumnGroups: TypeAlias = dict[str, dict[str, Json]]
"""One row's values, by the group and then the name of their column."""


class RowResult(NamedTuple):
    number: int
    """The row's place in the file, from 1."""
    row: Row
    result: Result
    deleted: bool = False
    """Its run had side effects, and has been deleted."""
    outdated: bool = False
    """It finished earlier with other inputs, and is kept because it had side effects."""
    seconds: float = 0.0
    """The time that its run was running."""
    said: str = ""
    """By its reply steps."""

    def as_json(self) -> dict[str, Json]:
        given = {"row": self.number, "inputs": self.row.inputs, "extra": self.row.extra}
        return given | self.result.as_json() | self._said() | {"seconds": round(self.seconds, 3)} | self._note()

    def column_groups(self) -> ColumnGroups:
        result, error = self.result, self.result.error
        ending = {"status": result.status, "error": error and f"{error['kind']}: {error['message']}", "run": result.run}
        own = {"extra": self.row.extra, "inputs": self.row.inputs}
        return own | {
            "outputs": result.outputs,
            "result": self._said() | ending | usage_columns(result.usage, self.seconds) | self._note(),
        }

    def _said(self) -> dict[str, Json]:
        return {"said": self.said} if self.said else {}

    def _note(self) -> dict[str, Json]:
        if self.deleted:
            return {"note": "Its run was deleted, with any outputs."}
        return {"note": "It ran with other inputs."} if self.outdated else {}


def usage_columns(usage: Usage, seconds: float) -> dict[str, Json]:
    """The cost is empty where a price is unknown."""
    return {"tokens": usage.tokens, "cost": usage.cost and round(usage.cost, 8), "seconds": round(seconds, 3)}


def as_table(results: Sequence[RowResult]) -> list[list[Json]]:
    """The row's own columns, its outputs, and how its run ended."""
    return grouped_table([result.column_groups() for result in results])


def grouped_table(rows: Sequence[ColumnGroups]) -> list[list[Json]]:
    """A header and the rows. A name that is taken gets its group as a prefix."""
    columns: dict[str, tuple[str, str]] = {}
    for group in rows[0] if rows else ():
        for name in dict.fromkeys(name for row in rows for name in row[group]):
            title = name
            while title in columns:
                title = f"{group}.{title}"
            columns[title] = group, name
    return [[*columns], *([_cell(row[group].get(name)) for group, name in columns.values()] for row in rows)]


def _cell(value: Json) -> Json:
    return with_files_replaced(value, itemgetter("name"))
