"""The tools that read and write files."""

from __future__ import annotations

import asyncio
import threading
from collections import Counter
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from stepwire.errors import Failure, suggestion
from stepwire.files import files_of
from stepwire.home import write_atomically
from stepwire.services import documents
from stepwire.services.service import Attempt
from stepwire.services.tools.builtin.folder import explained, folder_of, located, matching_files, writable_file
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.threads import in_thread
from stepwire.tables import as_csv, lines_of
from stepwire.values import MAX_ITEMS, Json, brief, too_many_items
from stepwire.values.files import FileValue

_appending = threading.Lock()

Count = Annotated[int, Field(ge=1)]


@idempotent
async def read_file(
    attempt: Attempt,
    path: str | FileValue,
    first_line: Count = 1,
    lines: Count | None = None,
    page: Count | None = None,
    raw: bool = False,
) -> str:
    """Read the text of a file: plain text, PDF, Word, PowerPoint, HTML or a scan.

    Args:
        path: The file, relative to the folder; or a file value.
        first_line: The line to begin at.
        lines: How many lines to read. By default, all.
        page: Read only this page of a PDF.
        raw: Give an HTML file's source instead of its text.
    """
    file, name = await in_thread(partial(located, attempt, path)).result()
    document = await _read_document(attempt, file, name, raw)
    if page and page > len(document.pages):
        cause = f"its last is {len(document.pages)}" if document.paged else "only a PDF has pages"
        raise Failure("arguments", f"{brief(name)} has no page {page}; {cause}.")
    if unread := [number for number in document.unread_pages if page in (None, number)]:
        print(f"These pages are scans, and were not read: {', '.join(map(str, unread))}. {documents.NEEDS_OCR}")
    text = document.pages[page - 1] if page else document.text
    if first_line == 1 and lines is None:
        return text
    return "".join(islice(lines_of(text), first_line - 1, lines and first_line - 1 + lines))


async def _read_document(attempt: Attempt, file: Path, name: str, raw: bool) -> documents.Document:
    """A scan takes seconds a page, so each page has the call's whole timeout, and a stop ends the reading."""
    loop, is_over = asyncio.get_running_loop(), threading.Event()

    def on_page(done: int, total: int) -> None:
        if is_over.is_set():
            raise Failure("tool", "The call was given up.")
        attempt.alive()
        loop.call_soon_threadsafe(attempt.progress, f"Reading the scan {name}", done, total)

    try:
        return await in_thread(partial(documents.read, file, name, on_page, raw=raw)).result()
    finally:
        is_over.set()


@idempotent
def read_csv(
    attempt: Attempt,
    path: str | FileValue,
    limit: Count | None = None,
    header_line: Count | None = None,
    delimiter: Literal[",", ";", "\t", "|"] | None = None,
    keep_total: bool = False,
    sheet: str | None = None,
) -> list[dict[str, str]]:
    """Read a CSV file or a workbook as a list of rows, each with a text for every column.

    Args:
        path: The file, relative to the folder; or a file value.
        limit: The most rows to give. By default, all.
        header_line: The line with the columns' names. By default, the first under any title.
        delimiter: What separates the cells. By default, the header tells.
        keep_total: Also give a last row that sums the others.
        sheet: A workbook's sheet. By default, the first.
    """
    file, name = located(attempt, path)
    table = documents.read_table(file, name, sheet, header_line, delimiter)
    if header_line is None and (second := table.second_heading()):
        remedy = "Set header_line to the line with the columns' names; all under it is then data."
        raise Failure("tool", f"{table.place(second.number)} looks like units or a second header. {remedy}")
    named = {place: title for place, title in enumerate(table.header) if title}
    if twice := [title for title, count in Counter(named.values()).items() if count > 1]:
        raise Failure("tool", f"{brief(name)} has two columns named {brief(twice[0])}. Rename one.")
    if_total = None if keep_total else "Set keep_total to read it as data, or limit to stop before it."
    rows: list[dict[str, str]] = []
    for _, cells in islice(table.rows("If a title stands above the header, set header_line. ", if_total), limit):
        if len(rows) * len(named) > MAX_ITEMS:  # Short rows under a wide header take little room in the file.
            raise too_many_items()
        unnamed = {f"column_{at + 1}": cell for at, cell in enumerate(cells) if at not in named and cell.strip()}
        rows.append(unnamed | {title: cells[at].strip(" ") if at < len(cells) else "" for at, title in named.items()})
    if table.total:
        print(f"Line {table.total.number} sums the rows above it, and is left out.")
    if table.other_sheets:
        print(f"Only the first sheet was read. Set sheet for another: {', '.join(table.other_sheets)}.")
    return rows


@idempotent
def get_file(attempt: Attempt, path: str) -> FileValue:
    """Give a file itself, to look at a picture or to pass the file on. For its text, use read_file.

    Args:
        path: The file, relative to the folder.
    """
    file, name = located(attempt, path)
    with explained(path):
        return files_of(attempt.call).keep(file, name)


@idempotent
def list_files(attempt: Attempt, pattern: str = "*") -> list[str]:
    """List the files in the folder and under it.

    Args:
        pattern: Only paths like this, such as *.md or reports/*.
    """
    return [name for name, _ in matching_files(folder_of(attempt), pattern)]


def write_file(attempt: Attempt, path: str, text: str | FileValue, append: bool = False) -> str:
    """Write a file, and give its path.

    Args:
        path: The file, relative to the folder.
        text: What to write: a text, or a file value to save.
        append: Add to the end of the file instead of replacing it.
    """
    data = text.encode() if isinstance(text, str) else files_of(attempt.call).read(text)
    with explained(path):
        file, name = writable_file(attempt, path)
        (_append if append else write_atomically)(file, data)
    return name


def write_table(
    attempt: Attempt, path: str, rows: list[dict[str, Json]], columns: list[str] | None = None, append: bool = False
) -> str:
    """Write rows as a CSV file or an Excel workbook, and give its path.

    Args:
        path: The file, relative to the folder, ending in .csv or .xlsx.
        rows: An object for each row, with a value for each column.
        columns: Which columns to write, in their order. By default, all that the rows have.
        append: Add the rows to those in the file instead of replacing them.
    """
    writer = {".csv": as_csv, ".xlsx": documents.as_workbook}.get(Path(path).suffix.lower())
    if writer is None:
        raise Failure("arguments", f"{brief(path)} should end in .csv or .xlsx.")
    found = list(dict.fromkeys(title for row in rows for title in row))
    if absent := [title for title in columns or () if rows and title not in found]:
        raise Failure("arguments", f"No row has the column {brief(absent[0])}.{suggestion(absent[0], found)}")
    titles = columns or found
    if append:
        with explained(path):
            file, name = writable_file(attempt, path)
            documents.append_rows(file, path, [{title: row.get(title) for title in titles} for row in rows], writer)
        return name
    if len(rows) * len(titles) > MAX_ITEMS:
        raise too_many_items()
    data = writer([titles, *([row.get(title) for title in titles] for row in rows)])
    with explained(path):
        file, name = writable_file(attempt, path)
        write_atomically(file, data)
    return name


def _append(file: Path, data: bytes) -> None:
    """All of it or, as on a full disk, none."""
    with _appending, file.open("ab", buffering=0) as stream:
        written = 0
        try:
            while written < len(data):
                written += stream.write(data[written:])
        except OSError:
            if written:
                stream.truncate(stream.tell() - written)
            raise
