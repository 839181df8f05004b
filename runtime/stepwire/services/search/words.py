"""The tokeniser: what counts as a word, which spellings are the same, and which words say nothing.

Long-term memory stores the `words` of each entry, so a change in what that function gives is a change of format.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
"""Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not mark off the words."""
_INDIC = "\u0900-\u0963\u0966-\u0dff"
"""Their vowel signs are parts of a word, though not letters to a regular expression."""
LETTER = f"(?:[^\\W_{_UNSPACED}]|[{_INDIC}])"
"""A pattern for one character of a word, in a script that has spaces."""

_TOKEN = re.compile(f"(?P<unspaced>[{_UNSPACED}]+)|{LETTER}+")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rt-z])s$")
_FILLER = re.compile(
    "a|about|an|and|are|as|at|be|by|can|did|do|does|for|from|had|has|have|how|i|if|in|is|it|its|me|my|of|on|or|s|should"
    "|so|that|the|their|there|they|this|to|was|we|were|what|when|where|which|who|why|will|with|you|your"
)


class Token(NamedTuple):
    text: str
    unspaced: bool
    """It is a run of characters in a script without spaces, and may hold many words."""

    def pairs(self) -> list[str]:
        """Each character with its neighbour."""
        return [self.text[start : start + 2] for start in range(len(self.text) - 1)]


def folded(text: str) -> str:
    """Without case, accents or differences of character width."""
    if text.isascii():  # Whole folders pass through here.
        return text.lower()
    return unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))


def tokens(text: str) -> Iterator[Token]:
    """Folded, and in order."""
    return (Token(found[0], bool(found["unspaced"])) for found in _TOKEN.finditer(folded(text)))


def is_filler(word: str) -> bool:
    return bool(_FILLER.fullmatch(word))


def words(text: str) -> set[str]:
    """Folded, and without a plural's s. Unspaced scripts give each character and each pair of neighbours."""
    found: set[str] = set()
    for token in tokens(text):
        if token.unspaced:
            found.update(token.text, token.pairs())
        else:
            found.add(token.text if is_filler(token.text) else _PLURAL.sub("", token.text))
    return found


def telling(query: set[str]) -> set[str]:
    """The words of a query that say what it is about."""
    return {word for word in query if not is_filler(word)} or query


def is_latin(text: str) -> bool:
    """Whether at least three in four of the text's letters are."""
    letters = list(filter(str.isalpha, unicodedata.normalize("NFKD", text)))
    return 4 * sum(letter < "\u0250" for letter in letters) >= 3 * len(letters)
