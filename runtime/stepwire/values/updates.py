"""Changing JSON without mutating it, for editors. A change gives a copy that shares every part it left alone.

A change that changes nothing gives back the same object, so `is` tells whether a part was touched. The readers here
take a value of any shape, since what a person is editing may be half finished.
"""

from collections.abc import Container, Sequence
from itertools import count
from typing import Final, TypeAlias

from stepwire.errors import StepwireError
from stepwire.values import Json

JsonPath: TypeAlias = str | Sequence[str | int]
"""One key, or the keys and list positions that lead to a nested value."""

REMOVE: Final = object()
"""Stands for a value that is not there. Setting it takes the entry out."""


class EditError(StepwireError):
    """An edit that cannot be made. The message says why, and nothing has changed."""


def as_dict(value: object) -> dict[str, Json]:
    return value if isinstance(value, dict) else {}


def as_list(value: object) -> list[Json]:
    return value if isinstance(value, list) else []


def joined_lines(value: object) -> str:
    """The text of a setting, which a file may hold as a list of lines."""
    if isinstance(value, list):
        return "\n".join(map(str, value))
    return "" if value is None else str(value)


def same(one: Json, other: Json) -> bool:
    """Whether two values would be written as the same JSON: 1 is not true, and the order of keys counts."""
    if one is other:
        return True
    if type(one) is not type(other) or one != other:
        return False
    if isinstance(one, dict):
        return list(one) == list(other) and all(map(same, one.values(), other.values()))
    return not isinstance(one, list) or all(map(same, one, other))


def with_value(data: Json, path: JsonPath, value: Json) -> Json:
    """`data` with the value at the path. Objects that are missing on the way are made."""
    key, *rest = (path,) if isinstance(path, str) else path
    if isinstance(key, int):
        items = as_list(data)
        old = items[key] if key < len(items) else REMOVE
    else:
        fields = as_dict(data)
        old = fields.get(key, REMOVE)
    new = with_value(old, rest, value) if rest else value
    if new is old or (not rest and same(new, old)):
        return data
    if isinstance(key, int):
        return [*items[:key], *([] if new is REMOVE else [new]), *items[key + 1 :]]
    return {name: item for name, item in fields.items() if name != key} if new is REMOVE else fields | {key: new}


def numbered_name(wanted: str, taken: Container[str]) -> str:
    """`fetch` if that is free, else `fetch_2`, `fetch_3` and so on."""
    if wanted not in taken:
        return wanted
    stem, _, number = wanted.rpartition("_")
    stem, first = (stem, int(number) + 1) if stem and number.isdecimal() else (wanted, 2)
    return next(name for number in count(first) if (name := f"{stem}_{number}") not in taken)
