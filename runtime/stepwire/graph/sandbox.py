"""The Jinja environment of every template: strict, unable to change a value, with no clock and no randomness."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import partial, wraps
from itertools import chain
from operator import add, is_
from typing import Any

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.exceptions import SecurityError
from jinja2.filters import do_round, make_attrgetter, sync_do_sum
from jinja2.runtime import LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing

from stepwire.errors import suggestion
from stepwire.graph import growth
from stepwire.graph.growth import MAX_INTEGER_BITS, Allowance, joined, listed, short, small, within_size
from stepwire.values import Json, as_text, brief, check_items, measured, type_name

CALLED = "_called_"
"""Put before a method's or function's name where it is called, so that `order.items` can mean the key alone."""
COUNTED, CONCATENATED, SHORT, SMALL = "_counted_", "_concatenated_", "_short_", "_small_"
"""Filters that are put in where a template loops, uses `~`, sets a variable, and writes a list or an object."""
FACTOR = "_factor_"
"""Is put on each side of a `*` that is not a constant."""
FINISHED = "_finished_"
"""Is put after the lazy filters, whose result would count as true when empty, equal no list, and be read only once."""
LAZY = frozenset(
    ("map", "select", "reject", "selectattr", "rejectattr", "unique", "reverse", "items", "batch", "slice")
)
_FOR_TEXT = "capitalize center e escape forceescape indent lower replace striptags title trim truncate upper wordwrap"

_NUMBER = re.compile(r" *-?\d[\d.,]* *")
_DATA = (dict, list, str, int, float, type(None))


class _Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint or not isinstance(owner, _DATA):
            return self._undefined_hint or f"'{name}' has no value here"
        if isinstance(owner, dict):
            return f"the object has no field {name!r}.{suggestion(str(name), owner)}"
        if isinstance(owner, list) and isinstance(name, int):
            return f"a list of {len(owner)} has no item {name}"
        return f"a value of type {type_name(owner)} has no field {name!r}"


def plain(value: Any, is_measured: bool = False) -> Json:
    """An expression's outcome as JSON. What already is JSON is returned itself, not copied."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int or kind is float:
        if value.bit_length() > MAX_INTEGER_BITS if kind is int else not math.isfinite(value):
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
            made = item if type(item) is str else plain(item, True)
            fields[key if type(key) is str else as_text(plain(key))] = made
            same = same and made is item and type(key) is str
        return value if same else fields
    items = [item if type(item) is str else plain(item, True) for item in value]
    return value if kind is list and all(map(is_, value, items)) else items


def written(value: Any) -> str:
    return value if type(value) is str else "" if type(value) is Undefined else as_text(plain(value))


@pass_context
def _put_out(allowance: Allowance, value: Any) -> str:
    text = value if type(value) is str else written(value)
    if len(text) > 50:  # The limit on rounds bounds the shorter ones.
        allowance.build(len(text))
    return text


def _join(items: Iterable[Any], d: str = "", attribute: str | int | None = None) -> str:
    if attribute is not None:
        items = map(make_attrgetter(ENVIRONMENT, attribute), items)
    return joined(map(written, items), d)


def _sum(iterable: Iterable[Any], attribute: str | int | None = None, start: Any = 0) -> Any:
    """Adding up lists one by one would take quadratic time."""
    if not isinstance(start, list):
        return sync_do_sum(ENVIRONMENT, iterable, attribute, start)
    lists = iterable if attribute is None else map(make_attrgetter(ENVIRONMENT, attribute), iterable)
    return listed(chain(start, chain.from_iterable(map(partial(add, []), lists))))


def _to_number(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja gives 0 for what is no number, which would let "1,200" pass as a small amount."""

    def strictly(value: Any, default: Any = missing, *args: Any, **options: Any) -> Any:
        if (number := convert(value, default, *args, **options)) is missing:
            raise ValueError(f"{brief(plain(value))} is not a number. Clean it first, or give a stand-in, as in int(0)")
        return number

    return strictly


def _round(value: Any, precision: int = 0, method: Any = "common") -> Any:
    """In binary, 1.1 is a little more than 1.1, and its ceiling would be 1.11."""
    if method in ("ceil", "floor") and type(value) is float:
        value = Fraction(repr(value))
    return do_round(value, precision, method)


def _factor(value: Any) -> Any:
    if type(value) is str and _NUMBER.fullmatch(value):
        raise TypeError(f"{brief(value)} is text, which * would repeat. Make it a number with int or float")
    return value


def _on_text(make: Any) -> Callable[..., Any]:
    """Jinja would spell other values as Python does, and `truncate` would let a list or an object through whole."""
    text_at = int(hasattr(make, "jinja_pass_arg"))

    @wraps(make)
    def given_text(*args: Any, **options: Any) -> Any:
        if not isinstance(args[text_at], str):
            args = *args[:text_at], written(args[text_at]), *args[text_at + 1 :]
        return make(*args, **options)

    return given_text


def _to_json(value: Any, indent: int | str | None = None) -> str:
    value = plain(value)
    if indent:
        growth.check_spacing(measured(value)[1], [indent])
    return str(short(json.dumps(value, ensure_ascii=False, indent=indent)))


def _from_json(text: str) -> Json:
    check_items(text)
    return json.loads(text)


def _strict(function: Any) -> Callable[..., Any]:
    """Jinja lets some tests and filters pass over a missing value, so that `order.totl is not none` would be true."""

    @wraps(function)
    def guarded(*args: Any, **options: Any) -> Any:
        for value in args:
            if isinstance(value, _Missing):
                value._fail_with_undefined_error()
        return function(*args, **options)

    return guarded


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%", "+"))
    concat = staticmethod(joined)

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if attribute.startswith(CALLED):
            name = attribute.removeprefix(CALLED)
            method = super().getattr(obj, name)
            if name in growth.GROWING_METHODS and isinstance(obj, (str, int)):
                return partial(within_size(name, lambda _, *args, **options: method(*args, **options)), obj)
            if name == "join" and isinstance(obj, str):
                return partial(joined, between=obj)
            return method
        return self.undefined(obj=obj, name=attribute) if isinstance(obj, _DATA) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, _DATA) or isinstance(argument, Undefined):
            return super().getitem(obj, plain(argument))
        try:
            return obj[argument]  # type: ignore[index]
        except (TypeError, LookupError):
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "+" and type(right) is int:
            return left + right
        growth.check_operator(context, operator, left, right)
        return self.binop_table[operator](left, right)

    def call(self, context: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        if type(function) in (Macro, LoopContext):
            context.go_round(growth.ROUNDS_A_MACRO_CALL)
            if type(function) is LoopContext and args:
                args = growth.counted(context, args[0]), *args[1:]
        if not self.is_safe_callable(function):
            raise SecurityError(f"{function!r} is not safely callable")
        return (small if function is dict else short)(context.call(function, *args, **options))

    def call_filter(self, name: str, value: Any, args: Any = None, kwargs: Any = None, context: Any = None) -> Any:  # type: ignore[override]
        """As `map` does for each item."""
        made = super().call_filter(name, value, args, kwargs, context)
        if isinstance(made, (str, list)) and (grown := len(made) - (len(value) if type(value) is str else 0)) > 0:
            context.build(grown)
        return made


ENVIRONMENT = _Environment(undefined=_Missing, finalize=_put_out, keep_trailing_newline=True, optimized=False)
FUNCTIONS = {CALLED + name: ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
ENVIRONMENT.globals.clear()
del ENVIRONMENT.filters["random"]
ENVIRONMENT.filters |= {
    "string": written,
    "join": _join,
    "list": listed,
    "sum": _sum,
    **{name: _to_number(ENVIRONMENT.filters[name]) for name in ("int", "float")},
    "tojson": _to_json,
    "fromjson": _from_json,
    COUNTED: growth.counted,
    CONCATENATED: lambda *parts: joined(map(written, parts)),
    SHORT: short,
    SMALL: small,
    FINISHED: lambda value: listed(value) if isinstance(value, Iterator) else value,
    FACTOR: _factor,
    "round": _round,
}
ENVIRONMENT.filters |= {name: within_size(name, ENVIRONMENT.filters[name]) for name in growth.GROWING_FILTERS}
ENVIRONMENT.filters |= {name: _on_text(ENVIRONMENT.filters[name]) for name in _FOR_TEXT.split()}
ENVIRONMENT.filters |= {name: _strict(ENVIRONMENT.filters[name]) for name in ("items", "pprint", "abs", "round")}
ENVIRONMENT.tests |= {name: _strict(test) for name, test in ENVIRONMENT.tests.items() if not name.endswith("defined")}
