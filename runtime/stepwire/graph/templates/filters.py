"""The filters that replace or add to Jinja's. Each says what Jinja's own would do wrong."""

from __future__ import annotations

import json
import math
import textwrap
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial, wraps
from itertools import chain, pairwise
from operator import add
from typing import Any

from jinja2 import Environment, StrictUndefined, pass_environment
from jinja2.filters import FILTERS, do_batch, do_round, make_attrgetter
from jinja2.utils import missing

from stepwire.graph.templates import comparing, limits
from stepwire.graph.templates.limits import joined, listed
from stepwire.graph.templates.number_texts import number_text
from stepwire.graph.templates.results import plain, written
from stepwire.values import Json, brief, check_items, measured

_FOR_TEXT = "capitalize center e escape forceescape indent lower replace striptags title trim truncate upper wordwrap"


def template_filters() -> dict[str, Callable[..., Any]]:
    """Every filter that a template can name."""
    filters: dict[str, Any] = {name: function for name, function in FILTERS.items() if name != "random"}
    filters |= comparing.FILTERS
    filters |= {
        "string": written,
        "join": _join,
        "list": listed,
        "sum": _sum,
        "int": _to_number(FILTERS["int"]),
        "float": _to_number(FILTERS["float"]),
        "tojson": _to_json,
        "fromjson": _from_json,
        "round": _round,
        "batch": _batch,
        "zip": _zip,
        "wordwrap": _wordwrap,
    }
    filters |= {name: limits.within_size(name, filters[name]) for name in limits.GROWING_FILTERS}
    filters |= {name: _on_text(filters[name]) for name in _FOR_TEXT.split()}
    return filters | {name: refusing_missing(filters[name]) for name in ("items", "pprint", "abs", "round")}


@pass_environment
def _join(environment: Environment, items: Iterable[Any], d: str = "", attribute: str | int | None = None) -> str:
    """Jinja would spell other values than texts as Python does."""
    return joined(map(written, map(make_attrgetter(environment, attribute), items)), d)


@pass_environment
def _sum(environment: Environment, iterable: Iterable[Any], attribute: str | int | None = None, start: Any = 0) -> Any:
    """Jinja would add up lists one by one, which takes quadratic time."""
    terms = list(map(make_attrgetter(environment, attribute), iterable))
    if not isinstance(start, list):
        if numbers := [number for number in map(number_text, terms) if number]:
            conversion = max((number.conversion() for number in numbers), key=len)
            picking = "" if attribute is None else f"map(attribute={attribute!r}) | "
            cure = f"Each needs {conversion} first, as in {picking}map('float') | sum"
            raise ValueError(f"{brief(numbers[0].text)} is text, which sum cannot add. {cure}")
        return sum(terms, start)
    lists = map(partial(add, []), terms)  # Fails on a term that is no list, as `+` would.
    return listed(chain(start, chain.from_iterable(lists)))


def _zip(*lists: Iterable[Any]) -> list[list[Any]]:
    """Jinja has none. Lists of unequal length are an error, since their items would be paired wrongly or lost."""
    columns = list(map(listed, lists))
    if len(lengths := {len(column) for column in columns}) > 1:
        raise ValueError(f"zip needs lists of one length, but has {min(lengths)} and {max(lengths)} items")
    return [list(row) for row in zip(*columns, strict=True)]


def _to_number(convert: Callable[..., Any]) -> Callable[..., Any]:
    """Jinja gives 0 for what is no number, which would let "1,200" pass as a small amount."""

    def strictly(value: Any, default: Any = missing, *args: Any, **options: Any) -> Any:
        number = convert(value, default, *args, **options)
        if isinstance(number, float) and math.isnan(number):  # Some programs write a gap as NaN.
            number = default
        if number is missing:
            spelt = number_text(value)
            cure = f"Write {spelt.conversion()}" if spelt else "Clean it first, or give a stand-in, as in | int(0)"
            raise ValueError(f"{brief(plain(value))} is not a number as it stands. {cure}")
        return number

    return strictly


def _round(value: Any, precision: int = 0, method: Any = "common") -> Any:
    """In binary, 1.1 is a little more than 1.1, and its ceiling would be 1.11."""
    if method in ("ceil", "floor") and type(value) is float:
        value = Fraction(repr(value))
    return do_round(value, precision, method)


def _batch(value: Iterable[Any], linecount: Any, fill_with: Any = None) -> Iterable[list[Any]]:
    """Given a text for the size, Jinja would put everything into one batch."""
    if isinstance(linecount, str):
        raise ValueError(f"batch takes a number, not the text {brief(linecount)}. Write | int after it")
    return do_batch(value, linecount, fill_with)


class _Wrapper(textwrap.TextWrapper):
    def _split(self, text: str) -> list[str]:
        """Cut a huge word into long pieces. Each is still longer than a line, so the lines come out the same."""
        size = 10_000 + self.width
        pieces = []
        for word in super()._split(text):
            cuts = range(size, len(word) - size, size) if self.break_long_words else ()
            pieces += [word[start:end] for start, end in pairwise([0, *cuts, len(word)])]
        return pieces


def _wordwrap(
    s: str, width: int = 79, break_long_words: bool = True, wrapstring: str | None = None, break_on_hyphens: bool = True
) -> str:
    """Jinja would copy the rest of a word for every line that it fills, which takes quadratic time."""
    wrapper = _Wrapper(
        width,
        expand_tabs=False,
        replace_whitespace=False,
        break_long_words=break_long_words,
        break_on_hyphens=break_on_hyphens,
    )
    between = "\n" if wrapstring is None else wrapstring
    return between.join(between.join(wrapper.wrap(line)) for line in s.splitlines())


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
        limits.check_spacing(measured(value)[1], [indent])
    return str(limits.check_length(json.dumps(value, ensure_ascii=False, indent=indent)))


def _from_json(text: str) -> Json:
    check_items(text)
    return json.loads(text)


def refusing_missing(function: Any) -> Callable[..., Any]:
    """Jinja lets some tests and filters pass over a missing value, so that `order.totl is not none` would be true."""

    @wraps(function)
    def guarded(*args: Any, **options: Any) -> Any:
        for value in args:
            if isinstance(value, StrictUndefined):
                value._fail_with_undefined_error()
        return function(*args, **options)

    return guarded
