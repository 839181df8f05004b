"""Comparing and sorting, where a text may spell a number, as a table's cells and a form's fields do.

    Text against text, for equality      by spelling: '1.0' is not '1'
    Text against number, for equality    by value: '120.00' == 120
    Text against text, for order         by value if both spell numbers: '85' < '120'; else by spelling
    Text against number, for order       an error

Every operator, test, filter and lookup that compares goes by this table. No value is ever converted: the `max` of
texts is one of those texts.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import partial
from itertools import chain
from typing import Any

from jinja2 import Environment, pass_environment
from jinja2.filters import ignore_case, make_attrgetter, make_multi_attrgetter, sync_do_groupby

from stepwire.graph.templates.number_texts import comparable_values, number_text
from stepwire.values import brief

_LISTS = (list, tuple)


def equal(left: Any, right: Any) -> bool:
    if left == right:
        return True
    if isinstance(left, str):
        return _spells(left, right)
    if isinstance(right, str):
        return _spells(right, left)
    if isinstance(left, _LISTS) and isinstance(right, _LISTS):
        return len(left) == len(right) and all(map(equal, left, right))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(item, right[key]) for key, item in left.items())
    return False


def _spells(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return text.lower() == str(value).lower()
    if not isinstance(value, int | float) or not (number := number_text(text)):
        return False
    if number.unit == "%" and number.value:
        cure = f"Write {number.conversion()} for the former"
        raise ValueError(f"{brief(text)} may mean {number.value} or {number.value / 100}. {cure}")
    return number.value == Decimal(repr(value))


def contains(whole: Any, item: Any) -> bool:
    if isinstance(whole, dict):
        return matching_key(whole, item) in whole
    if isinstance(whole, Iterator):
        whole = list(whole)
    if item in whole:
        return True
    return _may_match_loosely(whole, item) and any(equal(other, item) for other in whole)


def _may_match_loosely(items: Iterable[Any], wanted: Any) -> bool:
    """Whether `equal` could find what `==` did not. This spares most long lists a Python call for each item."""
    if isinstance(items, str):
        return False
    if isinstance(wanted, str):
        spells_value = number_text(wanted) or wanted.lower() in ("true", "false")
        return bool(spells_value) and not set(map(type, items)).isdisjoint((int, float, bool))
    return not isinstance(wanted, int | float) or str in set(map(type, items))


def matching_key(fields: Mapping[Any, Any], key: Any) -> Any:
    """The object's own spelling of a key. JSON's keys are all text, so `prices[4711]` means `prices['4711']`."""
    if key in fields:
        return key
    candidates: Iterable[Any] = ()
    if number := number_text(key):  # Only an object that is typed into a template has numbers for keys.
        candidates = int(number.value), float(number.value)
    elif isinstance(key, int | float):
        candidates = chain([str(key)], fields)
    return next((other for other in candidates if other in fields and equal(other, key)), key)


def _sort_keys(values: Sequence[Any]) -> Sequence[Any]:
    """For each value, a stand-in that Python orders rightly.

    Texts that spell numbers swap spellings among themselves: the smallest takes the spelling that sorts first, and so
    on. Any other text keeps its own, and so its place. Lists are taken column by column.
    """
    if values and all(isinstance(value, _LISTS) for value in values):
        rows: list[list[Any]] = [[] for _ in values]
        unfinished = list(zip(rows, values, strict=True))
        while unfinished := [(row, value) for row, value in unfinished if len(row) < len(value)]:
            column = _sort_keys([value[len(row)] for row, value in unfinished])
            for (row, _), key in zip(unfinished, column, strict=True):
                row.append(key)
        return rows
    numbers = {number.text: number for number in map(number_text, values) if number}
    if len(numbers) < 2:
        return values
    value_of = dict(zip(numbers, comparable_values(numbers.values()), strict=True))
    spelling_of = dict(zip(sorted(value_of.values()), sorted(numbers), strict=True))
    return [spelling_of[value_of[value]] if isinstance(value, str) and value in numbers else value for value in values]


def _ordered(compare: Callable[[Any, Any], bool], left: Any, right: Any) -> bool:
    left_is_number, right_is_number = isinstance(left, int | float), isinstance(right, int | float)
    if not left_is_number and not right_is_number:
        left, right = _sort_keys((left, right))
    elif left_is_number != right_is_number and (text := number_text(right if left_is_number else left)):
        cure = f"Write {text.conversion()} after it"
        raise ValueError(f"{brief(text.text)} is text, and cannot be ordered against a number. {cure}")
    return compare(left, right)


class Operand:
    """One side of a comparison in a template. Wrapping the sides leaves chains such as `a < b < c` to Python."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __eq__(self, other: Any) -> bool:
        return equal(self.value, other.value)

    def __contains__(self, item: Operand) -> bool:
        return contains(self.value, item.value)

    def __lt__(self, other: Operand) -> bool:
        return _ordered(operator.lt, self.value, other.value)

    def __le__(self, other: Operand) -> bool:
        return _ordered(operator.le, self.value, other.value)

    def __gt__(self, other: Operand) -> bool:
        return _ordered(operator.gt, self.value, other.value)

    def __ge__(self, other: Operand) -> bool:
        return _ordered(operator.ge, self.value, other.value)


def _folded(case_sensitive: bool) -> Callable[[Any], Any]:
    """Jinja ignores case by default. Lowering `USD 5` would hide that it is a number."""
    return lambda value: value if case_sensitive or number_text(value) else ignore_case(value)


def _sorted_by(items: Iterable[Any], key: Callable[[Any], Any], reverse: bool = False) -> list[Any]:
    items = list(items)
    keys = _sort_keys([key(item) for item in items])
    return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]


@pass_environment
def _sort(
    environment: Environment, value: Any, reverse: bool = False, case_sensitive: bool = False, attribute: Any = None
) -> list[Any]:
    return _sorted_by(value, make_multi_attrgetter(environment, attribute, _folded(case_sensitive)), reverse)


def _dictsort(value: Any, case_sensitive: bool = False, by: str = "key", reverse: bool = False) -> list[Any]:
    if by not in ("key", "value"):
        raise ValueError("dictsort sorts by 'key' or by 'value'")
    fold, place = _folded(case_sensitive), ("key", "value").index(by)
    return _sorted_by(value.items(), lambda pair: fold(pair[place]), reverse)


@pass_environment
def _groupby(
    environment: Environment, value: Any, attribute: Any, default: Any = None, case_sensitive: bool = False
) -> list[Any]:
    groups = sync_do_groupby(environment, value, attribute, default, case_sensitive)
    fold = _folded(case_sensitive)
    with suppress(ValueError):  # Groups such as `10%` and `$5` have no order, but are still the right groups.
        return _sorted_by(groups, lambda group: fold(group.grouper))
    return groups


@pass_environment
def _unique(environment: Environment, value: Any, case_sensitive: bool = False, attribute: Any = None) -> Iterator[Any]:
    key_of = make_attrgetter(environment, attribute, _folded(case_sensitive))
    seen, numbers, spelt_numbers = set(), set(), set()
    for item in value:
        key = key_of(item)
        is_new = key not in seen
        seen.add(key)
        if type(key) in (int, float):
            numbers.add(Decimal(repr(key)))
            is_new &= Decimal(repr(key)) not in spelt_numbers
        elif (number := number_text(key)) and number.unit != "%":
            spelt_numbers.add(number.value)
            is_new &= number.value not in numbers
        if is_new:
            yield item


def _extreme(pick: Callable[..., int]) -> Callable[..., Any]:
    """Make `min` or `max`."""

    @pass_environment
    def extreme(environment: Environment, value: Any, case_sensitive: bool = False, attribute: Any = None) -> Any:
        items = list(value)
        if not items:
            return environment.undefined(f"an empty list has no {pick.__name__}")
        values = list(map(make_attrgetter(environment, attribute, _folded(case_sensitive)), items))
        place = pick(range(len(items)), key=_sort_keys(values).__getitem__)
        _refuse_gap(values[place], values)
        return items[place]

    return extreme


def _refuse_gap(picked: Any, values: list[Any]) -> None:
    """In a column of numbers, a gap such as `n/a` or an empty cell is neither the largest nor the smallest."""
    if not isinstance(picked, str) or picked.isdigit() or number_text(picked):
        return
    numbers = [number for number in map(number_text, values) if number]
    if len(numbers) > len(set(values).difference(number.text for number in numbers)):
        cure = "Leave it out with reject, or give it a stand-in, as in map('float', 0), which is | float(0) for each"
        raise ValueError(f"{brief(picked)} is not a number, but {brief(numbers[0].text)} and others are. {cure}")


FILTERS: dict[str, Callable[..., Any]] = {
    "sort": _sort,
    "dictsort": _dictsort,
    "groupby": _groupby,
    "unique": _unique,
    "min": _extreme(min),
    "max": _extreme(max),
}
TESTS: dict[str, Callable[..., bool]] = {
    **dict.fromkeys(("==", "eq", "equalto"), equal),
    **dict.fromkeys(("!=", "ne"), lambda left, right: not equal(left, right)),
    **dict.fromkeys(("<", "lt", "lessthan"), partial(_ordered, operator.lt)),
    **dict.fromkeys(("<=", "le"), partial(_ordered, operator.le)),
    **dict.fromkeys((">", "gt", "greaterthan"), partial(_ordered, operator.gt)),
    **dict.fromkeys((">=", "ge"), partial(_ordered, operator.ge)),
    "in": lambda left, right: contains(right, left),
}
