"""Finds the passages that best fit a query, by BM25. There is no index, so nothing is ever out of date."""

from __future__ import annotations

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from typing_extensions import TypedDict

from stepwire.services.search.words import LETTER, folded, is_filler, tokens

PASSAGE_LENGTH = 1200
MAX_TERMS = 64

_QUERY_LENGTH = 20_000
_ENDING = re.compile(r"(?<=\w{3})((?<=([bdgmnprt]))\2(?:ing|ed)|ies|ing|ed|es|(?<!s)s|e|y)$")
_PASSAGE = re.compile(r"(?:^#.*\n\s*)*\S.*(?:\n[ \t]*\S.*)*", re.MULTILINE)
"""A paragraph, with any headings before it."""


class Term(NamedTuple):
    needle: str
    """Rules most texts out far more quickly than the pattern can."""
    pattern: re.Pattern[str]


class Passage(TypedDict):
    path: str
    line: int
    text: str


def best_passages(query: str, texts: Iterable[tuple[str, str]], limit: int) -> list[Passage]:
    """`texts` are paths and their contents."""
    terms = _terms(query)
    needles = {term.needle for term in terms}
    found: list[tuple[Passage, dict[Term, int]]] = []
    paragraphs = 0
    for path, text in texts:
        paragraphs += text.count("\n\n") + 1
        whole = folded(text)
        held = {needle for needle in needles if needle in whole}
        present = [term for term in terms if term.needle in held]
        for line, passage in _passages(text) if present else ():
            if counts := _counts(present, folded(passage)):
                found.append(({"path": path, "line": line, "text": passage}, counts))
    holding = Counter(term for _, counts in found for term in counts)
    rarity = {term: math.log(1 + max(paragraphs, len(found)) / count) for term, count in holding.items()}
    usual_length = sum(len(passage["text"]) for passage, _ in found) / len(found) if found else 0

    def score(entry: tuple[Passage, dict[Term, int]]) -> float:
        passage, counts = entry
        damping = 1.2 * (0.25 + 0.75 * len(passage["text"]) / usual_length)  # BM25's usual k1 and b.
        return sum(rarity[term] * count / (count + damping) for term, count in counts.items())

    return [passage for passage, _ in heapq.nlargest(limit, found, score)]


def _counts(terms: list[Term], text: str) -> dict[Term, int]:
    return {term: count for term in terms if term.needle in text and (count := len(term.pattern.findall(text)))}


def _terms(query: str) -> list[Term]:
    """Words match by their stem, and count again where they stand together. Unspaced scripts match by pairs."""
    words = list(tokens(query[:_QUERY_LENGTH]))
    terms: list[Term] = []
    before = ""
    for word in ([word for word in words if not is_filler(word.text)] or words)[:MAX_TERMS]:
        if word.unspaced:
            terms += [Term(pair, re.compile(pair)) for pair in (word.pairs() or [word.text])[:MAX_TERMS]]
            continue
        stem = _ENDING.sub("", word.text)
        endings = f"e|e?s|ed|ing|{word.text.removeprefix(stem)}" if len(stem) > 2 and stem.isalpha() else ""
        ending = f"{LETTER}*" if endings and len(stem) > 3 else f"(?:{endings})?(?!{LETTER})"
        # A pattern that begins with plain letters is found many times more quickly than one that first looks behind.
        pattern = f"{stem}(?<!{LETTER}{stem}){ending}"
        terms.append(Term(stem, re.compile(pattern)))
        if before:
            terms.append(Term(stem, re.compile(rf"{before}[\W_]+{stem}{ending}")))
        before = pattern
    return list(dict.fromkeys(terms))


def _passages(text: str) -> Iterator[tuple[int, str]]:
    line, counted = 1, 0
    for paragraph in _PASSAGE.finditer(text):
        start, stop = paragraph.span()
        while start < stop:
            end = start + PASSAGE_LENGTH
            if end < stop:
                breaks = (text.rfind(gap, start + PASSAGE_LENGTH // 2, end) for gap in "\n ")
                end = next((place + 1 for place in breaks if place >= 0), end)
            line, counted = line + text.count("\n", counted, start), start
            yield line, text[start : min(end, stop)].strip()
            start = end
