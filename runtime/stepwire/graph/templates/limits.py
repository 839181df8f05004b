"""Bounds on the time and memory of one rendering.

A template renders on the event loop, where no timeout or Stop can interrupt it. So an operation that can give far more
than it is given (`*`, `replace`, `center`) is refused from its arguments, before it runs. What only adds up over many
operations, such as the rounds of loops, is counted in the rendering's `Allowance`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import islice
from typing import Any

from jinja2 import pass_context

from stepwire.values import MAX_ITEMS, MAX_VALUE_BYTES, measured

MAX_ROUNDS = 5_000_000
MAX_INTEGER_BITS = 10_000
MAX_BUILT_BYTES = 4 * MAX_VALUE_BYTES
"""What one rendering may pile up in all, in lists and in the text of its blocks and macros."""
ROUNDS_A_MACRO_CALL = 10

_LARGEST_ARGUMENT = {"round": 1000, "slice": 1_000_000, "batch": 1_000_000, "to_bytes": 1_000_000}
GROWING_FILTERS = ("indent", "center", "format", "replace", "wordwrap", "pprint", "round", "slice", "batch")
GROWING_METHODS = frozenset(
    ("center", "ljust", "rjust", "zfill", "expandtabs", "format", "format_map", "replace", "translate", "to_bytes")
)
_WIDE_FIELD = re.compile(r"%(\(\w*\))?[-#+ ]*(\d*\.)?(\*|\d{7})|\{[^{}:]*:[^{}]*(\{|\d{7})")
"""A field of a format text whose width has seven digits, or comes from an argument."""
_LISTS = (list, tuple)


def too_large(unit: str = "characters") -> ValueError:
    limit = {"characters": MAX_VALUE_BYTES, "items": MAX_ITEMS, "bits": MAX_INTEGER_BITS}[unit]
    return ValueError(f"the result would be too large; the limit is {limit:,} {unit}")


class Allowance:
    """What one rendering has used up."""

    rounds = 0
    built = 0

    def go_round(self, rounds: int) -> None:
        self.rounds += rounds
        if self.rounds > MAX_ROUNDS:
            raise ValueError(f"its loops and macros take more than {MAX_ROUNDS:,} rounds")

    def build(self, size: int) -> None:
        self.built += size
        if self.built > MAX_BUILT_BYTES:
            raise ValueError(f"what it builds is too large; the limit is {MAX_BUILT_BYTES:,} bytes in all")


def weight(value: Any) -> int:
    """About its bytes in memory, if it shared nothing."""
    characters, items = measured(value)
    return characters + 8 * items


def listed(items: Iterable[Any]) -> list[Any]:
    """As `list`, but fails at the limit, so an endless iterator does no harm."""
    return check_length(list(items if type(items) is list else islice(items, MAX_ITEMS + 1)))  # type: ignore[no-any-return]


@pass_context
def count_rounds(allowance: Allowance, items: Iterable[Any]) -> list[Any]:
    """The items of a `for`, charged to the rendering before the loop begins."""
    found = listed(items)
    allowance.go_round(len(found))
    return found


def check_length(value: Any) -> Any:
    """The value, unless its own length is past a limit. Takes constant time, so a loop may use it each round."""
    if isinstance(value, (str, bytes)):
        if len(value) > MAX_VALUE_BYTES:
            raise too_large()
    elif isinstance(value, _LISTS):
        if len(value) > MAX_ITEMS:
            raise too_large("items")
    elif isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise too_large("bits")
    return value


def check_contents(value: Any) -> Any:
    """The value, unless all that it holds is past a limit."""
    measured(value)
    return value


def joined(pieces: Iterable[str], between: str = "") -> str:
    """As `str.join`, but fails as soon as the limit is passed."""
    kept, size = [], 0
    for piece in pieces:
        if (size := size + len(piece) + len(between)) > MAX_VALUE_BYTES:
            raise too_large()
        kept.append(piece)
    return between.join(kept)


def check_operator(allowance: Allowance, operator: str, left: Any, right: Any) -> None:
    """Raise if `+`, `%`, `*` or `**` would give too much."""
    if operator == "+":
        if isinstance(left, _LISTS) and isinstance(right, _LISTS):
            allowance.build(weight(min(left, right, key=len)))
            if len(left) + len(right) > MAX_ITEMS:
                raise too_large("items")
        elif isinstance(left, str) and isinstance(right, str) and len(left) + len(right) > MAX_VALUE_BYTES:
            raise too_large()
    elif operator == "%":
        if isinstance(left, str):
            _check_growth("format", left, list(right) if isinstance(right, tuple) else [right])
    elif isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() + right.bit_length() if operator == "*" else (abs(left).bit_length() - 1) * right
        if bits > MAX_INTEGER_BITS:
            raise too_large("bits")
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(repeated, (str, bytes, *_LISTS)) and isinstance(times, int):
            is_list = isinstance(repeated, _LISTS)
            if len(repeated) * times > (MAX_ITEMS if is_list else MAX_VALUE_BYTES):
                raise too_large("items" if is_list else "characters")
            if is_list:
                measured(None, *(size * times for size in measured(repeated)))


def check_spacing(places: int, spacings: Iterable[Any]) -> None:
    """Raise if any spacing (a width, or a text) would be too much when it is put in at so many places."""
    if any((one if isinstance(one, int) else len(str(one))) * places > MAX_VALUE_BYTES for one in spacings):
        raise too_large()


def _check_growth(name: str, subject: Any, given: list[Any]) -> None:
    """Raise if the filter or method of this name could give too much for these arguments."""
    if name in _LARGEST_ARGUMENT:
        if any(isinstance(count, int) and abs(count) > _LARGEST_ARGUMENT[name] for count in given[:1]):
            raise ValueError(f"{name} takes a number of at most {_LARGEST_ARGUMENT[name]:,}")
        return
    text = str(check_contents(subject))
    if name in ("format", "format_map"):
        # Any field may name the largest value, though few do: hence the margin.
        most = (text.count("{") + text.count("%")) * max(map(weight, given), default=0)
        if most > 4 * MAX_BUILT_BYTES or _WIDE_FIELD.search(text):
            raise too_large()
    elif name == "replace":
        if len(given) > 1:
            places = text.count(str(given[0]))
            check_spacing(min([places, *(most for most in given[2:] if most and most > 0)]), [str(given[1])])
    elif name == "translate":
        for code, spelling in given[0].items() if given and isinstance(given[0], dict) else ():
            check_spacing(text.count(chr(code)), [str(spelling)])
    elif name == "wordwrap":
        width = next((one for one in given if type(one) is int), 79)
        check_spacing(2 * len(text) // max(width, 1), [one for one in given if isinstance(one, str)])
    else:
        check_spacing(1 + text.count("\t" if name == "expandtabs" else "\n"), given)


def within_size(name: str, make: Callable[..., Any]) -> Callable[..., Any]:
    """Guard one of GROWING_FILTERS or GROWING_METHODS."""
    text_at = int(hasattr(make, "jinja_pass_arg"))  # Jinja passes its environment first to some filters.

    @wraps(make)
    def guarded(*args: Any, **options: Any) -> Any:
        _check_growth(name, args[text_at], [*args[text_at + 1 :], *options.values()])
        return check_length(make(*args, **options))

    return guarded
