"""Values are JSON. They are never changed once made, so state, events and the journal share them freely."""

from __future__ import annotations

import hashlib
import json
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json, to_jsonable_python

from stepwire.errors import Failure

Json: TypeAlias = Any

MAX_VALUE_BYTES = 64_000_000
MAX_NESTING = 100


class GrowingList(list[Json]):
    """The value of an `append` key. The state alone changes it, and hands out copies."""

    __slots__ = ()


class GrowingDict(dict[str, Json]):
    """The value of an `update` key, on the same terms as a GrowingList."""

    __slots__ = ()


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
    """Whether the value is of a JSON Schema type."""
    found = _TYPE_NAMES.get(type(value), "null")
    if found == wanted or wanted is None:
        return True
    if isinstance(wanted, list):
        return any(fits(value, one) for one in wanted)
    if wanted == "integer" and found == "number":
        return bool(value.is_integer())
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
    if isinstance(value, (list, dict)):
        _check_shape(value)
    try:
        data = to_json(value, inf_nan_mode="null", fallback=_unwrapped)
    except ValueError as error:
        raise Failure("type", f"The value cannot be written as JSON: {error}") from None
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


def _unwrapped(value: Any) -> object:
    """NumPy's numbers and arrays, and database rows."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "keys"):
        return dict(value)
    raise ValueError(f"a {type(value).__name__} has no JSON form")


def _check_shape(value: object) -> None:
    """Before it is written out: a list may hold one large value many times over, and so fit in no memory as text."""
    level: list[Any] = [value]
    size = 0
    for _ in range(MAX_NESTING + 1):
        if (size := size + sum(map(len, level))) > MAX_VALUE_BYTES:
            raise Failure("type", f"The value takes over {size:,} bytes; the limit is {MAX_VALUE_BYTES:,}.")
        if not (parents := [part for part in level if not isinstance(part, str)]):
            return
        level = [
            child
            for parent in parents
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (list, dict, str))
        ]
    raise Failure("type", f"The value is nested more than {MAX_NESTING} levels deep.")
