"""Turns what Jinja gives (undefined values, iterators, tuples, markup) into JSON or text."""

from __future__ import annotations

import math
from collections.abc import Iterable
from operator import is_
from typing import Any

from jinja2 import Undefined

from stepwire.graph.templates.limits import MAX_INTEGER_BITS, listed
from stepwire.values import Json, as_text, measured


def plain(value: Any, *, is_measured: bool = False) -> Json:
    """An expression's outcome as JSON. What already is JSON is returned itself, not copied."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int or kind is float:
        in_range = value.bit_length() <= MAX_INTEGER_BITS if kind is int else math.isfinite(value)
        if not in_range:
            raise ValueError("the result is too large, or not a number")
        return value
    if kind is Undefined:  # What `a if b` gives without an else.
        return None
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return str.__str__(value)
    if not isinstance(value, (list, dict, tuple)):
        if not isinstance(value, Iterable):
            raise TypeError(f"a {kind.__name__} is not a JSON value")
        value, is_measured = listed(value), False
    if not is_measured:
        measured(value)
    if isinstance(value, dict):
        fields, same = {}, kind is dict
        for key, item in value.items():
            made = item if type(item) is str else plain(item, is_measured=True)
            fields[key if type(key) is str else as_text(plain(key))] = made
            same = same and made is item and type(key) is str
        return value if same else fields
    items = [item if type(item) is str else plain(item, is_measured=True) for item in value]
    return value if kind is list and all(map(is_, value, items)) else items


def written(value: Any) -> str:
    """An expression's outcome as it stands in a text: anything but text is written as JSON."""
    if type(value) is str:
        return value
    return "" if type(value) is Undefined else as_text(plain(value))
