"""Cutting a text: into passages that a search gives back, and into pieces small enough for one vector each."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

PASSAGE_LENGTH = 1200
"""In characters, as are the lengths below."""
_SHORT_TEXT = 500
_MOST_PIECES = 256
_HEADING_LENGTH = 200

_PARAGRAPH = re.compile(r"(?=\S)(?:^#.*\s*)*+(?:\S.*(?:\n[ \t]*+\S.*)*+)?", re.MULTILINE)
"""With any headings before it."""
_HEADING = re.compile(r"^#{1,6} +(.+)", re.MULTILINE)
_SENTENCE_END = re.compile(r"[.!?؟।][\"'”’)\]]?\s|[。！？]|\n\n")
_BREAKS = (_SENTENCE_END, re.compile(r"\n"), re.compile(r"\s|[，、；]"))
"""Where to cut, the best first."""


class Passage(NamedTuple):
    line: int
    text: str
    heading: str
    """The last one above it, if the text does not begin with its own."""

    def searched(self) -> str:
        return f"{self.heading}\n{self.text}" if self.heading else self.text


def passages(text: str) -> Iterator[Passage]:
    """Paragraphs. A long one is cut into parts of like length."""
    line, counted, heading = 1, 0, ""
    for paragraph in _PARAGRAPH.finditer(text):
        for start, end in _spans(text, *paragraph.span()):
            line, counted = line + text.count("\n", counted, start), start
            if part := text[start:end].strip():
                yield Passage(line, part, "" if _HEADING.match(part) else heading)
                heading = [heading, *_HEADING.findall(part)][-1][:_HEADING_LENGTH]


def _spans(text: str, start: int, stop: int) -> Iterator[tuple[int, int]]:
    while (left := stop - start) > PASSAGE_LENGTH:
        even = start + left // math.ceil(left / PASSAGE_LENGTH)
        earliest, latest = (start + even) // 2, start + PASSAGE_LENGTH
        choices = ([found.end() for found in pattern.finditer(text, earliest, latest)] for pattern in _BREAKS)
        end = min((abs(place - even), place) for place in next(filter(None, choices), [even]))[1]
        yield start, end
        start = end
    yield start, stop


def pieces(text: str, shortest: int = 40) -> list[str]:
    """A short text whole. Of a long one, its opening and then its sentences, since one vector would blur them.

    Sentences are joined until they are `shortest` long, or longer if there would be too many.
    """
    if len(text) <= _SHORT_TEXT:
        return [text]
    shortest = max(shortest, len(text) // _MOST_PIECES)
    found, start = [text[:PASSAGE_LENGTH]], 0
    while start < len(text):
        earliest, latest = start + shortest, start + shortest + _SHORT_TEXT // 2
        breaks = (pattern.search(text, earliest, latest) for pattern in _BREAKS)
        end = next((place.end() for place in breaks if place), latest) if earliest < len(text) else earliest
        if latest >= len(text) and not _SENTENCE_END.search(text, earliest):
            end = len(text)
        found.append(text[start:end].strip())
        start = end
    return list(dict.fromkeys(filter(None, found))) or [text[:_SHORT_TEXT]]
