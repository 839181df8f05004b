"""A digest of the code that decides what a tool does, so that a rerun repeats just the calls that an edit touched.

In doubt, code counts: repeating a call is better than reusing a wrong answer.
"""

from __future__ import annotations

import ast
import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from pathlib import Path
from types import CodeType, FunctionType

from stepwire.errors import Failure
from stepwire.services.tools.outline import SCOPES, Outline, in_scope, names_bound
from stepwire.services.tools.sources import Sources
from stepwire.values import digest

_EVERYTHING = "*"
_ON_IMPORT = ""
_REFLECTIVE = {"globals", "eval", "exec", "vars"}


class _Piece:
    """A top-level statement."""

    def __init__(self, statement: ast.stmt) -> None:
        self.statement = statement
        self.text: str | None = None
        self.imports: list[ast.Import | ast.ImportFrom] = []
        self.declares_global: list[str] = []
        self.uses: set[tuple[str, str]] = set()
        """Each name, with the attribute taken of it or _EVERYTHING."""
        taken = {}
        for node in ast.walk(statement):
            match node:
                case ast.Attribute(ast.Name() as name, attribute):
                    taken[name] = attribute
                case ast.Name(name):
                    self.uses.add((name, taken.get(node, _EVERYTHING)))
                case ast.Import() | ast.ImportFrom():
                    self.imports.append(node)
                case ast.Global(names):
                    self.declares_global += names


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
        for name in names - {_EVERYTHING}:
            index[name].append(piece)
    return dict(index)


def _acts_on_import(statement: ast.stmt) -> bool:
    match statement:
        case ast.Import() | ast.ImportFrom():
            return any(alias.name == "*" for alias in statement.names)
        case ast.Assign(targets):
            return any(isinstance(target, ast.Subscript | ast.Attribute) for target in targets)
        case ast.AnnAssign() | ast.Expr(ast.Constant()):
            return False
    return True


def file_version(sources: Sources, path: Path, function: str) -> str:
    """Covers the function and whatever it uses in its file and that file's neighbours."""
    texts: dict[Path, dict[int, str]] = defaultdict(dict)
    pending, seen = [(path, function, _EVERYTHING)], set()
    while pending:
        if (wanted := pending.pop()) in seen:
            continue
        seen.add(wanted)
        file, name, attribute = wanted
        try:
            index = _index(sources.outline(file))
        except Failure:
            texts[file][-1] = "unreadable"
            continue
        pending.append((file, _ON_IMPORT, _EVERYTHING))
        for piece in index.get(name, ()):
            is_import = piece.statement in piece.imports
            if not is_import:
                piece.text = piece.text or ast.dump(piece.statement)
                texts[file][id(piece)] = piece.text
                pending += [(file, used, taken) for used, taken in piece.uses]
                if any(used in _REFLECTIVE for used, _ in piece.uses):
                    pending.append((file, _EVERYTHING, _EVERYTHING))
            for found in (found for statement in piece.imports for found in sources.imports(statement, file)):
                if is_import and name not in (found.name, _EVERYTHING):
                    continue
                texts[file][hash(found[:3])] = repr(found[:3])
                plain = is_import and name != _EVERYTHING and len(found.files) == 1
                pending += [(other, _ON_IMPORT, _EVERYTHING) for other in found.files]
                if found.member:
                    pending += [(other, found.member, attribute) for other in found.files[-1:]]
                else:
                    pending += [(other, attribute if plain else _EVERYTHING, _EVERYTHING) for other in found.files]
        for piece in index.get(_ON_IMPORT, ()) if name else ():
            for found in (found for statement in piece.imports for found in sources.imports(statement, file)):
                if found.name == "*":
                    pending += [(other, name, attribute) for other in found.files]
    return digest(sorted(_in_order(sources, file, found) for file, found in texts.items()))


def _in_order(sources: Sources, file: Path, texts: dict[int, str]) -> list[str]:
    """Statements in the order in which they run, then the imports."""
    if -1 in texts:
        return [file.name]
    pieces = _index(sources.outline(file))[_EVERYTHING]
    ordered = [(piece, texts.pop(id(piece))) for piece in pieces if id(piece) in texts]
    return [file.name, *(text for _, text in ordered), *sorted(texts.values())]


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
