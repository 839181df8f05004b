"""Reads the number that a text spells, as tables write it: `120`, `-3`, `1,200.50`, `9,50`, `$9.50`, `12%`.

Digits that begin with a zero, such as `007`, are a code and spell no number. Values are exact decimals, so two long
ids never become equal by rounding.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from stepwire.values import brief

_LONGEST_NUMBER = 100
_SIGN = r"[-+\u2212]"
_CURRENCY = r"[A-Z]{0,2}\$|[¢£¥\u0e3f\u20a0-\u20c0]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_PARTS = re.compile(
    rf"(?P<sign>{_SIGN})? ?(?:(?P<before>{_CURRENCY})\s?(?P<inner_sign>{_SIGN})?)?"
    rf"(?P<digits>[\d.,'\s]*\d)(?P<exponent>[eE][-+]?\d\d?)?(?:\s?(?P<after>%|{_CURRENCY}))?"
)
_WITH_POINT = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([,'\s]\d{3})+|[1-9]\d?(,\d\d)+,\d{3})?(\.\d+)?")
_WITH_COMMA = re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([.'\s]\d{3})+)(,\d+)?")


class NumberText(NamedTuple):
    """A text that spells a number. `1,200` has two readings, and `9.50` or `9,50` only one."""

    text: str
    unit: str
    """A currency, `%`, or nothing."""
    with_point: Decimal | None
    """The value if `.` is the decimal mark."""
    with_comma: Decimal | None
    """The value if `,` is."""

    @property
    def value(self) -> Decimal:
        return self.with_point if self.with_point is not None else self.with_comma or Decimal(0)

    @property
    def is_long_id(self) -> bool:
        """Whether it has more digits than an amount would, or a float could hold."""
        return self.text.isdigit() and len(self.text) > 15

    def conversion(self) -> str:
        """The filters that make it a number, for a message."""
        decimal_mark = "." if self.with_point is not None else ","
        marks = dict.fromkeys([self.unit, *re.findall(r"[.,'\s]", self.text.strip())])
        filters = [f"replace({mark!r}, '')" for mark in marks if mark and mark != decimal_mark]
        if decimal_mark == ",":
            filters.append("replace(',', '.')")
        if "\u2212" in self.text:
            filters.append("replace('\u2212', '-')")
        if "(" in self.text:
            filters.append("replace('(', '-') | replace(')', '')")
        return " ".join(f"| {name}" for name in (*filters, "float"))


def number_text(value: Any) -> NumberText | None:
    """None for what is not a text, or spells no number."""
    return _read(value) if isinstance(value, str) and len(value) <= _LONGEST_NUMBER else None


@lru_cache(maxsize=16_384)
def _read(text: str) -> NumberText | None:
    bare = text.strip()
    # Accounts put a loss in brackets, but `(1)` numbers an item in a list.
    in_brackets = bare.startswith("(") and bare.endswith(")") and not bare[1:-1].isdigit()
    parts = _PARTS.fullmatch(bare[1:-1] if in_brackets else bare)
    if not parts:
        return None
    is_negative = in_brackets or (parts["sign"] or parts["inner_sign"] or "+") != "+"

    def reading(notation: re.Pattern[str], decimal_mark: str) -> Decimal | None:
        if not notation.fullmatch(parts["digits"]):
            return None
        digits = re.sub(rf"[^\d{decimal_mark}]", "", parts["digits"]).replace(",", ".")
        return Decimal(("-" if is_negative else "") + digits + (parts["exponent"] or ""))

    with_point, with_comma = reading(_WITH_POINT, "."), reading(_WITH_COMMA, ",")
    if with_point is None and with_comma is None:
        return None
    return NumberText(text, parts["before"] or parts["after"] or "", with_point, with_comma)


def comparable_values(numbers: Collection[NumberText]) -> list[Decimal]:
    """Their values, all read with the same decimal mark. A ValueError if they are not amounts of one kind."""
    with_unit = {number.unit: number for number in numbers if number.value}  # Zero is zero in any unit.
    if "%" not in with_unit:
        with_unit.pop("", None)  # `5` beside `$7` is dollars, but `0.5` beside `7%` may be either.
    if len(with_unit) > 1:
        first, second, *_ = with_unit.values()
        raise _not_comparable(first, second, "are in different units")
    by_point = [number.with_point for number in numbers if number.with_point is not None]
    by_comma = [number.with_comma for number in numbers if number.with_comma is not None]
    for values in (by_point, by_comma):
        if len(values) == len(numbers):
            return values
    first = next(number for number in numbers if number.with_point is None)
    second = next(number for number in numbers if number.with_comma is None)
    raise _not_comparable(first, second, "have different decimal marks")


def _not_comparable(first: NumberText, second: NumberText, why: str) -> ValueError:
    cure = f"Make each a number first, as in {first.text!r} {first.conversion()}"
    return ValueError(f"{brief(first.text)} and {brief(second.text)} {why}. {cure}")
