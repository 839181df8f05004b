"""Changes to a template's syntax tree, for the checks that Jinja has no hook for.

Most wrap a part of the tree in a hidden filter, whose name begins with `_`. For example, `{% for x in xs %}` becomes
`{% for x in xs | _count_rounds_ %}`.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any
from unicodedata import is_normalized

from jinja2 import nodes, pass_context
from jinja2.defaults import DEFAULT_NAMESPACE
from jinja2.visitor import NodeTransformer

from stepwire.graph.templates import limits
from stepwire.graph.templates.comparing import Operand
from stepwire.graph.templates.number_texts import number_text
from stepwire.graph.templates.results import written
from stepwire.values import brief

CALLED = "_called_"
"""Put before a method's or function's name where it is called, so that `order.items` can mean the key alone."""
FUNCTIONS = {CALLED + name: DEFAULT_NAMESPACE[name] for name in ("range", "dict", "namespace")}

_ALIAS = "_alias_in_hex_"
_LAZY = ("map", "select", "reject", "selectattr", "rejectattr", "unique", "reverse", "items", "batch", "slice")
"""The filters that give an iterator, which would count as true when empty, equal no list, and be read only once."""
_DIGITS = re.compile(r" *-?\d[\d.,]* *")


def _factor(value: Any) -> Any:
    number = number_text(value)
    if number or (isinstance(value, str) and _DIGITS.fullmatch(value)):
        cure = number.conversion() if number else "| int"
        raise ValueError(f"{brief(value)} is text, which * would repeat. Make it a number with {cure}")
    return value


@pass_context
def _add(context: Any, left: Any, right: Any) -> Any:
    """`+`, where the template does not show that it means to join texts."""
    first, second = number_text(left), number_text(right)
    if first and second and not (first.is_long_id or second.is_long_id):
        conversion = max(first.conversion(), second.conversion(), key=len)
        cure = f"To add them, write {conversion} after each; to join them, write ~"
        raise ValueError(f"{brief(left)} and {brief(right)} are texts, which + would join. {cure}")
    return context.environment.call_binop(context, "+", left, right)


def joins_texts(part: nodes.Node) -> bool:
    """Whether a sum is plainly meant to join, as `area + ' ' + phone`, `'0' + month` and `a | string + b` are."""
    match part:
        case nodes.Add():
            return joins_texts(part.left) or joins_texts(part.right)
        case nodes.Const(value=str() as text):
            return text == "0" or not number_text(text)
        case nodes.Filter():
            return part.name in ("string", "_concatenate_")
    return isinstance(part, nodes.Concat)


HIDDEN_FILTERS: dict[str, Callable[..., Any]] = {
    "_count_rounds_": limits.count_rounds,
    "_concatenate_": lambda *parts: limits.joined(map(written, parts)),
    "_check_length_": limits.check_length,
    "_check_contents_": limits.check_contents,
    "_as_list_": lambda value: limits.listed(value) if isinstance(value, Iterator) else value,
    "_factor_": _factor,
    "_add_": _add,
    "_operand_": Operand,
}


def alias(name: str) -> str:
    """What a name is called while compiled. Jinja keeps `self` for itself, and Python takes µ and μ for one letter."""
    return name if name != "self" and is_normalized("NFKC", name) else _ALIAS + name.encode().hex()


def without_alias(name: str) -> str:
    return bytes.fromhex(name.removeprefix(_ALIAS)).decode() if name.startswith(_ALIAS) else name


def mark_call(call: nodes.Call) -> None:
    """Tell a method or function apart from a field or key of the same name. See CALLED."""
    if isinstance(call.node, nodes.Getattr):
        call.node.attr = CALLED + call.node.attr
    elif isinstance(call.node, nodes.Name) and CALLED + call.node.name in FUNCTIONS:
        call.node.name = CALLED + call.node.name


class AddChecks(NodeTransformer):
    """Puts in the hidden filters, from the leaves of the tree upwards."""

    def __init__(self, has_variables: bool) -> None:
        self._has_variables = has_variables

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        match node := super().generic_visit(node):
            case nodes.Name() | nodes.NSRef():
                node.name = alias(node.name)
            case nodes.Call():
                mark_call(node)
            case nodes.Concat():
                return _filtered("_concatenate_", *node.nodes)
            case nodes.Filter() if node.name in _LAZY or node.name == "first":
                if isinstance(node.node, nodes.Filter) and node.node.name == "_as_list_":
                    node.node = node.node.node  # Within a chain, items past the one that is wanted are not looked at.
                return _filtered("_as_list_", node) if node.name in _LAZY else node
            case nodes.Compare() | nodes.Operand():
                node.expr = _filtered("_operand_", node.expr)
            case nodes.Add() if not joins_texts(node):
                return _filtered("_add_", node.left, node.right)
            case nodes.Mul():
                node.left, node.right = _checked_factor(node.left), _checked_factor(node.right)
            case nodes.For():
                node.iter = _filtered("_count_rounds_", node.iter)
            case nodes.Assign():
                node.node = _filtered("_check_length_", node.node)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load") if self._has_variables and len(node.items) > 1:
                # `[a, a]` doubles what a variable stands for, and takes no memory until it is compared or written.
                return _filtered("_check_contents_", node)
        return node


def _checked_factor(side: nodes.Expr) -> nodes.Expr:
    """A text that is typed into the template, as in `'0' * 5`, is meant to be repeated."""
    return side if isinstance(side, nodes.Const) else _filtered("_factor_", side)


def _filtered(name: str, value: nodes.Node, *args: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, list(args), [], None, None, lineno=1)
