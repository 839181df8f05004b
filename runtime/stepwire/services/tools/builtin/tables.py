"""CSV text as a list of rows. Where the header is in doubt, the caller is told and nothing is guessed."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from stepwire.errors import Failure
from stepwire.values import MAX_VALUE_BYTES, brief

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 30


def rows_of(text: str, file: str, header_line: int, delimiter: str | None) -> Iterator[dict[str, str]]:
    csv.field_size_limit(MAX_VALUE_BYTES)
    if header_line == 1 and (named_by_excel := re.match(r"sep=(.)[\r\n]", text)):
        header_line, delimiter = 2, delimiter or named_by_excel[1]
    lines = _lines(text, file, header_line, delimiter := delimiter or _delimiter(text, header_line))
    header = [cell.strip() for cell in next(lines, (0, []))[1]]
    named = {place: name for place, name in enumerate(header) if name}
    if twice := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise Failure("tool", f"{file} has two columns named {brief(twice[0])}. Rename one.")
    for number, cells in lines:
        unnamed = {place: cell for place, cell in enumerate(cells) if place not in named and cell.strip()}
        if unnamed and (len(named) == 1 or max(unnamed) >= len(header)):
            remedy = f"If a title stands above the header, set header_line. Put a text with {delimiter!r} in quotes."
            raise Failure("tool", f"{file}, line {number} has more cells than there are column names. {remedy}")
        row = {name: cells[place].strip(" ") if place < len(cells) else "" for place, name in named.items()}
        yield {f"column_{place + 1}": cell for place, cell in unnamed.items()} | row


def _lines(text: str, file: str, first: int, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    source = islice(io.StringIO(text, newline=""), first - 1, None)
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        yield from ((reader.line_num + first - 1, cells) for cells in reader if any(map(str.strip, cells)))
    except csv.Error:
        raise Failure("tool", f"{file}, line {reader.line_num + first - 1}: a quote is out of place.") from None


def _delimiter(text: str, first: int) -> str:
    """The one that splits the header most, or failing that most of the rows, as under a title."""

    def fit(delimiter: str) -> tuple[int, bool]:
        widths: list[int] = []
        with suppress(Failure):
            widths.extend(len(cells) for _, cells in islice(_lines(text, "", first, delimiter), _SAMPLE_ROWS))
        return (widths[0], 2 * sum(width > 1 for width in widths) >= len(widths)) if widths else (0, False)

    return max(_DELIMITERS, key=fit)
