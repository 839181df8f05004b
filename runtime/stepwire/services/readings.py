"""Finding the JSON in what a model wrote."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic_core import from_json

from stepwire.errors import Failure
from stepwire.values import Json, as_text, to_value

_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
_OPENING = re.compile(r"[{\[]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_DIGITS = re.compile(r"\d+")
_ASIDE = re.compile(r"\\u[0-9a-fA-F]{4}|\s(//|#).*|/\*.*?\*/")
_LONGEST_REPAIRED = 100_000  # Repair can take quadratic time.
_MOST_READINGS = 50


def readings(text: str) -> list[Json]:
    """The JSON values in a reply: the whole of it, or else what stands in brackets among its prose, repaired."""
    with suppress(ValueError):
        return [from_json(_FENCE.sub("", text), allow_inf_nan=False)]
    import json_repair

    values = []
    for part in islice(_bracketed(text), _MOST_READINGS):
        try:
            values.append(from_json(part, allow_inf_nan=False))
        except ValueError:
            # Repair would make a value out of any [remark].
            if len(text) <= _LONGEST_REPAIRED and re.search(r"[\"':,]", part):
                with suppress(ValueError, RecursionError, Failure):
                    value = to_value(json_repair.loads(part))
                    # Repair drops what it cannot read, and so would make 12 of `12 * 3`.
                    if value and len(_DIGITS.findall(as_text(value))) >= len(_DIGITS.findall(_ASIDE.sub("", part))):
                        values.append(value)
    return values


def _bracketed(text: str) -> Iterator[str]:
    end = 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if not depth:
                end = token.end()
                break
        yield text[opening.start() : end]
