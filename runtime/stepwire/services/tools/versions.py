"""A digest of the code that decides what a tool does, so that a rerun repeats just the calls that an edit touched.

A file is cut into *pieces*, its top-level statements, and indexed by the names that each piece bears on. A *use* is a
name that is wanted from a file. Starting from the tool's own name, each use reaches pieces, whose names are further
uses, in that file or through an import in a neighbour. The version is the digest of the pieces reached.

In doubt, code counts: repeating a call is better than reusing a wrong answer. The digests are recorded with runs, so
a change to how they are made stops earlier runs from being reused.
"""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.services.tools.outline import SCOPES, Outline, in_scope, names_bound
from stepwire.services.tools.sources import Imported, Sources
from stepwire.values import digest

# Keys of the index that no real name can clash with.
_EVERYTHING = "*"
_ON_IMPORT = "on import"  # Statements with effects of their own, which count for every use of the file.
_FROM_ANYWHERE = "import *"
_REFLECTIVE = {"globals", "eval", "exec", "vars"}


class _Piece:
    """A top-level statement."""

    def __init__(self, statement: ast.stmt) -> None:
        self.statement = statement
        self.is_import = isinstance(statement, ast.Import | ast.ImportFrom)
        self._imports: list[ast.Import | ast.ImportFrom] = []
        self.declares_global: list[str] = []
        self.uses: set[tuple[str, str]] = set()
        """Each name, with the attribute taken of it or _EVERYTHING."""
        taken = {}
        for node in ast.walk(statement):
            match node:
                case ast.Attribute(ast.Name() as name, attribute):
                    taken[name] = attribute
                case ast.Name(name):
                    self.uses.add((_EVERYTHING if name in _REFLECTIVE else name, taken.get(node, _EVERYTHING)))
                case ast.Import() | ast.ImportFrom():
                    self._imports.append(node)
                case ast.Global(names):
                    self.declares_global += names

    @cached_property
    def text(self) -> str:
        return ast.dump(self.statement)

    def imported(self, sources: Sources, file: Path) -> Iterator[Imported]:
        for statement in self._imports:
            yield from sources.imports(statement, file)


@lru_cache(maxsize=256)
def _index(outline: Outline) -> dict[str, list[_Piece]]:
    """The statements that bear on each name."""
    pieces = [_Piece(statement) for statement in outline.statements]
    index: dict[str, list[_Piece]] = defaultdict(list, {_EVERYTHING: pieces})
    named = {piece.statement.name: piece for piece in pieces if isinstance(piece.statement, SCOPES)}
    variables = {
        name
        for piece in pieces
        for node in in_scope(piece.statement)
        if isinstance(node, ast.Name)
        for name in names_bound(node)
    }
    for piece in pieces:
        statement = piece.statement
        names = {name for node in in_scope(statement) for name in names_bound(node)} | {*piece.declares_global}
        if isinstance(statement, SCOPES):
            # A decorator may enter the function in a table, or in a generic function, that other functions use.
            for node in (node for decorator in statement.decorator_list for node in ast.walk(decorator)):
                if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in named:
                    names.add(node.value.id)
                elif isinstance(node, ast.Name):
                    reached = {name for name, _ in named[node.id].uses} if node.id in named else {node.id}
                    names |= reached & variables
        elif _acts_on_import(statement):
            names.add(_ON_IMPORT)
        for name in names:
            index[_FROM_ANYWHERE if name == "*" else name].append(piece)
    return dict(index)


def _acts_on_import(statement: ast.stmt) -> bool:
    match statement:
        case ast.Assign(targets):
            return any(isinstance(target, ast.Subscript | ast.Attribute) for target in targets)
        case ast.Import() | ast.ImportFrom() | ast.AnnAssign() | ast.Expr(ast.Constant()):
            return False
    return True


class _Use(NamedTuple):
    file: Path
    name: str
    attribute: str = _EVERYTHING


def file_version(sources: Sources, path: Path, function: str) -> str:
    """Covers the function and whatever it uses in its file and that file's neighbours."""
    indexes: dict[Path, dict[str, list[_Piece]]] = {}
    reached: set[_Piece] = set()
    imports: set[str] = set()
    pending, seen = [_Use(path, function)], set()
    while pending:
        if (use := pending.pop()) in seen:
            continue
        seen.add(use)
        if use.file not in indexes:
            try:
                indexes[use.file] = _index(sources.outline(use.file))
            except Failure:  # Importing it will say why.
                indexes[use.file] = {}
            pending.append(_Use(use.file, _ON_IMPORT))
        index = indexes[use.file]
        for piece in index.get(use.name, ()):
            if not piece.is_import:
                reached.add(piece)
                pending += [_Use(use.file, *used) for used in piece.uses]
            for found in piece.imported(sources, use.file):
                if not piece.is_import or use.name in (found.name, _EVERYTHING):
                    imports.add(f"{use.file.name} {found.name} {found.module} {found.member}")
                    pending += _through(found, use.attribute if piece.is_import else _EVERYTHING)
        for piece in index.get(_FROM_ANYWHERE, ()):
            stars = (found for found in piece.imported(sources, use.file) if found.name == "*")
            pending += [use._replace(file=file) for found in stars for file in found.files]
    code = [
        [file.name, *(piece.text for piece in index.get(_EVERYTHING, ()) if piece in reached)]
        for file, index in indexes.items()
    ]
    return digest([sorted(code), sorted(imports)])


def _through(found: Imported, attribute: str) -> list[_Use]:
    """What is used in the neighbours when that attribute is taken of an imported name."""
    uses = [_Use(file, _ON_IMPORT) for file in found.files]
    if found.member:
        return uses + [_Use(file, found.member, attribute) for file in found.files[-1:]]
    is_one_module = len(found.files) == 1 and "." not in found.module.lstrip(".")
    return uses + [_Use(file, attribute if is_one_module else _EVERYTHING) for file in found.files]


def function_version(function: object) -> str:
    """For a function handed over from Python: its code, its constants and the functions of its module that it uses."""
    return digest(list(_facts(function, getattr(function, "__module__", None), set())))


def _facts(value: object, module: str | None, seen: set[int]) -> Iterator[str]:
    if isinstance(value, str | bytes | int | float | None):
        yield repr(value)
        return
    if id(value) in seen:
        return
    seen.add(id(value))
    parts: list[object] = []
    if isinstance(value, tuple):
        parts = list(value)
    elif isinstance(value, frozenset):
        parts = [*sorted(map(repr, value))]
    elif isinstance(value, CodeType):
        parts = [value.co_code, *value.co_names, *value.co_consts]
    elif isinstance(value, partial):
        module, parts = value.func.__module__, [value.func, *value.args, *value.keywords.values()]
    elif inspect.ismethod(value):
        parts = [value.__func__]
    elif isinstance(value, FunctionType) and value.__module__ == module:
        used = [value.__globals__.get(name) for name in _global_names(value.__code__)]
        closed = inspect.getclosurevars(value).nonlocals.values()
        parts = [value.__code__, *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *closed, *used]
    elif callable(value):
        parts = [getattr(value, "__qualname__", ""), getattr(value, "__wrapped__", None)]
        parts.append(inspect.getattr_static(value, "__call__", None) if type(value).__module__ == module else None)
    for part in parts:
        yield from _facts(part, module, seen)


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)
