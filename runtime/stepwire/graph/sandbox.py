"""The Jinja environment of every template: strict, unable to change a value, with no clock and no randomness."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable
from functools import partial, wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stepwire.errors import suggestion
from stepwire.values import MAX_VALUE_BYTES, Json, as_text, type_name

CALLED = "_called_"
"""Put before a method's or function's name where it is called, so that `order.items` can mean the key alone."""
COUNTED = "_counted_"
"""The filter through which a loop takes its items."""
MAX_ROUNDS = 5_000_000

_PADDING = ("center", "ljust", "rjust", "zfill", "expandtabs")
_MOST = {"round": 1000, "slice": 1_000_000, "batch": 1_000_000}
_GROWING = ("indent", "center", "format", "replace", *_MOST)
_WIDE_FIELD = re.compile(r"%(\(\w*\))?[-#+ ]*(\d*\.)?(\*|\d{7})|\{[^{}:]*:[^{}]*(\{|\d{7})")
_MAX_INTEGER_BITS = 10_000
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


def plain(value: Any) -> Json:
    """An expression's outcome as JSON. What already is JSON is returned itself, not copied."""
    kind = type(value)
    if kind is str or kind is bool or value is None:
        return value
    if kind is int or kind is float:
        if value.bit_length() > _MAX_INTEGER_BITS if kind is int else not math.isfinite(value):
            raise ValueError("the result is too large, or not a number")
        return value
    if kind is Undefined:  # What `a if b` gives without an else.
        return None
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, dict):
        fields = {as_text(plain(key)): plain(item) for key, item in value.items()}
        return value if kind is dict and all(value.get(key, fields) is item for key, item in fields.items()) else fields
    if isinstance(value, Iterable):
        items = [plain(item) for item in value]
        return value if kind is list and all(a is b for a, b in zip(value, items, strict=True)) else items
    raise TypeError(f"a {kind.__name__} is not a JSON value")


def _written(value: Any) -> str:
    return "" if type(value) is Undefined else as_text(plain(value))


def _join(items: Iterable[Any], d: str = "", attribute: str | None = None) -> str:
    for field in attribute.split(".") if attribute else ():
        items = [ENVIRONMENT.getitem(item, field) for item in items]
    return joined(map(_written, items), d)


def joined(pieces: Iterable[str], between: str = "") -> str:
    kept, size = [], 0
    for piece in pieces:
        if (size := size + len(piece) + len(between)) > MAX_VALUE_BYTES:
            raise ValueError("the text would be too large")
        kept.append(piece)
    return between.join(kept)


def _check_growth(name: str, subject: Any, given: list[Any]) -> None:
    """Refuse an operation that would take the machine's memory before its result could be measured."""
    text = "" if name in _MOST else str(subject)
    if name in ("format", "format_map"):
        too_large = bool(_WIDE_FIELD.search(text))
    elif name == "replace":
        too_large = len(given) > 1 and text.count(str(given[0])) * len(str(given[1])) > MAX_VALUE_BYTES
    elif name in _MOST:
        too_large = any(isinstance(count, int) and abs(count) > _MOST[name] for count in given[:1])
    else:
        places = 1 + text.count("\t" if name == "expandtabs" else "\n")
        too_large = any(isinstance(width, int) and width * places > MAX_VALUE_BYTES for width in given)
    if too_large:
        raise ValueError("the result could be too large")


def _within_size(name: str, make: Callable[..., Any]) -> Callable[..., Any]:
    text_at = int(hasattr(make, "jinja_pass_arg"))

    @wraps(make)
    def guarded(*args: Any, **options: Any) -> Any:
        _check_growth(name, args[text_at], [*args[text_at + 1 :], *options.values()])
        return make(*args, **options)

    return guarded


def _strict(function: Any) -> Callable[..., Any]:
    """Jinja lets some tests and filters pass over a missing value, so that `order.totl is not none` would be true."""

    @wraps(function)
    def guarded(*args: Any, **options: Any) -> Any:
        for value in args:
            if isinstance(value, _Missing):
                value._fail_with_undefined_error()
        return function(*args, **options)

    return guarded


@pass_context
def _counted(context: Any, items: Iterable[Any]) -> list[Any]:
    """No timeout or Stop can interrupt a template, so its loops are bounded."""
    items = list(items)
    context.rounds += len(items)
    if context.rounds > MAX_ROUNDS:
        raise ValueError(f"its loops take more than {MAX_ROUNDS:,} rounds")
    return items


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%"))

    def getattr(self, obj: Any, attribute: str) -> Any:
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if attribute.startswith(CALLED):
            name = attribute.removeprefix(CALLED)
            method = super().getattr(obj, name)
            if isinstance(obj, str) and name in (*_PADDING, "format", "format_map", "replace"):
                return partial(_within_size(name, lambda _, *args, **options: method(*args, **options)), obj)
            return method
        return self.undefined(obj=obj, name=attribute) if isinstance(obj, _DATA) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, _DATA) or isinstance(argument, Undefined):
            return super().getitem(obj, plain(argument))
        try:
            return obj[argument]  # type: ignore[index]
        except (TypeError, LookupError):
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "%":
            if isinstance(left, str):
                _check_growth("format", left, [])
            return left % right
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() + right.bit_length() if operator == "*" else (abs(left).bit_length() - 1) * right
            too_large = bits > _MAX_INTEGER_BITS
        else:
            items, times = (right, left) if isinstance(left, int) else (left, right)
            repeats = operator == "*" and isinstance(items, str | list | tuple) and isinstance(times, int)
            too_large = repeats and len(items) * times * (1 if isinstance(items, str) else 8) > MAX_VALUE_BYTES
        if too_large:
            raise ValueError(f"the result of {operator} would be too large")
        return super().call_binop(context, operator, left, right)


ENVIRONMENT = _Environment(undefined=_Missing, finalize=_written, keep_trailing_newline=True, optimized=False)
FUNCTIONS = {CALLED + name: ENVIRONMENT.globals[name] for name in ("range", "dict", "namespace")}
ENVIRONMENT.globals.clear()
del ENVIRONMENT.filters["random"]
ENVIRONMENT.filters |= {
    "string": _written,
    "join": _join,
    COUNTED: _counted,
    **{name: _within_size(name, ENVIRONMENT.filters[name]) for name in _GROWING},
    **{name: _strict(ENVIRONMENT.filters[name]) for name in ("items", "pprint")},
    "tojson": lambda value, indent=None: json.dumps(plain(value), ensure_ascii=False, indent=indent),
    "fromjson": json.loads,
}
ENVIRONMENT.tests |= {name: _strict(test) for name, test in ENVIRONMENT.tests.items() if not name.endswith("defined")}
