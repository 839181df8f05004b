"""Adds rows to a table file that is there already. Its columns keep their order, and new ones go at the end."""

from __future__ import annotations

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from datetime import date, time, timedelta
from pathlib import Path

from stepwire import home
from stepwire.encoding import decoded
from stepwire.errors import Failure, UsageError
from stepwire.tables import unescaped
from stepwire.values import MAX_ITEMS, Json, as_text, brief, too_many_items

_WOULD_BE_LOST = re.compile(r"xl/(worksheets/sheet(?!1\.)\d+\.xml|calcChain|drawings/|comments|threadedComments|pivot)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")


def append_rows(
    file: Path, name: str, rows: list[dict[str, Json]], write: Callable[[Iterable[Sequence[Json]]], bytes]
) -> None:
    """Runs of any process take turns, so that none writes over another's rows."""
    from filelock import FileLock  # Reading a table need not import it.

    with FileLock(home.private_file(home.data_folder() / "tables.lock")):
        header, *earlier = _earlier_rows(file, name) or [[]]
        titles = ["" if title is None else as_text(title) for title in header]
        titles += [title for title in dict.fromkeys(title for row in rows for title in row) if title not in titles]
        if (len(earlier) + len(rows)) * len(titles) > MAX_ITEMS:
            raise too_many_items()
        home.write_atomically(file, write([titles, *earlier, *([row.get(title) for title in titles] for row in rows)]))


def _earlier_rows(file: Path, name: str) -> list[list[Json]]:
    """Every row as it stands, the header first. The file is written anew from them, so more than that is refused."""
    if not file.exists() or not file.stat().st_size:
        return []
    try:
        return _of_workbook(file, name) if file.suffix.lower() == ".xlsx" else _of_csv(file, name)
    except (UsageError, csv.Error, zipfile.BadZipFile, KeyError) as error:
        raise Failure("tool", f"No rows can be added to {brief(name)}, which cannot be read: {error}") from None


def _of_csv(file: Path, name: str) -> list[list[Json]]:
    text = decoded(file.read_bytes(), name)
    delimiter = max(",;\t", key=text.partition("\n")[0].count)  # A spreadsheet may have saved it its own way.
    return [[*map(unescaped, row)] for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter) if row]


def _of_workbook(file: Path, name: str) -> list[list[Json]]:
    from python_calamine import CalamineError, CalamineWorkbook

    with zipfile.ZipFile(file) as parts:
        if any(map(_WOULD_BE_LOST.match, parts.namelist())) or _FORMULA.search(parts.read("xl/worksheets/sheet1.xml")):
            lost = "formulas, comments, pictures or a second sheet"
            raise Failure("tool", f"{brief(name)} has {lost}, which adding rows would lose. Move them to a copy.")
    try:
        with CalamineWorkbook.from_path(file) as workbook:
            return [
                [_cell(cell) for cell in row]
                for row in workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
            ]
    except CalamineError as error:
        raise UsageError(str(error)) from None


def _cell(cell: Json) -> Json:
    return None if cell == "" else str(cell) if isinstance(cell, date | time | timedelta) else cell
