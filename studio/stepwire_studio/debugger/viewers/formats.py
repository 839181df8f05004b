"""The ways in which a value can be read, besides as plain text."""

import re
from enum import StrEnum
from itertools import islice

from stepwire.values import Json
from stepwire.values.files import is_file

_SAMPLE_ROWS, _SAMPLE_CHARACTERS, _MOST_COLUMNS = 1000, 4000, 200
_MARKDOWN = re.compile(r"^ {0,3}(#{1,6} |[-*+>] |\d{1,9}[.)] |```|\|)|\*\*|`|\]\(|https?://|\|\s?:?-", re.MULTILINE)


class Format(StrEnum):
    TEXT = "Text"
    MARKDOWN = "Markdown"
    TABLE = "Table"


def richer_format(value: Json) -> Format | None:
    """The one that would make a difference, judged by the value's beginning."""
    if isinstance(value, str):
        return Format.MARKDOWN if _MARKDOWN.search(value, 0, _SAMPLE_CHARACTERS) else None
    if not isinstance(value, list):
        return None
    rows = [row for row in value[:20] if row is not None]  # A null stands for an item that failed.
    return Format.TABLE if any(rows) and all(isinstance(row, dict) and not is_file(row) for row in rows) else None


def columns_of(rows: list[Json], sample: int | None = _SAMPLE_ROWS) -> list[str]:
    """The names in the rows, in the order in which they first come."""
    names = dict.fromkeys(name for row in islice(rows, sample) if isinstance(row, dict) for name in row)
    return list(islice(names, _MOST_COLUMNS))
