"""Counts, dollars, ages and sizes as the values of options."""

from __future__ import annotations

import math
import re
from argparse import ArgumentTypeError
from contextlib import suppress

_SECONDS = {"s": 1, "min": 60, "h": 3_600, "d": 86_400, "w": 604_800}
"""No `m`: whoever meant six months by 6m would lose nearly every run."""
_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text!r} should be a whole number above 0")
    return int(text)


def dollars(text: str) -> float:
    with suppress(ValueError):
        if 0 < (amount := float(text.removeprefix("$"))) < math.inf:
            return amount
    raise ArgumentTypeError(f"{text!r} should be US dollars above 0, such as 2.50")


def age(text: str) -> float:
    """In seconds."""
    return _amount(text, _SECONDS, "30d")


def size(text: str) -> int:
    """In bytes."""
    return round(_amount(text, _BYTES, "500MB"))


def _amount(text: str, units: dict[str, int], example: str) -> float:
    found = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?([a-z]+)", text.strip().lower())
    if not found or found[2] not in units:
        raise ArgumentTypeError(f"{text!r} should be a number and a unit ({', '.join(units)}), such as {example}")
    return float(found[1]) * units[found[2]]
