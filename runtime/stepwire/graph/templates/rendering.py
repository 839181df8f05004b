"""Parses, compiles and renders templates.

Jinja takes about a millisecond to compile one, which would be most of a step's time. So the two commonest kinds never
reach it: a *path* such as `{{ order.id }}`, and a text made only of *pieces*, each a path or plain text. Any other
template is parsed when the graph is loaded, and compiled when it is first rendered.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import Any, TypeAlias

from jinja2 import TemplateSyntaxError, meta, nodes
from jinja2.nodes import EvalContext
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.utils import missing

from stepwire.errors import Failure
from stepwire.graph.templates.environment import ENVIRONMENT
from stepwire.graph.templates.limits import Allowance, joined
from stepwire.graph.templates.results import plain, written
from stepwire.graph.templates.rewriting import FUNCTIONS, AddChecks, alias, mark_call, without_alias
from stepwire.values import GrowingDict, GrowingList, Json, brief, detached

MISSING: Any = missing
Lookup: TypeAlias = Callable[[str], Json]
"""Gives a name's value, or MISSING."""
_Path: TypeAlias = tuple[str, ...]

MAX_TOKENS = 50_000

_OPENING = re.compile(r"\{[{%]")
_PATH = re.compile(r"\{\{ *(?!(?:[Tt]rue|[Ff]alse|[Nn]one|not)\b)([^\W\d]\w*(?:\.[^\W\d]\w*)*) *\}\}")
_TEXT_MIX_UP = re.compile(r"\bstr\b|string formatting|slice indices|'in <string>'|incomplete format")
_RARE_SPACES = [chr(code) for code in (*range(0x2000, 0x200B), *range(0x1C, 0x20))]
_OTHER_FILES = (nodes.Include, nodes.Import, nodes.FromImport, nodes.Extends, nodes.Block)


class _Rendering(Context, Allowance):
    """The Jinja context of one rendering. It skips Context's set-up, which costs more than most expressions."""

    environment = ENVIRONMENT
    eval_ctx = EvalContext(ENVIRONMENT)

    def __init__(self, lookup: Lookup) -> None:
        self.resolve_or_missing = lookup  # type: ignore[method-assign,assignment]
        self.vars, self.exported_vars = {}, set()


class Template:
    """A setting's text. Make one with `template` or `expression`; bad syntax is a `template` Failure."""

    def __init__(self, source: str, *, bare: bool = False) -> None:
        self.source, self.bare = source, bare
        path = _PATH.fullmatch("{{" + source + "}}" if bare else source)
        self.path = tuple(path[1].split(".")) if path else None
        """The key and its fields, where the template is one path and nothing else."""
        self._pieces = None if self.path or bare else _split_into_pieces(source)
        self._spare_trees: list[nodes.Template] = []
        """The tree that gave the names, if that left it unchanged. The next `parse` takes it."""
        try:
            self.names = self._find_names()
            """The state keys that it reads."""
        except TemplateSyntaxError as error:
            line = f" (line {error.lineno})" if "\n" in source else ""
            raise Failure("template", f"Bad syntax in {brief(source)}{line}: {error.message}") from None
        except ValueError:
            raise Failure("template", f"{brief(source)} holds a number with too many digits.") from None
        except RecursionError:
            raise Failure("template", f"{brief(source)} is nested too deeply.") from None

    def parse(self) -> nodes.Template:
        """A new syntax tree. That of a bare expression is as if it stood in {{ }}."""
        if pieces := [self.path] if self.path else self._pieces:
            return nodes.Template([nodes.Output([_tree_of(piece) for piece in pieces])])
        with suppress(IndexError):
            return self._spare_trees.pop()
        if len(self.source) > MAX_TOKENS:
            tokens = ENVIRONMENT.lexer.tokenize(self.source, state="variable" if self.bare else None)
            if any(islice(tokens, MAX_TOKENS, None)):
                limit = f"{MAX_TOKENS:,} names, numbers and signs"
                raise Failure("template", f"{brief(self.source)} has more than the limit of {limit}. Use a loop.")
        if not self.bare:
            return _parse_text(self.source)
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
        """Also refuses what Jinja would refuse only when rendering."""
        if pieces := [self.path] if self.path else self._pieces:
            return frozenset(piece[0] for piece in pieces if isinstance(piece, tuple))
        tree = self.parse()
        names, only_output, has_calls = set(), True, False
        for node in tree.find_all(nodes.Node):
            if isinstance(node, nodes.Name | nodes.NSRef):
                node.name = alias(node.name)
                names.add(node.name)
            elif isinstance(node, nodes.Call):
                mark_call(node)
                has_calls = True
            elif isinstance(node, nodes.Filter | nodes.Test):
                known = ENVIRONMENT.filters if isinstance(node, nodes.Filter) else ENVIRONMENT.tests
                if node.name not in known:
                    raise TemplateSyntaxError(f"no {type(node).__name__.lower()} is named '{node.name}'", node.lineno)
            elif isinstance(node, _OTHER_FILES):
                raise TemplateSyntaxError("a template cannot use other files", node.lineno)
            elif isinstance(node, nodes.Stmt) and not isinstance(node, nodes.Output):
                only_output = False
        self._has_variables = not only_output
        self._has_renamed = any(name in FUNCTIONS or name != without_alias(name) for name in names)
        if not only_output:
            names = meta.find_undeclared_variables(tree) - _set_in_branches(tree)
        if not (has_calls or self._has_renamed):
            self._spare_trees.append(tree)
        return frozenset(map(without_alias, names)).difference(FUNCTIONS)

    @cached_property
    def _compiled(self) -> tuple[Callable[[Context], Iterator[str]], bool]:
        """Jinja's function, and whether it gives a value (as the variable `_value`) in place of text."""
        tree = AddChecks(self._has_variables).visit(self.parse())
        is_whole = self.bare or (self.source.startswith("{{") and self.source.endswith("}}"))
        value = sole_expression(tree) if is_whole else None
        if value:
            tree = nodes.Template([nodes.Assign(nodes.Name("_value", "store"), value, lineno=1)], lineno=1)
        tree.set_environment(ENVIRONMENT)
        return ENVIRONMENT.from_string(tree).root_render_func, value is not None

    def render(self, lookup: Lookup) -> Json:
        try:
            if self.path:
                return _fetched(self.path, lookup)
            if self._pieces:
                return joined(one if isinstance(one, str) else written(_fetched(one, lookup)) for one in self._pieces)
            produce, keeps_type = self._compiled
            names = _Rendering(partial(_look_up_renamed, lookup) if self._has_renamed else lookup)
            if not keeps_type:
                return joined(produce(names))
            next(produce(names), None)
            return plain(names.vars["_value"])
        except Exception as error:
            kind = error.kind if isinstance(error, Failure) else "template"
            raise Failure(kind, f"In {brief(self.source)}: {_explained(error)}") from None


def _look_up_renamed(lookup: Lookup, name: str) -> Any:
    return FUNCTIONS.get(name) or lookup(without_alias(name))


def _explained(error: Exception) -> str:
    """Python's own words for a text in a number's place, or the reverse, name no cure."""
    message = str(error) or type(error).__name__
    if isinstance(error, TypeError | ValueError) and _TEXT_MIX_UP.search(message):
        return f"{message}. Write | int or | float to make a text a number, | string for the reverse, or ~ to join."
    return message


def _parse_text(source: str) -> nodes.Template:
    """Jinja would turn the CR LF of a mail or a CSV file into LF. So a rare space stands in for CR meanwhile."""
    stand_in = next((space for space in _RARE_SPACES if space not in source), "\r")
    tree = ENVIRONMENT.parse(source.replace("\r", stand_in))
    if "\r" in source:
        for part in tree.find_all(nodes.Literal):
            if isinstance(part, nodes.TemplateData):
                part.data = part.data.replace(stand_in, "\r")
            elif isinstance(part, nodes.Const) and isinstance(part.value, str):
                part.value = part.value.replace(stand_in, "\r")
    return tree


def sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    """The expression, where the tree holds exactly one and no text."""
    match tree.body:
        case [nodes.Output(nodes=[part])] if not isinstance(part, nodes.TemplateData):
            return part
    return None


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


def _split_into_pieces(source: str) -> list[str | _Path] | None:
    """Its texts and paths in order, or None if it holds anything else."""
    parts = _PATH.split(source)  # Text and path by turns. A text's last `{` would pair with the path's first.
    if any(_OPENING.search(text + "{") for text in parts[:-1:2]) or _OPENING.search(parts[-1]):
        return None
    return [tuple(part.split(".")) if place % 2 else part for place, part in enumerate(parts) if part]


def _tree_of(piece: str | _Path) -> nodes.Expr:
    if isinstance(piece, str):
        return nodes.TemplateData(piece)
    tree: nodes.Expr = nodes.Name(piece[0], "load")
    for field in piece[1:]:
        tree = nodes.Getattr(tree, field, "load")
    return tree


def _fetched(path: _Path, lookup: Lookup) -> Json:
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
