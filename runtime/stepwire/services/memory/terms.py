"""The words of a value, as numbers. They are stored with each entry, so a change here is a change of format."""

from __future__ import annotations

import re
import struct
import unicodedata
import zlib

from stepwire.values import Json, as_text

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
"""Thai, Lao, Burmese, Khmer, kana, Han and Hangul, where spaces do not mark off the words."""
_INDIC = "\u0900-\u0963\u0966-\u0dff"
"""Their vowel signs are parts of a word, though not letters to a regular expression."""
_WORD = re.compile(f"([{_UNSPACED}]+)|((?:[^\\W_{_UNSPACED}]|[{_INDIC}])+)")
_ACCENT = re.compile("[\u0300-\u036f]")
_PLURAL = re.compile(r"(?<=[a-z]{2}[a-rt-z])s$")
_FILLER = re.compile(
    r"a|about|an|and|are|as|at|be|by|did|do|does|for|from|ha[sd]|have|how|i|in|is|it|me|my|of|on|or|s|that|the|this|to"
    r"|was|were|what|when|where|which|who|why|with|you|your"
)


def readable(value: Json) -> str:
    """A value's text without JSON's quotes and escapes."""
    if isinstance(value, dict):
        return "\n".join(f"{name}: {readable(item)}" for name, item in value.items())
    return "\n".join(map(readable, value)) if isinstance(value, list) else as_text(value)


def words(text: str) -> set[str]:
    """Without case, accents or a plural's s. Unspaced scripts give each character and each pair of neighbours."""
    plain = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()))
    found: set[str] = set()
    for unspaced, word in _WORD.findall(plain):
        if word:
            found.add(_PLURAL.sub("", word) if not _FILLER.fullmatch(word) else word)
        else:
            found.update(unspaced, map(str.__add__, unspaced, unspaced[1:]))
    return found


def telling(query: set[str]) -> set[str]:
    """The words of a query that say what it is about."""
    return {word for word in query if not _FILLER.fullmatch(word)} or query


def is_latin(text: str) -> bool:
    """Whether at least three in four of the text's letters are."""
    letters = list(filter(str.isalpha, unicodedata.normalize("NFKD", text)))
    return 4 * sum(letter < "\u0250" for letter in letters) >= 3 * len(letters)


def packed(found: set[str]) -> bytes:
    numbers = sorted({zlib.crc32(word.encode()) for word in found})
    return struct.pack(f"<{len(numbers)}I", *numbers)
