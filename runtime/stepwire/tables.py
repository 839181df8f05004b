"""CSV as people and spreadsheets save it, for `read_csv` and for batches. What is in doubt is a UsageError.

A file may have a title above its *header*, the row of column names. Below that is the *body*, in which the header may
come again, and whose last row may be a *total*. Unless the delimiter is given, each usual one is tried on a sample of
lines, and the one that fits best is taken.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from stepwire.errors import UsageError
from stepwire.values import MAX_VALUE_BYTES, brief

_DELIMITERS = ",;\t|"
_SAMPLE_ROWS = 30
"""Enough for a title and notes above the header."""
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NAMED_BY_EXCEL = re.compile(r'"?sep=([^\r\n"])"?[\r\n]')
_TOTAL = re.compile(r"((grand )?(total|sum)s?|summe|gesamt|totale|totaal|合计|总计|合計)[:：]?", re.IGNORECASE)
_NUMBER = re.compile(r"[$€£¥]? ?(-?\d[\d.,' ]{0,30}?) ?[$€£¥%]?")


class Line(NamedTuple):
    number: int
    cells: list[str]


def lines_of(text: str) -> Iterator[str]:
    """StringIO would hold a copy at four bytes a character."""
    return map(itemgetter(0), _LINE.finditer(text))


class Table:
    def __init__(
        self,
        text: str,
        file: str,
        header_line: int | None = None,
        delimiter: str | None = None,
        known: Callable[[list[str]], int] | None = None,
    ) -> None:
        """`known` counts the expected names among some cells. With it, the header is the first row to have most."""
        csv.field_size_limit(MAX_VALUE_BYTES)
        self._text, self._file = text.rstrip("\x1a"), file
        self._skipped, self._is_placed = (header_line or 1) - 1, header_line is not None
        if named := _NAMED_BY_EXCEL.match(text):
            self._skipped, delimiter = self._skipped or 1, delimiter or named[1]
        self.total: Line | None = None
        """A last row that sums the others, once `rows` has left it out."""
        found = [self._header_by(one, known) for one in delimiter or _DELIMITERS]
        _, self.delimiter, (self._header_end, cells) = max(found, key=itemgetter(0))
        self.header = _names(cells)

    def _header_by(self, delimiter: str, known: Callable[[list[str]], int] | None) -> tuple[tuple[int, ...], str, Line]:
        """How well the delimiter fits (a tuple to compare), the delimiter, and the header that it gives."""
        sample: list[Line] = []
        with suppress(UsageError):
            sample.extend(islice(self._lines(delimiter, strict=False), _SAMPLE_ROWS))
        if not sample:
            return (), delimiter, Line(0, [])
        if known:
            header = max(sample, key=lambda line: known(_names(line.cells)))
            return (known(_names(header.cells)), -header.number, len(header.cells)), delimiter, header
        header = sample[0] if self._is_placed else _under_title(sample)
        widths = [len(cells) for number, cells in sample if number >= header.number]
        splits_header = widths[0] > 1
        is_even = splits_header and all(width == widths[0] for width in widths)
        splits_most = 2 * sum(width > 1 for width in widths) >= len(widths)
        return (splits_header, is_even, widths[0], splits_most), delimiter, header

    def _lines(self, delimiter: str, *, strict: bool = True) -> Iterator[Line]:
        """The lines that are not empty, as cells."""
        source = islice(lines_of(self._text), self._skipped, None)
        reader, begins = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
        try:
            for cells in reader:
                if any(map(str.strip, cells)):
                    yield Line(begins + self._skipped, cells)
                begins = reader.line_num + 1
        except csv.Error:
            raise UsageError(f"{self.place(begins + self._skipped)}: a quote is out of place or not closed.") from None

    def place(self, line: int) -> str:
        return f"{self._file}, line {line}"

    def body(self) -> Iterator[Line]:
        """The lines under the header, without its repeats, which printed pages and joined files have."""
        header = self.header
        for line in self._lines(self.delimiter):
            repeat = len(header) > 1 and header[0] in line.cells[0] and _names(line.cells) == header
            if line.number > self._header_end and not repeat:
                yield line

    def rows(self, if_title: str, if_total: str | None) -> Iterator[Line]:
        """The body without its total.

        `if_title` is the advice to give where a title may have been taken for the header, and `if_total` where the
        last row only looks like a total. Without `if_total`, a total counts as data.
        """
        width, lone = len(self.header), bool(if_title) and sum(map(bool, self.header)) == 1
        last = None
        for line in self.body():
            if last:
                yield last
            number, cells = last = line
            unnamed = [cell for name, cell in zip(self.header, cells, strict=False) if not name] if lone else []
            if any(map(str.strip, cells[width:] + unnamed)):
                remedy = f"{if_title}Put a text with {self.delimiter!r} in double quotes."
                raise UsageError(f"{self.place(number)} has more cells than there are column names. {remedy}")
        if last and if_total and self._is_total(last, if_total):
            self.total = last
        elif last:
            yield last

    def second_heading(self) -> Line | None:
        """The body's first row, if it has words where the others have numbers: units, or more of the header."""
        rows = list(islice(self.body(), _SAMPLE_ROWS))
        if len(rows) < 3 or (all(self.header) and rows[0].cells[0].strip()):
            return None
        columns = zip(*(_names(cells) for _, cells in rows), strict=False)
        tops = [top for top, *rest in columns if top and all(map(_NUMBER.fullmatch, rest))]
        return rows[0] if tops and not any(map(_NUMBER.fullmatch, tops)) else None

    def _is_total(self, last: Line, remedy: str) -> bool:
        filled = {place: cell.strip() for place, cell in enumerate(last.cells) if cell.strip()}
        label = filled.pop(at := min(filled))
        amounts = {place: cell for place, cell in filled.items() if _NUMBER.fullmatch(cell)}
        if not amounts or not _TOTAL.fullmatch(label):
            return False
        above: dict[int, list[str]] = {place: [] for place in (at, *amounts)}
        for number, cells in self.body():
            for place, cell in enumerate(cells if number < last.number else ()):
                if place in above:
                    above[place].append(cell.strip())
        if not any(above.values()) or label in above[at]:
            return False
        if any(_adds_up(above[place], amount) for place, amount in amounts.items()):
            return True
        cause = f"the last row begins with {brief(label)}, but is not the sum of the others"
        raise UsageError(f"{self.place(last.number)}: {cause}. {remedy}")


def _names(cells: list[str]) -> list[str]:
    return [cell.lstrip("\ufeff").strip() for cell in cells]


def _under_title(sample: list[Line]) -> Line:
    """The first row, unless lone cells stand over a table, set apart by an empty line, their padding or a #."""
    filled = [sum(map(bool, _names(cells))) for _, cells in sample]
    first = next((place for place, count in enumerate(filled) if count > 1), 0)
    if not first or first == len(sample) - 1 or filled[first] < max(filled):
        return sample[0]
    spaced = sample[first].number - sample[0].number > first and min(len(line.cells) for line in sample[first:]) > 1
    remarks = all(cells[0].startswith("#") for _, cells in sample[:first])
    return sample[first] if spaced or remarks or len(sample[0].cells) > 2 else sample[0]


def _adds_up(column: list[str], total: str) -> bool:
    """Whether the cells sum to the total, with either decimal mark, and allowing for each cell's rounding."""
    found = [_NUMBER.fullmatch(cell) for cell in (total, *column)]
    for decimals, thousands in (".,", ",."):
        plain = str.maketrans(decimals, ".", thousands + "' ")
        with suppress(ArithmeticError):
            stated, *terms = [Decimal(number[1].translate(plain)) for number in found if number]
            places = -int(stated.as_tuple().exponent)
            if terms and abs(sum(terms) - stated) <= Decimal(len(terms) * bool(places)).scaleb(-places) / 2:
                return True
    return False
