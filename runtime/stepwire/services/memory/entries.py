"""An entry of long-term memory as it is searched: its text, its terms and its pieces."""

from __future__ import annotations

from stepwire.services.search.passages import pieces
from stepwire.services.search.terms import packed
from stepwire.services.store.memories import Entry
from stepwire.values import Json, as_text, digest
from stepwire.values.files import with_files_replaced

UNNAMED = "#"
"""Begins the key of an entry that was given none. Such a key is not searched."""


def with_terms(key: str | None, value: Json) -> tuple[Entry, bytes]:
    entry = Entry(key or UNNAMED + digest(value), value)
    return entry, packed(text_of(entry))


def text_of(entry: Entry) -> str:
    text = _readable(with_files_replaced(entry.value, lambda file: file["name"]))
    return text if entry.key == UNNAMED + digest(entry.value) else f"{entry.key.replace('_', ' ')}: {text}"


def pieces_of(entry: Entry) -> list[str]:
    """The texts that get a vector each."""
    return pieces(text_of(entry), shortest=120)


def _readable(value: Json) -> str:
    """A value's text without JSON's quotes and escapes."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {_readable(item)}" for name, item in value.items())
    return "\n".join(map(_readable, value)) if isinstance(value, list) else as_text(value)
