"""The syntax trees of a node's templates."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from jinja2 import nodes

from stepwire.errors import Failure
from stepwire.graph.settings import SettingPath, Source
from stepwire.graph.templates import expression, sole_expression, template
from stepwire.graph.validation import SECRET
from stepwire.values import Json

UNKNOWN: Json = object()
"""Stands for a value that only a real run would tell."""
DEFAULT = ("default", "d")
"""The names of the filter that gives a stand-in for a missing value."""


class Parsed(NamedTuple):
    tree: nodes.Template
    names: frozenset[str]
    """The state keys that it reads, without any that it also binds itself."""
    whole: nodes.Expr | None
    """The expression, where the text is exactly one and so keeps its type."""
    parts: list[nodes.Expr]
    """Every expression in it, outermost first."""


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
    every = list(tree.find_all(nodes.Expr))
    bound = {name.name for name in every if isinstance(name, nodes.Name) and name.ctx != "load"}
    return Parsed(tree, found.names - bound, sole_expression(tree), every)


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
