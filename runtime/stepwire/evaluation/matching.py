"""Whether an output is what a column expects, as a person who read both would say."""

from __future__ import annotations

import re
import unicodedata
from contextlib import suppress

from stepwire.errors import UsageError
from stepwire.graph.file import parse_json
from stepwire.graph.templates.comparing import equal
from stepwire.values import Json, as_text

_NUMBER = r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d+)(?:\.\d+)?(?!\d)"
_DECIMAL_COMMA = re.compile(r"-?\d+,(\d{1,2}|\d{4,})")
"""With three digits after it, a comma stands between thousands."""
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
"""Thai, Lao, Japanese and Chinese put no spaces between words, so each character counts as one."""
_WORD = re.compile(rf"(?:(?<!\w)-)?{_NUMBER}|[{_UNSPACED}]|[^\W_{_UNSPACED}]+|[^\w\s*`]")
_SAME_SIGNS = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-")


def matches(got: Json, expected: Json) -> bool:
    """Case, spacing and a closing full stop do not count, nor how a number is written."""
    if isinstance(got, str) and isinstance(expected, list | dict):
        with suppress(UsageError):
            got = parse_json(got, "The output")
    if isinstance(got, float | int) and isinstance(expected, str) and _DECIMAL_COMMA.fullmatch(expected):
        expected = expected.replace(",", ".")
    with suppress(ValueError):  # Such as 5% against 5, which may or may not be the same.
        return equal(got, expected) or equal(_plain(got), _plain(expected))
    return False


def contains(got: Json, expected: Json) -> bool:
    """As whole words, so 7 is not in 76. Of a list, every item must be there."""
    if isinstance(expected, list):
        return all(contains(got, item) for item in expected)
    if isinstance(got, list | dict):
        return any(contains(part, expected) for part in (got.values() if isinstance(got, dict) else got))
    return _words(as_text(expected)) in _words(as_text(got))


def _plain(value: Json) -> Json:
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return _plain_number(_plain_text(value)) if isinstance(value, str) else value


def _plain_text(text: str) -> str:
    plain = " ".join(unicodedata.normalize("NFC", text).translate(_SAME_SIGNS).casefold().split())
    return plain.removesuffix(".") or plain


def _plain_number(text: str) -> str:
    """`1,200.50` is `1200.5`. A code such as 007 keeps its zeros."""
    if not re.fullmatch(f"-?{_NUMBER}", text):
        return text
    text = text.replace(",", "")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _words(text: str) -> str:
    return f" {' '.join(map(_plain_number, _WORD.findall(_plain_text(text))))} "
