"""An object of the Dify file, which remembers what was read of it, so that the rest can be reported."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import TypeAlias

from stepwire.values import Json, as_text, type_name

Selector: TypeAlias = tuple[str, ...]
_MOST_LISTED = 30


class Unsupported(Exception):
    """A block cannot be carried over. The message says why, and what to do."""


class Fields:
    def __init__(self, raw: Json, path: str = "") -> None:
        if raw and not isinstance(raw, dict):
            raise Unsupported(f"Its setting {path.rstrip('.')} should be an object, not {type_name(raw)}.")
        self.raw: dict[str, Json] = raw or {}
        self._path = path
        self._read: set[str] = set()
        self._parts: dict[str, list[Fields]] = {}

    def get(self, key: str) -> Json:
        self._read.add(key)
        return self.raw.get(key)

    def ignore(self, *keys: str) -> None:
        """For what has no effect on a run, or is covered by a finding of its own. Without keys, everything."""
        self._read.update(keys or self.raw)

    def text(self, key: str, default: str = "") -> str:
        if isinstance(value := self.get(key), dict | list) and value:
            raise self._misfit(key, "a text")
        return default if value in (None, "", [], {}) else as_text(value)

    def number(self, key: str, default: int = 0) -> int:
        try:
            return int(float(self.text(key) or default))
        except (ValueError, OverflowError):
            raise self._misfit(key, "a number") from None

    def items(self, key: str) -> list[Json]:
        if not isinstance(value := self.get(key) or [], list):
            raise self._misfit(key, "a list")
        return value

    def selector(self, key: str) -> Selector:
        return selector_of(self.items(key))

    def part(self, key: str) -> Fields:
        if key not in self._parts:
            self._parts[key] = [Fields(self.get(key), f"{self._path}{key}.")]
        return self._parts[key][0]

    def parts(self, key: str, most: int = 300) -> list[Fields]:
        if len(self.items(key)) > most:
            raise Unsupported(f"It has more than {most:,} {key}.")
        if key not in self._parts:
            self._parts[key] = [Fields(item, f"{self._path}{key}.") for item in self.items(key)]
        return self._parts[key]

    def switched_on(self, key: str) -> Fields | None:
        """A part that has the switch `enabled`."""
        return part if (part := self.part(key)).get("enabled") else None

    def unread_text(self) -> str:
        """A sentence about the settings that nothing has read, if there are any."""
        paths = list(dict.fromkeys(self._unread()))
        more = ", …" if paths[_MOST_LISTED:] else "."
        return f"These settings were not carried over: {', '.join(paths[:_MOST_LISTED])}{more}" if paths else ""

    def _unread(self) -> Iterator[str]:
        """The paths of the settings that hold something, and that nothing has read."""
        if self.raw.get("enabled") is False:
            return
        for key, value in self.raw.items():
            if key not in self._read and key != "id" and _holds_something(value):
                yield self._path + key
        for parts in self._parts.values():
            for part in parts:
                yield from part._unread()

    def _misfit(self, key: str, wanted: str) -> Unsupported:
        return Unsupported(f"Its setting {self._path}{key} should be {wanted}, not {type_name(self.raw[key])}.")


def selector_of(value: Json) -> Selector:
    if not isinstance(value, list):
        raise Unsupported(f"A variable should be named by a list, not by {type_name(value)}.")
    return tuple(map(as_text, value))


def typed(value: Json, kind: str) -> Json:
    """Dify's editor saves numbers, lists and objects as the text that was typed."""
    if not isinstance(value, str) or kind in ("string", "secret", "any"):
        return value
    try:
        parsed = json.loads(value.lower() if kind == "boolean" else value) if value.strip() else empty_of(kind)
        json.dumps(parsed, allow_nan=False)
    except (ValueError, RecursionError):
        raise Unsupported(f"One of its values is not of the type {kind}.") from None
    return parsed


def empty_of(kind: str) -> Json:
    empty: dict[str, Json] = {"string": "", "number": 0, "integer": 0, "float": 0, "boolean": False, "object": {}}
    return [] if kind.startswith("array") else empty.get(kind)


def _holds_something(value: Json) -> bool:
    if isinstance(value, dict):
        return value.get("enabled") is not False and any(map(_holds_something, value.values()))
    return bool(value)
