"""Reads a stranger's YAML file as plain JSON values.

The values are built from the parser's events, so that every limit is met while reading, and no tag makes an object.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

import yaml

from stepwire.encoding import decoded
from stepwire.errors import UsageError
from stepwire.graph.file import read_bytes
from stepwire.values import Json, as_text

MAX_BYTES = 10_000_000
MAX_VALUES = 300_000
MAX_DEPTH = 40
MAX_TEXT = 250_000

_PLAIN_TAG = re.compile(r"!|tag:yaml\.org,2002:(str|int|float|bool|null|seq|map)")
_WORDS: dict[str, Json] = {
    spelling: value
    for value, words in ((None, "null ~ "), (True, "true yes on"), (False, "false no off"))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,40})")
_FRACTION = re.compile(r"[-+]?([0-9]{1,40}\.[0-9]{0,40}|\.[0-9]{1,40})([eE][-+][0-9]{1,2})?")


def read_yaml(path: Path) -> Json:
    text = decoded(read_bytes(path, MAX_BYTES), str(path))
    try:
        return _Reader(path, yaml.parse(text, yaml.CSafeLoader)).document()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path}{line} is not valid YAML: {error.problem}. Export the flow again.") from None
    except (yaml.YAMLError, UnicodeError):
        raise UsageError(f"{path} holds characters that YAML does not allow. Export the flow again.") from None


class _Reader:
    def __init__(self, path: Path, events: Iterator[yaml.Event]) -> None:
        self._path, self._events = path, events
        self._anchors: dict[str, tuple[Json, int, int, int]] = {}
        """Each one's value, and the values, characters and levels that an alias of it adds."""
        self._values = self._characters = self._deepest = 0

    def document(self) -> Json:
        documents: list[Json] = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if documents:
                    self._refuse(event, "begins a second document. Keep one flow in a file")
                documents.append(value)
        return documents[0] if documents else None

    def _value(self, event: yaml.Event, depth: int) -> Json:
        assert isinstance(event, yaml.NodeEvent)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                self._refuse(event, "has an alias of something that does not stand complete before it")
            value, values, characters, levels = self._anchors[event.anchor or ""]
            self._count(event, values, characters, depth + levels)
            return value
        if (tag := getattr(event, "tag", None)) and not _PLAIN_TAG.fullmatch(tag):
            self._refuse(event, f"has the tag {tag[:60]!r}. A flow holds only plain values")
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = depth
        self._count(event, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, yaml.ScalarEvent):
            if len(event.value) > MAX_TEXT:
                self._refuse(event, f"has a text of more than {MAX_TEXT:,} characters")
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = list(self._items(depth + 1))
        else:
            value = _mapping(list(self._items(depth + 1)))
        if event.anchor:
            added = self._values - values, self._characters - characters, self._deepest - depth
            self._anchors[event.anchor] = (value, *added)
        self._deepest = max(self._deepest, deepest)
        return value

    def _items(self, depth: int) -> Iterator[Json]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._value(event, depth)

    def _count(self, event: yaml.Event, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            self._refuse(event, f"is nested more than {MAX_DEPTH} levels deep, as no flow is")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES:,} characters"
            self._refuse(event, f"passes the limit of {limit}, counting what its aliases repeat")

    def _refuse(self, event: yaml.Event, fault: str) -> NoReturn:
        line = event.start_mark.line + 1 if event.start_mark else 1
        raise UsageError(f"{self._path}, line {line} {fault}.")


def _scalar(event: yaml.ScalarEvent) -> Json:
    """Dates, and numbers in other bases, stay the texts that they are."""
    text = event.value
    if not event.implicit[0] and (event.tag or "str").endswith(("str", "!")):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else _WORDS.get(text, text)


def _mapping(keys_and_values: list[Json]) -> dict[str, Json]:
    found = dict(zip(map(as_text, keys_and_values[::2]), keys_and_values[1::2], strict=True))
    merged = found.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        for key, value in other.items() if isinstance(other, dict) else ():
            found.setdefault(key, value)
    return found
