"""Values are JSON. They are never changed once made, so state, events and the journal share them freely."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import MappingView
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json, to_jsonable_python

from stepwire.errors import Failure
from stepwire.values.files import FILE_LIST, is_file

Json: TypeAlias = Any
"""A user's value, of any shape. Whatever has a known shape has a type of its own."""
JsonSchema: TypeAlias = dict[str, Json]

MAX_VALUE_BYTES = 64_000_000
MAX_ITEMS = 5_000_000
"""Items and fields at all depths. Bytes alone do not bound memory: `[],` takes three as JSON and 64 once read."""
MAX_NESTING = 80 if sys.platform == "win32" else 100
"""On Windows, pydantic writes JSON only 99 levels deep, and a record wraps a value in several more."""

_PLAIN_SCALARS = frozenset((float, bool, type(None)))
_PIECE = 1_000_000


class GrowingList(list[Json]):
    """The value of an `append` key. The state alone changes it, and hands out copies."""

    _checked: tuple[int, Json, int, int] = (0, None, 0, 0)
    """How many items were measured, the last of them, and their measures."""

    def check_size(self) -> None:
        """Each item is within the limits, but together they may not be. Only those added since are looked at."""
        count, last, characters, items = self._checked
        if not 0 < count <= len(self) or self[count - 1] is not last:
            count = characters = items = 0
        if count < len(self):
            self._checked = len(self), self[-1], *measured(self[count:], characters, items)


class GrowingDict(dict[str, Json]):
    """The value of an `update` key, on the same terms as a GrowingList."""

    __slots__ = ()

    def check_size(self) -> None:
        measured(self)


_TYPE_NAMES: dict[type, str] = {
    bool: "boolean",
    str: "string",
    int: "integer",
    float: "number",
    list: "array",
    GrowingList: "array",
    dict: "object",
    GrowingDict: "object",
}


def detached(value: Json) -> Json:
    """A state value that later writes cannot change."""
    kind = type(value)
    return list(value) if kind is GrowingList else dict(value) if kind is GrowingDict else value


def type_name(value: Json) -> str:
    return _TYPE_NAMES.get(type(value), "null")


def fits(value: Json, wanted: str | list[str] | None) -> bool:
    """Whether the value is of a JSON Schema type, or of the type `file`."""
    found = _TYPE_NAMES.get(type(value), "null")
    if found == wanted or wanted is None:
        return True
    if isinstance(wanted, list):
        return any(fits(value, one) for one in wanted)
    if wanted == "integer" and found == "number":
        return bool(value.is_integer())
    if wanted == "file":
        return is_file(value)
    if wanted == FILE_LIST:
        return found == "array" and all(map(is_file, value))
    return wanted == "number" and found == "integer"


def same(first: Json, second: Json) -> bool:
    """Equality as JSON sees it: true is not 1."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(same(item, second[key]) for key, item in first.items())
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(same, first, second))
    return bool(first == second) and isinstance(first, bool) == isinstance(second, bool)


def copied(value: Json) -> Json:
    """A deep copy, for code that may change it."""
    return to_jsonable_python(value)


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def brief(value: Json, width: int = 60) -> str:
    """A value as one short line of JSON, for a message."""
    text = json.dumps(value[:width] if isinstance(value, str | list) else value, ensure_ascii=False, default=repr)
    return text if len(text) <= width else text[: width - 1] + "…"


def digest(value: Json) -> str:
    """Names a value by its content. The order of keys counts, as it does in a prompt."""
    return hashlib.sha256(to_json(value)).hexdigest()[:32]


def encoded(value: object) -> bytes:
    """The value as JSON, or a `type` failure if it is not JSON or is past the limits."""
    if type(value) is not str and type(value) is not float:
        measured(value)
    try:
        data = to_json(value, inf_nan_mode="null", fallback=_unwrapped)
    except ValueError as error:
        cause = str(error).removeprefix("Error serializing to JSON: ").removeprefix("ValueError: ")
        raise Failure("type", f"The value cannot be written as JSON: {cause}.") from None
    if len(data) > MAX_VALUE_BYTES:
        raise Failure("type", f"The value takes {len(data):,} bytes; the limit is {MAX_VALUE_BYTES:,}.")
    return data


def to_value(value: object) -> Json:
    """A private JSON copy of a Python object (dataclasses, models, dates and sets included), within the limits."""
    if value is None or type(value) is bool or (type(value) is int and value.bit_length() < 64):
        return value
    if type(value) is str and value.isascii() and len(value) < MAX_VALUE_BYTES:
        return value
    try:
        return from_json(encoded(value))
    except ValueError as error:
        raise Failure("type", f"The value cannot be written as JSON: {error}") from None


def storable(value: Json) -> Json:
    """Like `to_value`, but a list or an object is only checked and not copied, since values are never changed."""
    if not isinstance(value, (list, dict)):
        return to_value(value)
    encoded(value)
    return detached(value)


def _unwrapped(value: Any) -> object:
    """NumPy's numbers and arrays, database rows, and what a dict's `keys`, `values` and `items` give."""
    if isinstance(value, MappingView):
        return [*value]  # type: ignore[misc]
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    raise ValueError(f"a {type(value).__name__} has no JSON form")


def measured(value: object, characters: int = 0, items: int = 0) -> tuple[int, int]:
    """Add a value's characters and items to those given, or raise a `type` failure if they pass a limit.

    For use before it is written out: a list may hold one large value many times over, and so fit in no memory as text.
    """
    level: list[Any] = [value]
    depth = 0
    while level:
        below: list[Any] = []
        for part in level:
            if (kind := type(part)) is str:
                characters += len(part)
            elif kind is int:
                characters += part.bit_length() >> 2
            elif kind not in _PLAIN_SCALARS:
                if kind is dict or (kind is not list and isinstance(part, dict)):
                    below += part.values()
                elif kind is not list and not isinstance(part, (list, tuple, set, frozenset)):
                    characters += len(part) if isinstance(part, (str, bytes)) else 0
                    continue
                if (items := items + len(part)) > MAX_ITEMS:
                    raise too_many_items()
                if depth == MAX_NESTING:
                    raise Failure("type", f"The value is nested more than {MAX_NESTING} levels deep.")
                below += part
        level, depth = below, depth + 1
    if items > MAX_ITEMS:
        raise too_many_items()
    if characters > MAX_VALUE_BYTES:
        raise Failure("type", f"The value takes over {characters:,} bytes; the limit is {MAX_VALUE_BYTES:,}.")
    return characters, items


def check_items(text: str | bytes, most: int = MAX_ITEMS) -> None:
    """Raise a `type` failure if JSON text holds too many items. Counting takes none of the memory that reading does."""
    if len(text) <= most:
        return
    data = text.encode(errors="replace") if isinstance(text, str) else text
    if sum(map(data.count, b",[{")) <= most:
        return
    data = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    items, in_text, last = 0, 0, b""
    for start in range(0, len(data), _PIECE):
        parts = data[start : start + _PIECE].split(b'"')
        marks = b'"'.join(parts[in_text::2]).translate(None, b" \t\r\n")
        in_text = (in_text + len(parts) - 1) % 2
        items += sum(map(marks.count, b",[{")) - sum(map((last + marks).count, (b"[]", b"{}")))
        last = b'"' if in_text else marks[-1:] or last
        if items > most + (last in (b"[", b"{")):
            raise too_many_items(most)


def too_many_items(most: int = MAX_ITEMS) -> Failure:
    return Failure("type", f"The value holds more than the limit of {most:,} items and fields.")
