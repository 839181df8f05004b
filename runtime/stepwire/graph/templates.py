"""Templates and expressions: parsed once, compiled when first used, and rendered against a lookup of names."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, TypeAlias

from jinja2 import TemplateSyntaxError, meta, nodes
from jinja2.nodes import EvalContext
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.utils import missing
from jinja2.visitor import NodeTransformer

from stepwire.errors import Failure
from stepwire.graph.growth import Allowance, joined
from stepwire.graph.sandbox import (
    CALLED,
    CONCATENATED,
    COUNTED,
    ENVIRONMENT,
    FACTOR,
    FINISHED,
    FUNCTIONS,
    LAZY,
    SHORT,
    SMALL,
    plain,
    written,
)
from stepwire.values import GrowingDict, GrowingList, Json, brief, detached

MISSING: Any = missing
Lookup: TypeAlias = Callable[[str], Json]
"""Gives a name's value, or MISSING."""

MAX_TOKENS = 50_000

_OPENING = re.compile(r"\{[{%#]")
_PATH = re.compile(r"\{\{ *(?!(?:[Tt]rue|[Ff]alse|[Nn]one|not)\b)([^\W\d]\w*(?:\.[^\W\d]\w*)*) *\}\}")
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Block)


class _Names(Context, Allowance):
    """Jinja's context without its set-up, which would cost more than most expressions."""

    environment = ENVIRONMENT
    eval_ctx = EvalContext(ENVIRONMENT)

    def __init__(self, lookup: Lookup) -> None:
        self.resolve_or_missing = lookup  # type: ignore[method-assign,assignment]
        self.vars, self.exported_vars = {}, set()


class _Bounding(NodeTransformer):
    """Passes what a template builds through the filters that bound it."""

    def __init__(self, has_variables: bool) -> None:
        self._has_variables = has_variables

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.Concat):
            return _filtered(CONCATENATED, *node.nodes)
        if isinstance(node, nodes.Filter) and (node.name in LAZY or node.name == "first"):
            if isinstance(node.node, nodes.Filter) and node.node.name == FINISHED:
                node.node = node.node.node  # Within a chain, items past the one that is wanted are not looked at.
            return _filtered(FINISHED, node) if node.name in LAZY else node
        if isinstance(node, nodes.Mul):
            sides = node.left, node.right
            node.left, node.right = (one if isinstance(one, nodes.Const) else _filtered(FACTOR, one) for one in sides)
        elif isinstance(node, nodes.For):
            node.iter = _filtered(COUNTED, node.iter)
        elif isinstance(node, nodes.Assign):
            node.node = _filtered(SHORT, node.node)
        elif self._has_variables and isinstance(node, nodes.List | nodes.Dict | nodes.Tuple):
            # `[a, a]` doubles what a variable stands for, and takes no memory until it is compared or written.
            return _filtered(SMALL, node) if len(node.items) > 1 and getattr(node, "ctx", "load") == "load" else node
        return node


def _filtered(name: str, value: nodes.Node, *args: nodes.Node) -> nodes.Filter:
    return nodes.Filter(value, name, list(args), [], None, None, lineno=1, environment=ENVIRONMENT)


class Template:
    """A setting's text. Make one with `template` or `expression`; bad syntax is a `template` Failure."""

    def __init__(self, source: str, *, bare: bool = False) -> None:
        self.source, self.bare = source, bare
        path = _PATH.fullmatch("{{" + source + "}}" if bare else source)
        self.path = tuple(path[1].split(".")) if path else None
        """Set where the template only fetches a value, as most do. Those need neither parsing nor compiling."""
        self._tree: nodes.Template | None = None
        self._has_calls = False
        self._pieces = None if self.path or bare else _pieces(source)
        try:
            if self._pieces:
                self.names = frozenset(piece[0] for piece in self._pieces if type(piece) is tuple)
            else:
                self.names = frozenset(self.path[:1]) if self.path else self._find_names()
        except TemplateSyntaxError as error:
            line = f" (line {error.lineno})" if "\n" in source else ""
            raise Failure("template", f"Bad syntax in {brief(source)}{line}: {error.message}") from None
        except ValueError:
            raise Failure("template", f"{brief(source)} holds a number with too many digits.") from None
        except RecursionError:
            raise Failure("template", f"{brief(source)} is nested too deeply.") from None

    def parse(self) -> nodes.Template:
        """A syntax tree for the caller to keep. That of a bare expression is as if it stood in {{ }}."""
        if self._tree and not self._has_calls:
            tree, self._tree = self._tree, None
            return tree
        if self.path or self._pieces:
            parts = self._pieces or [self.path]
            return nodes.Template([nodes.Output([_tree_of(part) for part in parts])])
        if len(self.source) > MAX_TOKENS:
            tokens = ENVIRONMENT.lexer.tokenize(self.source, state="variable" if self.bare else None)
            if any(islice(tokens, MAX_TOKENS, None)):
                limit = f"{MAX_TOKENS:,} names, numbers and signs"
                raise Failure("template", f"{brief(self.source)} has more than the limit of {limit}. Use a loop.")
        if not self.bare:
            return ENVIRONMENT.parse(self.source)
        if self.source.lstrip().startswith("{{"):
            raise TemplateSyntaxError("this is a bare expression, so leave out the {{ }}", 1)
        parser = Parser(ENVIRONMENT, self.source, state="variable")
        tree = nodes.Template([nodes.Output([parser.parse_expression()])], lineno=1)
        if not parser.stream.eos:
            hint = "; to compare, write ==" if parser.stream.current.type == "assign" else ""
            parser.fail(f"unexpected {parser.stream.current.value!r}{hint}")
        tree.set_environment(ENVIRONMENT)
        return tree

    def _find_names(self) -> frozenset[str]:
        tree = self._tree = self.parse()
        names, only_output = set(), True
        for node in tree.find_all(nodes.Node):
            if isinstance(node, nodes.Name):
                names.add(node.name)
            elif isinstance(node, nodes.Call):
                self._has_calls = True  # They are renamed, so this tree serves only for compiling.
                if isinstance(node.node, nodes.Getattr):
                    node.node.attr = CALLED + node.node.attr
                elif isinstance(node.node, nodes.Name) and CALLED + node.node.name in FUNCTIONS:
                    node.node.name = CALLED + node.node.name
            elif isinstance(node, nodes.Filter | nodes.Test):
                known = ENVIRONMENT.filters if isinstance(node, nodes.Filter) else ENVIRONMENT.tests
                if node.name not in known:
                    raise TemplateSyntaxError(f"no {type(node).__name__.lower()} is named '{node.name}'", node.lineno)
            elif isinstance(node, _OTHER_FILES):
                raise TemplateSyntaxError("a template cannot use other files", node.lineno)
            elif isinstance(node, nodes.Stmt) and not isinstance(node, nodes.Output):
                only_output = False
        self._has_variables = not only_output
        self._calls_functions = not names.isdisjoint(FUNCTIONS)
        if not only_output:
            names = meta.find_undeclared_variables(tree) - _set_in_branches(tree)
        return frozenset(names).difference(FUNCTIONS)

    @cached_property
    def _compiled(self) -> tuple[Callable[[Context], Iterator[str]], bool]:
        tree, source = _Bounding(self._has_variables).visit(self._tree or self.parse()), self.source
        self._tree = None
        parts = tree.body[0].nodes if len(tree.body) == 1 and isinstance(tree.body[0], nodes.Output) else []
        whole = self.bare or (source.startswith("{{") and source.endswith("}}"))
        keeps_type = whole and len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData)
        if keeps_type:
            tree = nodes.Template([nodes.Assign(nodes.Name("_value", "store"), parts[0], lineno=1)], lineno=1)
            tree.set_environment(ENVIRONMENT)
        return ENVIRONMENT.from_string(tree).root_render_func, keeps_type

    def render(self, lookup: Lookup) -> Json:
        try:
            if self.path:
                return _fetched(self.path, lookup)
            if self._pieces:
                return joined(one if type(one) is str else written(_fetched(one, lookup)) for one in self._pieces)
            produce, keeps_type = self._compiled
            names = _Names((lambda name: FUNCTIONS.get(name) or lookup(name)) if self._calls_functions else lookup)
            if not keeps_type:
                return joined(produce(names))
            next(produce(names), None)
            return plain(names.vars["_value"])
        except Exception as error:
            kind = error.kind if isinstance(error, Failure) else "template"
            raise Failure(kind, f"In {brief(self.source)}: {str(error) or type(error).__name__}") from None


def _set_in_branches(tree: nodes.Template) -> set[str]:
    """Variables that begin at a `set` under an `if`. Jinja counts them as read, even where every branch sets them."""
    in_branches = {id(part) for choice in tree.find_all(nodes.If) for part in (*choice.body, *choice.else_)}
    is_own: dict[str, bool] = {}
    for node in tree.find_all((nodes.Name, nodes.Assign, nodes.AssignBlock)):
        if isinstance(node, nodes.Name):
            is_own.setdefault(node.name, False)
        elif id(node) in in_branches:
            for name in sorted(node.find_all(nodes.Name), key=lambda name: name.ctx != "load"):
                is_own.setdefault(name.name, name.ctx != "load")
    return {name for name, own in is_own.items() if own}


def _pieces(source: str) -> list[Any] | None:
    """Its texts and paths, if it only puts values into text, as most prompts do. Those too need no parsing."""
    parts = _PATH.split(source)
    if "\r" in source or any(_OPENING.search(text + "{") for text in parts[:-1:2]) or _OPENING.search(parts[-1]):
        return None
    return [tuple(part.split(".")) if place % 2 else part for place, part in enumerate(parts) if part]


def _tree_of(piece: Any) -> nodes.Expr:
    if isinstance(piece, str):
        return nodes.TemplateData(piece)
    tree: nodes.Expr = nodes.Name(piece[0], "load")
    for field in piece[1:]:
        tree = nodes.Getattr(tree, field, "load")
    return tree


def _fetched(path: tuple[str, ...], lookup: Lookup) -> Json:
    value = lookup(path[0])
    if value is MISSING:
        return plain(ENVIRONMENT.undefined(name=path[0]))
    for field in path[1:]:
        value = ENVIRONMENT.getattr(value, field)
    kind = type(value)
    if kind is GrowingList or kind is GrowingDict:
        value.check_size()
        return detached(value)
    return plain(value) if kind is ENVIRONMENT.undefined else value


@lru_cache(maxsize=65_536)
def template(source: str) -> Template | None:
    """None for plain text."""
    return Template(source) if _OPENING.search(source) else None


@lru_cache(maxsize=65_536)
def expression(source: str) -> Template:
    return Template(source, bare=True)


def render(setting: Json, lookup: Lookup) -> Json:
    """Render text, and lists and objects item by item."""
    if type(setting) is str:
        parsed = template(setting)
        return setting if parsed is None else parsed.render(lookup)
    if type(setting) is dict:
        return {key: render(item, lookup) for key, item in setting.items()}
    if type(setting) is list:
        return [render(item, lookup) for item in setting]
    return setting


def texts_in(setting: Json, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Every text in a value, with the keys and indices that lead to it."""
    if isinstance(setting, str):
        yield path, setting
    elif isinstance(setting, dict | list):
        for key, item in setting.items() if isinstance(setting, dict) else enumerate(setting):
            yield from texts_in(item, (*path, key))
