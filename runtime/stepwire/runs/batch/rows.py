"""The rows of a batch: a workbook, CSV, JSON Lines, or a JSON list. All are checked before any runs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import Failure, UsageError
from stepwire.files import Holder
from stepwire.files.inputs import kept_inputs
from stepwire.graph.file import parse_json
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program
from stepwire.journal.batches import KEPT_SECONDS
from stepwire.launch import checked_inputs
from stepwire.runs.text_inputs import as_inputs, file_title, folder_of, read_text, typed
from stepwire.services import documents
from stepwire.tables import Table, lines_of, plain_name
from stepwire.values import MAX_VALUE_BYTES, Json, brief, check_items, digest, fits

MAX_BATCH_BYTES = 256_000_000
MAX_ROWS = 1_000_000
MAX_CELLS = 25_000_000
_FENCED_JSON = re.compile(r"\s*+(```|~~~)\w*+\s*+([\[{].*)\n\1\s*+", re.DOTALL)
_THOUSANDS_OR_DECIMALS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


class Row(NamedTuple):
    inputs: dict[str, Json]
    """Those of the row itself, without the ones that all rows share."""
    extra: dict[str, Json]
    """Columns that are no input, such as an id. They are handed on to the results."""
    cells: str
    """A digest of the row as it was written, which no edit to the graph changes."""


class Reading(NamedTuple):
    """What a file's rows are read for."""

    program: Program
    shared: dict[str, Json]
    """The inputs of every row that lacks them."""
    tell: Callable[[str], None]
    """Hears of what is left out."""
    sheet: str | None = None
    sheet_option: str = "--sheet"
    inputs_column: str | None = None
    """A column that may stand in place of those for the inputs."""
    columns: Mapping[str, str] = {}
    """By input, the title of its column, where that is not its name."""

    def inputs_in(self, header: Sequence[str]) -> dict[int, str]:
        """By their places. `Order ID` is the column of the input `order_id`."""
        titles = self.program.aliases | {self.columns.get(name, name): name for name in self.program.inputs}
        plain = {plain_name(title): name for title, name in titles.items()}
        found = ((place, titles.get(cell) or plain.get(plain_name(cell))) for place, cell in enumerate(header))
        return {place: name for place, name in found if name}

    def has_inputs_column(self, names: Iterable[str]) -> bool:
        return any(plain_name(name) == self.inputs_column for name in names)


def read_rows(
    file: str,
    program: Program,
    shared: dict[str, Json],
    tell: Callable[[str], None],
    sheet: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Row]:
    """A file that a cell names is read now, so a row whose file has changed is a row with other inputs."""
    title, rows = file_title(file), list[Row]()
    holder, folder = Holder.passing(KEPT_SECONDS).until_exit(), folder_of(file)
    for place, row in rows_in(file, Reading(program, shared, tell, sheet, columns=columns or {})):
        try:
            row = row._replace(inputs=kept_inputs(program.inputs, row.inputs, holder, folder))
            checked_inputs(program, shared | row.inputs)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        rows.append(row)
    if not rows:
        raise UsageError(f"{title} has no rows.")
    return rows


def rows_in(file: str, reading: Reading) -> Iterator[tuple[str, Row]]:
    """Each row with its place, for messages. Its inputs are not yet checked, and its files not yet read."""
    found, title = table_or_objects(file, reading), file_title(file)
    return _table_rows(found, title, reading) if isinstance(found, Table) else object_rows(found, reading)


def table_or_objects(file: str, reading: Reading) -> Table | Iterator[tuple[str, Json]]:
    def known(cells: list[str]) -> int:
        return len(set(reading.inputs_in(cells).values())) + reading.has_inputs_column(cells)

    title, sheet = file_title(file), reading.sheet
    if file.lower().endswith(".numbers"):
        raise UsageError(f"{file} cannot be read. Export it from Numbers as Excel or CSV.")
    if documents.is_workbook(file):
        if not Path(file).is_file():
            raise UsageError(f"There is no file {file}.")
        try:
            table = documents.read_table(Path(file), file, sheet, known=known)
        except Failure as failure:
            raise UsageError(failure.message) from None
        if table.other_sheets and sheet is None:
            others = brief(table.other_sheets, 200)
            reading.tell(f"{file} has more sheets, which are left out: {others}. {reading.sheet_option} chooses one.")
        return table
    if sheet is not None:
        raise UsageError(f"{title} is not a workbook, so it has no sheets.")
    text = read_text(file, MAX_BATCH_BYTES)
    fenced = _FENCED_JSON.fullmatch(text)
    if fenced:
        text = "\n" * text.count("\n", 0, fenced.start(2)) + fenced[2]  # Lines keep their numbers.
    if file.lower().endswith((".jsonl", ".ndjson", ".json")) or re.match(r"\s*(\[\s*)?\{", text):
        return _json_values(text, title)
    return Table(text, title, known=known)


def _json_values(text: str, file: str) -> Iterator[tuple[str, Json]]:
    if text.lstrip().startswith("["):
        if len(text) > MAX_VALUE_BYTES:
            raise UsageError(f"{file} is past the limit of {MAX_VALUE_BYTES:,} bytes for one list. Use JSON Lines.")
        _refuse_too_many(items := parse_json(text, file), file)
        found = ((f"{file}, item {number}", item) for number, item in enumerate(items, 1))
    else:
        try:
            check_items(text, MAX_CELLS)
        except Failure:
            raise _past_limit(file, MAX_CELLS, "items and fields") from None
        _refuse_too_many((line for line in lines_of(text) if line.strip()), file)
        lines = ((f"{file}, line {number}", line) for number, line in enumerate(lines_of(text), 1))
        found = ((place, parse_json(line, place)) for place, line in lines if line.strip())
    return found


def object_rows(objects: Iterable[tuple[str, Json]], reading: Reading) -> Iterator[tuple[str, Row]]:
    """Rows from JSON objects, each with its place."""
    program, renamed = (
        reading.program,
        reading.program.aliases | {title: name for name, title in reading.columns.items()},
    )
    checked_names: set[tuple[str, ...]] = set()
    for place, value in objects:
        fields = {renamed.get(title, title): item for title, item in as_inputs(value, place).items()}
        inputs = {name: item for name, item in fields.items() if name in program.inputs}
        if (names := tuple(fields)) not in checked_names:
            _refuse_misspelt(fields.keys() - inputs.keys(), program.inputs.keys() - inputs.keys(), place)
            gives_inputs = inputs or reading.has_inputs_column(fields)
            if program.inputs.keys() - reading.shared.keys() and not gives_inputs and fields:
                raise UsageError(f"{place} names none of the graph's inputs: {', '.join(program.inputs)}.")
            checked_names.add(names)
        given = {name: item for name, item in inputs.items() if not _is_blank(item, program.inputs[name])}
        yield (
            place,
            Row(
                given,
                {name: item for name, item in fields.items() if name not in inputs},
                digest(sorted(fields.items())),
            ),
        )


def _refuse_too_many(rows: Iterable[object], file: str) -> None:
    """Counting them is much quicker than checking them."""
    if any(True for _ in islice(rows, MAX_ROWS, None)):
        raise _past_limit(file, MAX_ROWS, "rows")


def _past_limit(file: str, limit: int, things: str) -> UsageError:
    return UsageError(f"{file} has more than the limit of {limit:,} {things}. Split it.")


def _is_blank(value: Json, key: StateKey) -> bool:
    """Tables are exported with null for an empty cell."""
    return value is None and key.has_default and not fits(None, key.value_type)


def _table_rows(table: Table, file: str, reading: Reading) -> Iterator[tuple[str, Row]]:
    program = reading.program
    header, columns = table.header, reading.inputs_in(table.header)
    given = {*reading.shared, *columns.values()}
    missing = [name for name, key in program.inputs.items() if key.required and name not in given]
    if (missing or not columns) and not reading.has_inputs_column(header):
        wanted = ", ".join(reading.columns.get(name, name) for name in missing or program.inputs)
        wanted = wanted or "the graph's inputs, and the graph has none"
        seen = brief(table.delimiter.join(header), 200)
        raise UsageError(f"{file} needs a header row with a column for {wanted}. It has {seen}.")
    if len(set(columns.values())) < len(columns):
        raise UsageError(f"{file} has two columns for one input: {brief(header, 200)}.")
    first = {name: place for place, name in reversed(list(enumerate(header)))}
    others = {
        place: name if first[name] == place else f"{name}_{place + 1}"
        for place, name in enumerate(header)
        if place not in columns and name
    }
    _refuse_misspelt(others.values(), program.inputs.keys() - columns.values(), file)
    if table.row_count(MAX_ROWS) > MAX_ROWS:
        raise _past_limit(file, MAX_ROWS, "rows")
    if table.cell_count(MAX_CELLS) > MAX_CELLS:
        raise _past_limit(file, MAX_CELLS, "cells")
    for number, cells in table.rows("", "Remove it, or move it up if it is data."):
        try:
            inputs = _inputs(cells, columns, program, table.delimiter)
        except UsageError as error:
            raise UsageError(f"{table.place(number)}: {error}") from None
        extra = {others[at]: cell for at, cell in enumerate(cells) if at in others}
        written = sorted((name, cell.strip()) for name, cell in zip(header, cells, strict=False) if cell.strip())
        yield table.place(number), Row(inputs, extra, digest(written))
    if table.total:
        reading.tell(f"{table.place(table.total.number)} sums the rows above it, and is left out.")


def _inputs(cells: list[str], columns: dict[int, str], program: Program, delimiter: str) -> dict[str, Json]:
    inputs = {}
    for place, name in columns.items():
        key, cell = program.inputs[name], cells[place] if place < len(cells) else None
        if cell is None or (not cell.strip() and (key.has_default or key.value_type not in ("string", None))):
            continue
        in_doubt = delimiter == ";" and _THOUSANDS_OR_DECIMALS.fullmatch(cell.strip())
        if in_doubt and key.value_type in ("number", "integer"):
            plain = f"{cell.replace('.', '')} or {cell}0"
            raise UsageError(f"In a file with semicolons, {cell} for '{name}' can mean two things. Write {plain}.")
        inputs[name] = cell.strip() if in_doubt and key.value_type is None else typed(name, cell.strip(" "), key)
    return inputs


def _refuse_misspelt(extra: Iterable[str], unfilled: Iterable[str], place: str) -> None:
    """Otherwise an input with a default would silently keep it."""
    wanted = {plain_name(name): name for name in unfilled}
    for name in extra:
        if close := get_close_matches(plain_name(name), wanted, n=1, cutoff=0.8):
            hint = f"Did you mean '{wanted[close[0]]}'? If not, give it a name less like that one."
            raise UsageError(f"{place}: the graph has no input '{name}'. {hint}")
