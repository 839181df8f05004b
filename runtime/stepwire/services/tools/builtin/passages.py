"""Finds the passages that best fit a query, by BM25. There is no index, so nothing is ever out of date."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from stepwire.values import Json

PASSAGE_LENGTH = 1200
MAX_TERMS = 64

_QUERY_LENGTH = 20_000
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"([{_UNSPACED}]+)|[^\W{_UNSPACED}]+")
_LETTER = rf"[^\W_{_UNSPACED}]"
_ENDING = re.compile(r"(?<=\w{3})((?<=([bdgmnprt]))\2(?:ing|ed)|ies|ing|ed|es|(?<!s)s|e|y)$")
_ACCENT = re.compile("[\u0300-\u036f]")
_PASSAGE = re.compile(r"(?:^#.*\n\s*)*\S.*(?:\n[ \t]*\S.*)*", re.MULTILINE)
"""A paragraph, with any headings before it."""
_FILLERS = re.compile(
    "a|about|an|and|are|as|at|be|by|can|did|do|does|for|from|has|have|how|i|if|in|is|it|its|me|my|of|on|or|s|should"
    "|so|that|the|their|there|they|this|to|was|we|were|what|when|where|which|who|why|will|with|you|your"
)


class Term(NamedTuple):
    needle: str
    """Rules most texts out far more quickly than the pattern can."""
    pattern: re.Pattern[str]


def best_passages(query: str, texts: Iterable[tuple[str, str]], limit: int) -> list[dict[str, Json]]:
    """`texts` are paths and their contents."""
    terms = _terms(query)
    needles = {term.needle for term in terms}
    found: list[tuple[str, int, str, dict[Term, int]]] = []
    total = 0
    for path, text in texts:
        total += text.count("\n\n") + 1
        whole = _folded(text)
        if held := [needle for needle in needles if needle in whole]:
            present = [term for term in terms if term.needle in held]
            for line, passage in _passages(text):
                folded = _folded(passage)
                likely = (term for term in present if term.needle in folded)
                if counts := {term: count for term in likely if (count := len(term.pattern.findall(folded)))}:
                    found.append((path, line, passage, counts))
    holding = Counter(term for *_, counts in found for term in counts)
    rarity = {term: math.log(1 + max(total, len(found)) / count) for term, count in holding.items()}
    usual = sum(len(passage) for _, _, passage, _ in found) / len(found) if found else 0

    def score(entry: tuple[str, int, str, dict[Term, int]]) -> float:
        damping = 1.2 * (0.25 + 0.75 * len(entry[2]) / usual)
        return sum(rarity[term] * count / (count + damping) for term, count in entry[3].items())

    return [{"path": path, "line": line, "text": text} for path, line, text, _ in heapq.nlargest(limit, found, score)]


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))


def _terms(query: str) -> list[Term]:
    """Words match by their stem, and count again where they stand together. Unspaced scripts match by pairs."""
    words = list(_WORD.finditer(_folded(query[:_QUERY_LENGTH])))
    terms: list[Term] = []
    before = ""
    for word in ([word for word in words if not _FILLERS.fullmatch(word[0])] or words)[:MAX_TERMS]:
        if word[1]:
            pairs = [word[1][start : start + 2] for start in range(max(1, len(word[1]) - 1))]
            terms += [Term(pair, re.compile(pair)) for pair in pairs[:MAX_TERMS]]
            continue
        stem = _ENDING.sub("", word[0])
        endings = f"e|e?s|ed|ing|{word[0].removeprefix(stem)}" if len(stem) > 2 and stem.isalpha() else ""
        ending = r"\w*" if endings and len(stem) > 3 else f"(?:{endings})?(?!{_LETTER})"
        # A pattern that begins with plain letters is found many times more quickly than one that first looks behind.
        pattern = f"{stem}(?<!{_LETTER}{stem}){ending}"
        terms.append(Term(stem, re.compile(pattern)))
        if before:
            terms.append(Term(stem, re.compile(rf"{before}\W+{stem}{ending}")))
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
