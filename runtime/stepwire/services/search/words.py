"""The tokeniser: what counts as a word, and which ways of typing one are the same."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
"""Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not mark off the words."""
_MARKS = "".join(
    mark
    for mark in map(chr, chain(range(0x300, 0xE00), range(0xF00, 0x1000), range(0x1800, 0x1E00)))
    if unicodedata.category(mark).startswith("M")
)
"""Accents and vowel signs are parts of a word, though not letters to a regular expression."""
_LETTERS = f"[^\\W_{_UNSPACED}]+"
_WORD = f"{_LETTERS}(?:[{_MARKS}]+(?:{_LETTERS})?)*"
_TOKEN = re.compile(f"([{_UNSPACED}]+)|({_WORD})")
_HYPHENATED = re.compile(r"(?<!\w)(\w{1,12})[-\u2010](?=(\w+))")
_INVISIBLE = re.compile("[\u00ad\u0640\u200c\u200d\u2060]")
"""Soft hyphens, joiners, and the stroke that stretches an Arabic word."""

_VOWEL_MARKS = "".join(mark for mark in _MARKS if "\u0590" <= mark < "\u0900")
"""Of Hebrew, Arabic and their neighbours, where a writer may leave them out."""
_MARKED_LETTER = re.compile(f".([{_VOWEL_MARKS}]*)")
_PLAIN = str.maketrans(
    dict.fromkeys(chain(map(chr, range(0x300, 0x370)), _VOWEL_MARKS), "")
    | {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
    | {"\u06cc": "\u064a", "\u06a9": "\u0643"}  # Persian keyboards have a yeh and a kaf of their own.
)
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rt-z])s$")
_SIGNED_WORD = re.compile(r"\b\w+[+#]+")
"""Such as C++ or A+, which are tokens only by their letters."""


class Token(NamedTuple):
    text: str
    unspaced: bool
    """It is a run of characters in a script without spaces, and may hold many words."""

    def pairs(self) -> list[str]:
        """Each character with its neighbour."""
        return [self.text[start : start + 2] for start in range(len(self.text) - 1)]


def tokens(text: str) -> list[Token]:
    """In order, with their case and accents."""
    return [Token(run or word, bool(run)) for run, word in _TOKEN.findall(_composed(text))]


def closed_up(text: str) -> Iterator[str]:
    """The words that the text has with a hyphen, such as e-mail, without it."""
    return map("".join, _HYPHENATED.findall(_composed(text))) if "-" in text or "\u2010" in text else iter(())


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    """Without case, accents or vowel marks, and with the digits 0 to 9."""
    if word.isascii():
        return word.lower()
    plain = unicodedata.normalize("NFC", unicodedata.normalize("NFKD", word).casefold().translate(_PLAIN))
    return "".join(str(int(sign)) if sign.isdecimal() else sign for sign in plain)


def holds_every_word(text: str, query: str) -> bool:
    """Strict enough to delete by: only case, accents and a plural's s may differ. Shared stems are not enough."""
    held = tokens(text)
    runs = [token.text for token in held if token.unspaced]
    spellings: dict[str, set[str]] = {}
    for token in held:
        spellings.setdefault(_singular(token.text), set()).add(token.text)

    def holds(token: Token) -> bool:
        if token.unspaced:
            return any(token.text in run for run in runs)
        return any(_vowels_agree(token.text, word) for word in spellings.get(_singular(token.text), ()))

    return all(map(holds, tokens(query))) and all(
        word in text.casefold() for word in _SIGNED_WORD.findall(query.casefold())
    )


def _singular(word: str) -> str:
    return _PLURAL.sub("", folded(word))


def _vowels_agree(one: str, other: str) -> bool:
    """Marks may be left out. Where both words have them, they tell names such as Hasan and Husn apart."""
    marks = (map(set, _MARKED_LETTER.findall(word)) for word in (one, other))
    return all(first <= second or second <= first for first, second in zip(*marks, strict=False))
