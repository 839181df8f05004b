"""Adds rows to a table file that is there already. Its columns keep their order, and new ones go at the end.

People open and save such a file, so its header is found as `read_csv` finds it, whatever its case and spacing.
"""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TypeAlias

from stepwire import home
from stepwire.encoding import decoded
from stepwire.errors import Failure, UsageError
from stepwire.services.documents.limits import MAX_DOCUMENT_BYTES, Unreadable, require_at_most
from stepwire.services.documents.processes import parse
from stepwire.tables import Sheet, Table, csv_cell, lines_of, plain_name
from stepwire.values import MAX_ITEMS, Json, as_text, brief, too_many_items

_Row: TypeAlias = dict[str, Json]
_Write: TypeAlias = Callable[[Iterable[Sequence[Json]]], bytes]

_DECIMAL_COMMA = re.compile(r"(?:^|;) *-?[\d.]*\d,\d+ *(?:;|\r?$)", re.MULTILINE)
_MARKDOWN = re.compile(r"\A\s*\||(?:```|~~~)\s*\Z")


def append_rows(file: Path, name: str, rows: list[_Row], write: _Write) -> None:
    """Runs of any process take turns, so that none writes over another's rows."""
    from filelock import FileLock  # Reading a table need not import it.

    titles = list(dict.fromkeys(title for row in rows for title in row))
    if len(rows) * len(titles) > MAX_ITEMS:
        raise too_many_items()
    with FileLock(home.private_file(home.data_folder() / "tables.lock")):
        size = file.stat().st_size if file.exists() else 0
        if size and not rows:
            return
        try:
            require_at_most(size, MAX_DOCUMENT_BYTES, "bytes")
            extended = _extended_workbook if file.suffix.lower() == ".xlsx" else _extended_csv
            data = size and extended(file, name, titles, rows, write)
        except Unreadable as error:
            raise Failure("tool", f"No rows were added: {brief(name)} {error}") from None
        except UsageError as error:
            raise Failure("tool", f"No rows were added: {error}") from None
        home.write_atomically(file, data or write([titles, *([row.get(title) for title in titles] for row in rows)]))


def _extended_csv(file: Path, name: str, titles: list[str], rows: list[_Row], _: _Write) -> bytes | None:
    """The lines that are there stay as they are. None if there is no table in them."""
    text = decoded(file.read_bytes(), brief(name)).rstrip("\x1a")
    if "\0" in text or _MARKDOWN.search(text):
        raise Unreadable("is not a plain CSV file. Save it as one, or name another file.")
    table = Table(text, brief(name), known=partial(_count_among, titles))
    if not table.header:
        return None
    new_titles, new_rows = _under_header(table, titles, rows)
    has_decimal_commas = table.delimiter == ";" and _DECIMAL_COMMA.search(text)

    def line_of(cells: list[Json]) -> str:
        if has_decimal_commas:
            cells = [as_text(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in cells]
        csv.writer(line := io.StringIO(), delimiter=table.delimiter).writerow(map(csv_cell, cells))
        return line.getvalue().removesuffix("\r\n")

    lines = list(lines_of(text))
    ending = lines[0][len(lines[0].rstrip("\r\n")) :] or "\r\n"
    lines[-1] = lines[-1].rstrip("\r\n") + ending
    if new_titles:
        place = table.header_line - 1 + sum(title.count("\n") for title in table.header)
        lines[place] = lines[place].rstrip("\r\n") + line_of(["", *new_titles]) + ending
    return "".join([*lines, *(line_of(row) + ending for row in new_rows)]).encode("utf-8-sig")


def _extended_workbook(file: Path, name: str, titles: list[str], rows: list[_Row], write: _Write) -> bytes | None:
    """It is written anew from its values. None if it has none."""
    cells = [[_revived(cell) for cell in row] for row in parse("plain_sheet", [file])]
    texts = [["" if cell is None else str(cell) for cell in row] for row in cells]
    table = Sheet(texts, brief(name), known=partial(_count_among, titles))
    if not table.header:
        return None
    new_titles, new_rows = _under_header(table, titles, rows)
    cells[table.header_line - 1] += new_titles
    if (len(cells) + len(rows)) * len(new_rows[0]) > MAX_ITEMS:
        raise too_many_items()
    return write([*cells, *new_rows])


def _revived(cell: Json) -> Json:
    return datetime.fromisoformat(cell["date"]) if isinstance(cell, dict) else cell


def _count_among(titles: list[str], cells: list[str]) -> int:
    return len({*map(plain_name, titles)} & {*map(plain_name, cells)})


def _under_header(table: Table, titles: list[str], rows: list[_Row]) -> tuple[list[str], list[list[Json]]]:
    """The titles that the header lacks, and the rows as cells."""
    _refuse_total(table, rows)
    places = {title: table.header.index(title) for title in titles if title in table.header}
    free = {plain_name(title): place for place, title in enumerate(table.header) if title not in titles}
    new_titles: list[str] = []
    for title in (title for title in titles if title not in places):
        if plain_name(title) in free:
            places[title] = free.pop(plain_name(title))
        else:
            places[title] = len(table.header) + len(new_titles)
            new_titles.append(title)
    title_at = {place: title for title, place in places.items()}
    columns = range(len(table.header) + len(new_titles))
    return new_titles, [[row.get(title_at[at]) if at in title_at else None for at in columns] for row in rows]


def _refuse_total(table: Table, rows: list[_Row]) -> None:
    """Under more rows it would be read as one of them. A graph may add a total of its own each time."""
    try:
        deque(table.rows("", if_total="Remove it."), 0)
    except UsageError:  # Only a stray quote, which would swallow the new rows, is a reason to refuse.
        deque(table.body(), 0)
    if table.total and next(filter(str.strip, table.total.cells)) not in rows[-1].values():
        raise UsageError(f"{table.place(table.total.number)} sums the rows above it. Remove it, or move it to a copy.")
