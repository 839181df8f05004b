"""The Jinja environment of every template: strict, unable to change a value, with no clock and no randomness."""

from __future__ import annotations

from functools import partial
from typing import Any

from jinja2 import StrictUndefined, Undefined, pass_context
from jinja2.exceptions import SecurityError
from jinja2.runtime import LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment

from stepwire.errors import suggestion
from stepwire.graph.templates import comparing, limits
from stepwire.graph.templates.filters import refusing_missing, template_filters
from stepwire.graph.templates.number_texts import number_text
from stepwire.graph.templates.results import plain, written
from stepwire.graph.templates.rewriting import CALLED, HIDDEN_FILTERS, without_alias
from stepwire.values import type_name

_DATA = (dict, list, str, int, float, type(None))


class _Missing(StrictUndefined):
    """A name, field or item that does not exist. Any use of it fails, with this message."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        owner, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint or not isinstance(owner, _DATA):
            return self._undefined_hint or f"'{without_alias(str(name))}' has no value here"
        if isinstance(owner, dict):
            return f"the object has no field {name!r}.{suggestion(str(name), owner)}"
        if isinstance(owner, list) and isinstance(name, int):
            return f"a list of {len(owner)} has no item {name}"
        return f"a value of type {type_name(owner)} has no field {name!r}"


@pass_context
def _put_out(allowance: limits.Allowance, value: Any) -> str:
    """Jinja passes the value of each {{ }} in a text through this."""
    text = written(value)
    if len(text) > 50:  # The limit on rounds bounds the shorter ones.
        allowance.build(len(text))
    return text


def _search_list(items: list[Any], method: str, wanted: Any, *bounds: int) -> Any:
    """A list's `count` or `index`, with the equality of templates."""
    stand_ins = [wanted if comparing.equal(item, wanted) else item for item in items]
    return getattr(stand_ins, method)(wanted, *bounds)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**", "%", "+"))
    concat = staticmethod(limits.joined)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`a.b` is the field of an object. It is a method only where it is called, which CALLED marks."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        if attribute.startswith(CALLED):
            name = attribute.removeprefix(CALLED)
            method = super().getattr(obj, name)
            if name in limits.GROWING_METHODS and isinstance(obj, (str, int)):
                return partial(limits.within_size(name, lambda _, *args, **options: method(*args, **options)), obj)
            if name == "join" and isinstance(obj, str):
                return partial(limits.joined, between=obj)
            if name == "get" and isinstance(obj, dict):
                return lambda key, default=None: obj.get(comparing.matching_key(obj, key), default)
            if name in ("count", "index") and isinstance(obj, list):
                return partial(_search_list, obj, name)
            return method
        return self.undefined(obj=obj, name=attribute) if isinstance(obj, _DATA) else super().getattr(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if not isinstance(obj, _DATA) or isinstance(argument, Undefined):
            return super().getitem(obj, plain(argument))
        try:
            if isinstance(obj, dict):
                return obj[comparing.matching_key(obj, argument)]
            if (number := number_text(argument)) and number.text == str(int(number.value)):
                argument = int(argument)
            return obj[argument]  # type: ignore[index]
        except (TypeError, LookupError):
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        limits.check_operator(context, operator, left, right)
        if operator == "+" and isinstance(left, str) and isinstance(right, str):
            return "".join((left, right))  # After `| safe` or `| e`, Python's + would escape the other side for HTML.
        return self.binop_table[operator](left, right)

    def call(self, context: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        if type(function) in (Macro, LoopContext):
            context.go_round(limits.ROUNDS_A_MACRO_CALL)
            if type(function) is LoopContext and args:
                args = limits.count_rounds(context, args[0]), *args[1:]
        if not self.is_safe_callable(function):
            raise SecurityError(f"{function!r} is not safely callable")
        result = context.call(function, *args, **options)
        return limits.check_contents(result) if function is dict else limits.check_length(result)

    def call_filter(self, name: str, value: Any, args: Any = None, kwargs: Any = None, context: Any = None) -> Any:  # type: ignore[override]
        """`map` calls this for each item, so what the items grow by is counted together."""
        made = super().call_filter(name, value, args, kwargs, context)
        if isinstance(made, (str, list)) and (grown := len(made) - (len(value) if type(value) is str else 0)) > 0:
            context.build(grown)
        return made


ENVIRONMENT = _Environment(
    undefined=_Missing,
    finalize=_put_out,
    keep_trailing_newline=True,
    optimized=False,
    # Markdown, CSS and shell all write `{#`, so templates have no comments. Jinja cannot turn them off, but its lexer
    # never sees a carriage return.
    comment_start_string="\r",
)
ENVIRONMENT.globals.clear()
ENVIRONMENT.filters = template_filters() | HIDDEN_FILTERS
ENVIRONMENT.tests |= comparing.TESTS
ENVIRONMENT.tests |= {
    name: refusing_missing(test) for name, test in ENVIRONMENT.tests.items() if name not in ("defined", "undefined")
}
