"""The guard against a model that keeps making the same call."""

import re
from collections.abc import Sequence

from stepwire.errors import Failure
from stepwire.values import Json, brief
from stepwire.values.requests import ToolRequest

REPEATS = 3
SIMILARITY = 0.9
_NUMBER = re.compile(r"\d+")
_WORDS_OF_PROSE = 3
_LONGEST_COMPARED = 20_000  # Similarity takes quadratic time; longer texts must be equal.


def check_repetition(earlier: Sequence[tuple[ToolRequest, Json]], request: ToolRequest, result: Json) -> None:
    """Raise `repeating` at the third near-identical call with one result."""
    count = 1 + sum(
        outcome == result and other["tool"] == request["tool"] and _alike(other["args"], request["args"])
        for other, outcome in earlier
    )
    if count >= REPEATS:
        raise Failure(
            "repeating",
            f"{request['tool']} was called {count} times with nearly the same arguments, {brief(request['args'])}, "
            f"and each time gave {brief(result)}.",
        )


def _alike(one: Json, other: Json) -> bool:
    """Each argument counts alone. Numbers outside prose must be equal: the next page or the next order is new work."""
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_alike(value, other[key]) for key, value in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(_alike, one, other))
    if isinstance(one, str) and isinstance(other, str) and len(one) <= _LONGEST_COMPARED:
        from rapidfuzz.distance import Indel

        similarity = Indel.normalized_similarity(_folded(one), _folded(other), score_cutoff=SIMILARITY - 1e-6)
        is_prose = len(one.split(maxsplit=_WORDS_OF_PROSE)) >= _WORDS_OF_PROSE
        return similarity > 0 and (is_prose or _NUMBER.findall(one) == _NUMBER.findall(other))
    return False


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
