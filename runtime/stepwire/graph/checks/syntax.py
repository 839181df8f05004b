"""The syntax trees of a node's templates."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from stepwire.errors import Failure
from stepwire.graph.settings import SettingPath, Source
from stepwire.graph.templates.rendering import expression, sole_expression, template
from stepwire.graph.validation import SECRET
from stepwire.values import Json

UNKNOWN: Json = object()
"""Stands for a value that only a real run would tell."""
DEFAULT = ("default", "d")
"""The names of the filter that gives a stand-in for a missing value."""
_LARGEST_INLINED = 100  # Each variable may use the one before twice, and so double the tree.


class Parsed(NamedTuple):
    tree: nodes.Template
    """With each variable that is set once, outside any block, replaced by its expression."""
    names: frozenset[str]
    """The state keys that it reads, without any that it also binds itself."""
    whole: nodes.Expr | None
    """The expression, where the text is exactly one and so keeps its type."""
    parts: list[nodes.Expr]
    """Every expression in it, outermost first."""
    loop_lists: dict[str, nodes.Node]
    """By the variable of a `for`, the list that it goes through."""
    unfollowed: frozenset[str]
    """Variables that are set in a way that the checks do not follow, such as under an `if`."""


Sources = list[tuple[SettingPath, Parsed]]


def parsed_sources(sources: Iterable[Source]) -> Sources:
    """Each template with the path to it. Plain text and bad syntax are left out."""
    return [(path, found) for path, text, kind in sources if (found := parse(text, kind))]


@lru_cache(maxsize=65_536)
def parse(text: str, kind: str = "value") -> Parsed | None:
    if kind == "arguments":
        text = SECRET.sub("", text)
    try:
        found = expression(text) if kind == "expression" else template(text)
    except Failure:
        return None
    if found is None:
        return None
    tree = found.parse()
    parts = list(tree.find_all(nodes.Expr))
    bound = Counter(part.name for part in parts if isinstance(part, nodes.Name | nodes.NSRef) and not _is_read(part))
    if not bound:
        return Parsed(tree, found.names, sole_expression(tree), parts, {}, frozenset())
    bound_once = {name for name, count in bound.items() if count == 1} - found.names
    loops = list(tree.find_all(nodes.For))
    in_loops = Counter(name.name for loop in loops for name in _names_in(loop.target))
    inlined = _inline_variables(tree, bound_once)
    loop_lists = {
        loop.target.name: loop.iter
        for loop in loops
        if isinstance(loop.target, nodes.Name) and loop.target.name in bound_once
    }
    unfollowed = frozenset(bound - in_loops) - inlined
    return Parsed(tree, found.names.difference(bound), None, list(tree.find_all(nodes.Expr)), loop_lists, unfollowed)


def _is_read(name: nodes.Node) -> bool:
    return isinstance(name, nodes.Name) and name.ctx == "load"


def _names_in(part: nodes.Node) -> list[nodes.Name]:
    return [part] if isinstance(part, nodes.Name) else list(part.find_all(nodes.Name))


class _Inlining(NodeTransformer):
    def __init__(self) -> None:
        self.values: dict[str, nodes.Node] = {}

    def visit_Name(self, name: nodes.Name) -> nodes.Node:
        return self.values.get(name.name, name)


def _inline_variables(tree: nodes.Template, candidates: set[str]) -> set[str]:
    """After `{% set has = x is defined %}`, make `{% if has %}` the test itself. Gives the variables so replaced."""
    inlining = _Inlining()
    for statement in tree.body:
        match inlining.visit(statement):
            case nodes.Assign(target=nodes.Name(name=name), node=value) if name in candidates:
                if len(list(value.find_all(nodes.Node))) <= _LARGEST_INLINED:
                    inlining.values[name] = value
    return set(inlining.values)


def literal(value: nodes.Node) -> Json:
    """The value of a constant or of a list of constants, else UNKNOWN."""
    match value:
        case nodes.Const():
            return value.value
        case nodes.Neg(node=nodes.Const(value=int() | float() as number)):
            return -number
        case nodes.List() | nodes.Tuple():
            items = [literal(item) for item in value.items]
            return UNKNOWN if UNKNOWN in items else items
    return UNKNOWN


def keyword(applied: nodes.Filter, name: str) -> nodes.Node | None:
    return next((argument.value for argument in applied.kwargs if argument.key == name), None)


def spelt(value: nodes.Node) -> str:
    """An expression as a message shows it."""
    match value:
        case nodes.Name():
            return value.name
        case nodes.Getattr():
            return f"{spelt(value.node)}.{value.attr}"
        case nodes.Getitem():
            return f"{spelt(value.node)}[{spelt(value.arg)}]"
        case nodes.Filter() if value.node:
            return f"{spelt(value.node)} | {value.name}"
    return "…" if (constant := literal(value)) is UNKNOWN else repr(constant)
