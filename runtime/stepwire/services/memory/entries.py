"""An entry of long-term memory as it is searched: its text, and the numbers that are stored for its words."""

from __future__ import annotations

import struct
import zlib

from stepwire.services.search.words import words
from stepwire.services.store.memories import Entry
from stepwire.values import Json, as_text, digest

UNNAMED = "#"
"""Begins the key of an entry that was given none. Such a key is not searched."""


def with_terms(key: str | None, value: Json) -> tuple[Entry, bytes]:
    entry = Entry(key or UNNAMED + digest(value), value)
    return entry, packed(words(text_of(entry)))


def text_of(entry: Entry) -> str:
    text = _readable(entry.value)
    return text if entry.key == UNNAMED + digest(entry.value) else f"{entry.key.replace('_', ' ')}: {text}"


def packed(found: set[str]) -> bytes:
    """The *terms*: a 32-bit hash of each word, sorted. This is a stored format."""
    numbers = sorted({zlib.crc32(word.encode()) for word in found})
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _readable(value: Json) -> str:
    """A value's text without JSON's quotes and escapes."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_readable(item)}" for name, item in value.items())
    return "\n".join(map(_readable, value)) if isinstance(value, list) else as_text(value)
