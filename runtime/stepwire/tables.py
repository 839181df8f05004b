"""Tables as people and spreadsheets save them, for `read_csv` and for batches. What is in doubt is a UsageError.

A table may have a title above its *header*, the row of column names. Below that is the *body*, in which the header may
come again, and whose last row may be a *total*. A table that was pasted from a chat or a terminal may stand in a
Markdown fence, and have ruled lines. Unless the delimiter is given, each usual one is tried on a sample of lines, and
the one that fits best is taken.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from stepwire.errors import UsageError
from stepwire.values import MAX_VALUE_BYTES, Json, as_text, brief

_DELIMITERS = ",;\t|│"
_SAMPLE_ROWS = 30
"""Enough for a title and notes above the header."""
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_NAMED_BY_EXCEL = re.compile(r'"?sep=([^\r\n"])"?[\r\n]')
_TOTAL = re.compile(r"((grand )?(total|sum)s?|summe|gesamt|totale|totaal|合计|总计|合計)[:：]?", re.IGNORECASE)
_NUMBER = re.compile(r"[$€£¥]? ?(-?\d[\d.,' ]{0,30}?) ?[$€£¥%]?")
_FENCE = re.compile(r"\s*(```+|~~~+) *\w*\s*")
_MOST_LINES_AROUND_A_FENCE = 5
_RULE = re.compile(r"(?=.*[-=─═]{3})[-=:+|─-╿ ]+")
_MARKDOWN_RULE = re.compile(r"^ *+(?=\||:|-[-:])\|?(?: *+:?-++:? *+\|)++(?: *+:?-++:?)? *+\r?$", re.MULTILINE)
_SAMPLE_CHARACTERS = 10_000
_BAR = re.compile(r"(?<!\\)\|")
_REMARK = re.compile(
    r"(#|//) .*|\(\d+ rows?( affected)?\)|\d+ rows? in set.*|page \d+( ?(of|/) ?\d+)?|\.\.\.|…", re.IGNORECASE
)
_FORMULA = re.compile(r"'*[ \n]*[=+\-@\t\r]")
_SIGNED_NUMBER = re.compile(r" *-[\d.,]+ *")


class Line(NamedTuple):
    number: int
    cells: list[str]


def lines_of(text: str) -> Iterator[str]:
    """StringIO would hold a copy at four bytes a character."""
    return map(itemgetter(0), _LINE.finditer(text))


def as_csv(rows: Iterable[Sequence[Json]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(csv_cell, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def csv_cell(cell: Json) -> str:
    """For a spreadsheet, which would run a text that begins like a formula. So such a text gets a ' in front."""
    if isinstance(cell, str):
        return f"'{cell}" if _is_formula(cell) else cell
    return "" if cell is None else as_text(cell)


def plain_name(name: str) -> str:
    """Is the same for two spellings of a column's name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _SIGNED_NUMBER.fullmatch(text)


class Table:
    delimiter = ","
    total: Line | None = None
    """A last row that sums the others, once `rows` has left it out."""
    _counts_line_breaks = True
    other_sheets: Sequence[str] = ()
    """In a workbook, those that have cells too."""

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
        self._end: int | None = None
        if "```" in text or "~~~" in text:
            self._keep_inside_fence(delimiter or ",")
        found = [self._header_by(one, known) for one in delimiter or _DELIMITERS]
        _, self.delimiter, (self.header_line, cells) = max(found, key=itemgetter(0))
        self.header = _names(cells)

    def _keep_inside_fence(self, delimiter: str) -> None:
        """A fence inside a quoted cell is that cell's text."""
        lines = list(self._lines(delimiter, strict=False))
        fences = [at for at, line in enumerate(lines) if len(line.cells) == 1 and _FENCE.fullmatch(line.cells[0])]
        if fences == [len(lines) - 1]:
            self._end = lines[-1].number - 1
        elif fences:
            first, last = fences[0], fences[1] if fences[1:] else len(lines)
            inside, outside = last - first - 1, max(first, len(lines) - last - 1)
            if fences[2:] or (first and not fences[1:]) or outside > min(_MOST_LINES_AROUND_A_FENCE, inside):
                remedy = "Keep only the table, and put a text with several lines in double quotes."
                raise UsageError(f"{self.place(lines[first].number)} is a Markdown fence, not a row. {remedy}")
            self._skipped = max(self._skipped, lines[first].number)
            self._end = lines[last].number - 1 if fences[1:] else None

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
        source: Iterator[str] = islice(lines_of(self._text), self._skipped, self._end)
        if rule := delimiter == "|" and _MARKDOWN_RULE.search(self._text, 0, _SAMPLE_CHARACTERS):
            source = ("" if line.strip() == rule[0].strip() else _markdown_as_csv(line) for line in source)
        lone_dashes_rule = delimiter == "|" and not rule  # As in the shortest Markdown, -|-|-
        reader, begins = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict), 1
        try:
            for cells in reader:
                joined = "".join(cells)
                if joined.strip() and not (_RULE.fullmatch(joined) and (lone_dashes_rule or not _are_missing(cells))):
                    yield Line(begins + self._skipped, [unescaped(cell) for cell in cells] if "'" in joined else cells)
                begins = reader.line_num + 1
        except csv.Error:
            raise UsageError(f"{self.place(begins + self._skipped)}: a quote is out of place or not closed.") from None

    def place(self, line: int) -> str:
        return f"{self._file}, line {line}"

    def row_count(self, limit: int) -> int:
        """The count if it passes the limit, and otherwise any number up to that. This is quick for a short table."""
        if self._text.count("\n") + self._text.count("\r") <= limit:
            return 0
        return sum(1 for _ in islice(self.body(), limit + 1))

    def cell_count(self, limit: int) -> int:
        """Like `row_count`."""
        return sum(len(cells) for _, cells in self.body()) if self._text.count(self.delimiter) > limit else 0

    def body(self) -> Iterator[Line]:
        """The lines under the header, without its repeats, which printed pages and joined files have."""
        header = self.header
        for line in self._lines(self.delimiter):
            repeat = len(header) > 1 and header[0] in line.cells[0] and _names(line.cells) == header
            if line.number > self.header_line and not repeat:
                yield line

    def rows(self, if_title: str, if_total: str | None) -> Iterator[Line]:
        """The body without its total.

        `if_title` is the advice to give where a title may have been taken for the header, and `if_total` where the
        last row only looks like a total. Without `if_total`, a total counts as data.
        """
        width, lone = len(self.header), bool(if_title) and sum(map(bool, self.header)) == 1
        last = None
        for line in self.body():
            self._refuse_remark(line, last)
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

    def _refuse_remark(self, line: Line, previous: Line | None) -> None:
        """A lone cell in a wider table may be a footnote, or a row whose other cells are empty."""
        if any(map(str.strip, line.cells[1:])) or not previous or sum(map(bool, self.header)) < 2:
            return
        lines_above = 1 + sum(cell.count("\n") for cell in previous.cells) * self._counts_line_breaks
        set_apart = line.number - previous.number > lines_above and all(map(str.strip, previous.cells[:2]))
        if (set_apart and " " in line.cells[0].strip() and previous.cells[1:]) or _REMARK.fullmatch(
            line.cells[0].strip()
        ):
            remedy = "Remove it or, if it is a row, give it a second cell."
            raise UsageError(
                f"{self.place(line.number)} looks like a note, not a row: {brief(line.cells[0])}. {remedy}"
            )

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


class Sheet(Table):
    """A workbook's sheet, whose cells are already apart."""

    _counts_line_breaks = False

    def __init__(
        self,
        rows: list[list[str]],
        file: str,
        other_sheets: Sequence[str] = (),
        header_line: int | None = None,
        known: Callable[[list[str]], int] | None = None,
    ) -> None:
        self._rows, self._file, self.other_sheets = rows, file, other_sheets
        self._skipped, self._is_placed = (header_line or 1) - 1, header_line is not None
        self.header_line, cells = self._header_by(self.delimiter, known)[2]
        self.header = _names(cells)

    def _lines(self, delimiter: str, *, strict: bool = True) -> Iterator[Line]:
        numbered = islice(enumerate(self._rows, 1), self._skipped, None)
        return (Line(number, cells) for number, cells in numbered if any(map(str.strip, cells)))

    def place(self, line: int) -> str:
        return f"{self._file}, row {line}"

    def row_count(self, limit: int) -> int:
        return len(self._rows) - self.header_line

    def cell_count(self, limit: int) -> int:
        return self.row_count(limit) * len(self.header)


def _are_missing(cells: list[str]) -> bool:
    return all(cell.strip() in ("", "-") for cell in cells)


def _markdown_as_csv(line: str) -> str:
    r"""In Markdown a quote is only text, and a bar in a cell is written `\|`."""
    cells = (cell.strip().replace("\\|", "|").replace('"', '""') for cell in _BAR.split(line))
    return "|".join(f'"{cell}"' for cell in cells)


def unescaped(cell: str) -> str:
    """Takes away the ' that `as_csv` and other programs put before a text that begins like a formula."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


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
