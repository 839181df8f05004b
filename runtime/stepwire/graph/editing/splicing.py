"""Writing changes into a file that a person formatted, so that the diff shows only those changes.

The *usual form* is what `document_text` writes. The old and new documents are walked together: a value that is the
same keeps its text, and one that is new takes its text from the usual form, indented to its place.
"""

import json
import re
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any, NamedTuple

from stepwire.graph.file import Document, document_text
from stepwire.values import Json
from stepwire.values.updates import same

_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Span(NamedTuple):
    """Where a value stands in a text. In an object, its name stands from `first` to `start`."""

    text: str
    first: int
    start: int
    end: int

    @property
    def name(self) -> str:
        return self.text[self.first : self.start]

    @property
    def value(self) -> str:
        return self.text[self.start : self.end]

    @property
    def indent(self) -> str:
        line = self.text[self.text.rfind("\n", 0, self.first) + 1 : self.first]
        return line.removesuffix(line.lstrip())

    def entries(self) -> list["_Span"]:
        text, found, at = self.text, [], self.start + 1
        while (first := _skip(text, at)) < self.end - 1:
            start = _skip(text, _DECODER.raw_decode(text, first)[1]) if text[self.start] == "{" else first
            found.append(_Span(text, first, start, at := _DECODER.raw_decode(text, start)[1]))
        return found


def file_content(data: Document, read_data: Document, read_content: bytes | None) -> bytes:
    """The file as it was read, with whatever is new or changed written in the usual form."""
    if read_content and data is read_data:
        return read_content
    usual, encoding = document_text(data), json.detect_encoding(read_content or b"")
    text = (read_content or b"").decode(encoding)
    if not text or text == (before := document_text(read_data)):
        return usual.encode()
    whole = _whole(text)
    spliced = _splice(whole, json.loads(before), _whole(usual), json.loads(usual))
    if "\n" in spliced and "\n" not in whole.value:  # A program wrote it on one line, which is no form to keep.
        return usual.encode()
    if "\r\n" in text:
        spliced = re.sub(r"(?<!\r)\n", "\r\n", spliced)
    return (text[: whole.start] + spliced + text[whole.end :]).encode(encoding)


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    assert between
    return between.end()


def _whole(text: str) -> _Span:
    return _Span(text, start := _skip(text, 0), start, len(text.rstrip()))


def _fresh(usual: _Span, place: _Span) -> str:
    value = usual.value
    return value.replace("\n" + usual.indent, "\n" + place.indent) if "\n" in value else value


def _splice(place: _Span, old: Any, usual: _Span, new: Any) -> str:
    """The text for `new` in the place of `old`. `usual` is `new` in the usual form."""
    if same(old, new):
        return place.value
    text, brackets = place.text, place.text[place.start] + usual.text[usual.start]
    if not (old and new and brackets in ("[[", "{{")):
        return _fresh(usual, place)
    (old_names, olds), (new_names, news) = _labelled(old), _labelled(new)
    kept: dict[int, int] = {}
    for _, *spans in SequenceMatcher(None, new_names, old_names).get_opcodes():
        kept.update(zip(range(*spans[:2]), range(*spans[2:]), strict=False))
    entries = place.entries()
    opening = text[place.start + 1 : entries[0].first]
    gaps = [text[one.end : other.first] for one, other in pairwise(entries)]
    plain_gap, pieces = min(gaps, key=len, default="," + (opening or " ")), []
    for number, entry in enumerate(usual.entries()):
        was = kept.get(number)
        pieces.append(opening if number == 0 else gaps[was - 1] if was else plain_gap)
        if was is None:
            pieces += [entry.name, _fresh(entry, entries[-1])]
        else:
            name = entries[was].name if old_names[was] == new_names[number] else entry.name
            pieces += [name, _splice(entries[was], olds[was], entry, news[number])]
    return brackets[0] + "".join(pieces) + text[entries[-1].end : place.end]


def _labelled(value: dict[str, Json] | list[Any]) -> tuple[list[str], list[Any]]:
    """What tells the entries apart, and their values."""
    return (list(value), list(value.values())) if isinstance(value, dict) else (list(map(json.dumps, value)), value)
