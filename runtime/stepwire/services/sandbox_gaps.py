"""Finds the Python in a code node that the sandbox cannot run, by asking the sandbox itself.

The node's code is never run. It is only compiled, and each import, built-in, attribute and call in it is tried as a
*probe*: a line of our own with the same names, and stand-ins for the values. So the findings follow its version.
"""

from __future__ import annotations

import ast
import builtins
import os
import re
import warnings
from collections.abc import Callable, Collection, Iterator
from functools import cache, lru_cache, partial
from itertools import islice
from pkgutil import resolve_name
from typing import NamedTuple, TypeAlias, TypeGuard

from pydantic_monty import Monty, MontyError, MontyRuntimeError, MontySyntaxError

from stepwire.services.python_names import bound_names
from stepwire.services.sandbox import first_process

_MOST_PROBES = 500
_SAMPLES = {
    "builtins.str": "'a'",
    "builtins.bytes": "b'a'",
    "builtins.int": "(1)",
    "builtins.float": "(1.5)",
    "builtins.list": "[1]",
    "builtins.tuple": "(1,)",
    "builtins.dict": "{'a': 1}",
    "builtins.set": "{1}",
    "re.Pattern": "re.compile('a')",
    "re.Match": "re.match('a', 'a')",
    "datetime.datetime": "datetime.datetime(2000, 1, 1)",
    "datetime.date": "datetime.date(2000, 1, 1)",
    "datetime.timedelta": "datetime.timedelta(1)",
    "decimal.Decimal": "decimal.Decimal(1)",
    "pathlib.Path": "pathlib.Path('a')",
    "collections.Counter": "collections.Counter('a')",
    "collections.deque": "collections.deque([1])",
}
"""A value of each common type. A variable's type is not known, so a method is tried on all that have it in Python."""
_GAP = re.compile(
    r"^(ModuleNotFoundError|ImportError|NameError|NotImplementedError|PermissionError)"
    r"|^AttributeError: .* has no attribute '(?P<name>\w+)'"
    r"|not (yet )?(supported|implemented) (in|yet)|unexpected keyword|takes no keyword"
)
"""The errors that no other arguments would avoid."""


class Gap(NamedTuple):
    line: int
    what: str
    """As it reads after "The sandbox cannot run"."""


class _Fault(NamedTuple):
    line: int
    message: str


_Ask: TypeAlias = Callable[[str], _Fault | None]


@lru_cache(maxsize=1024)
def gaps(source: str, inputs: frozenset[str]) -> list[Gap]:
    """Empty for code that Python itself cannot parse."""
    if first_process() != os.getpid():
        return []
    try:
        with warnings.catch_warnings(action="ignore"):
            probes = _Probes(ast.parse(source), inputs)
        with Monty(request_timeout=5) as pool:
            return _gaps(source, probes, cache(partial(_fault_of, pool)))
    except (SyntaxError, ValueError, RecursionError, MemoryError, MontyError, OSError):
        return []  # Running the node will tell.


def _gaps(source: str, uses: _Probes, ask: _Ask) -> list[Gap]:
    found: dict[str, Gap] = {}
    # The code is compiled whole before the first line stops it.
    if (fault := ask(f"raise KeyError\n{source}")) and fault.line > 1:
        what = re.sub(r"^NotImplementedError: .*? support ", "", fault.message)
        found[what] = Gap(fault.line - 1, what if what != fault.message else f"this line ({what})")
    for line, what, probes in islice(uses, _MOST_PROBES):
        is_new = what not in found and all(gap.line != line for gap in found.values())
        if is_new and probes and all(_is_gap(ask(probe), probe) for probe in probes):
            found[what] = Gap(line, what)
    return sorted(found.values())


def _fault_of(pool: Monty, code: str) -> _Fault | None:
    with pool.checkout(limits={"max_feed_duration_secs": 1, "max_memory": 100_000_000}) as session:
        try:
            session.feed_run(code, print_callback=lambda *_: None)
        except (MontyRuntimeError, MontySyntaxError) as error:
            return _Fault(frames[-1].line if (frames := error.traceback()) else 0, error.display("type-msg"))
    return None


def _is_gap(fault: _Fault | None, probe: str) -> bool:
    """An attribute that the probe does not name is one that a stand-in lacks."""
    if fault is None or fault.line <= probe.count("\n"):  # The import before it, which has a probe of its own.
        return False
    found = _GAP.search(fault.message)
    return bool(found and (not found["name"] or f".{found['name']}" in probe))


class _Probes:
    """Gives (line, what it uses, probes). The sandbox lacks it if all of the probes fail."""

    def __init__(self, tree: ast.Module, inputs: Collection[str]) -> None:
        self._parts = list(ast.walk(tree))
        self._own = {*inputs, *bound_names(tree)}
        self._functions = {one.name for one in self._parts if isinstance(one, ast.FunctionDef)}
        attributes = (one for one in self._parts if isinstance(one, ast.Attribute))
        self._fields = {one.attr for one in attributes if type(one.ctx) is ast.Store} | _members(self._parts)
        """Those of the code's own classes."""
        self._imports: dict[str, str] = {}
        """The statement that gives each imported name."""

    def __iter__(self) -> Iterator[tuple[int, str, list[str]]]:
        guarded = {id(one) for part in self._parts if _catches_imports(part) for one in part.body}
        for part in self._parts:
            if isinstance(part, ast.Import | ast.ImportFrom):
                for alias in part.names:
                    statement = _import_of(part, alias)
                    self._imports[(alias.asname or alias.name).partition(".")[0]] = statement
                    if id(part) not in guarded:
                        yield part.lineno, f"`{statement}`", [statement]
        called = {id(part.func) for part in self._parts if isinstance(part, ast.Call)}
        for part in self._parts:
            if isinstance(part, ast.Call):
                shown, given = self._arguments(part)
                yield from self._of_use(part.func, shown, given)
            elif isinstance(part, ast.Name | ast.Attribute) and type(part.ctx) is ast.Load and id(part) not in called:
                yield from self._of_use(part, "", "")

    def _of_use(self, part: ast.expr, shown: str, given: str) -> Iterator[tuple[int, str, list[str]]]:
        root = part
        while isinstance(root, ast.Attribute):
            root = root.value
        name, path = root.id if isinstance(root, ast.Name) else "", ast.unparse(part)
        if name in self._imports:
            yield part.lineno, f"`{path}{shown}`", [f"{self._imports[name]}\n{path}{given}"]
        elif name in vars(builtins) and name not in self._own:
            yield part.lineno, f"`{path}{shown}`", [path + given]
        elif isinstance(part, ast.Attribute) and part.attr not in self._fields:
            if not given and isinstance(part.value, ast.Call):  # Likely a field, as in `uuid4().hex`.
                return
            samples = [(kind, sample) for kind, sample in _SAMPLES.items() if hasattr(resolve_name(kind), part.attr)]
            probes = [f"{_importing(kind)}{sample}.{part.attr}{given}" for kind, sample in samples]
            yield part.lineno, f"`.{part.attr}{shown}`" + ("" if given else " without calling it"), probes

    def _arguments(self, call: ast.Call) -> tuple[str, str]:
        """As a message shows them, and as stand-ins."""
        named = [(f"{one.arg}=", one.value) for one in call.keywords if one.arg]
        given = [(prefix, self._stand_in(value)) for prefix, value in [*(("", one) for one in call.args), *named]]
        shown = [prefix + ("a function" if value.startswith("lambda") else "…") for prefix, value in given]
        return f"({', '.join(shown)})", f"({', '.join(prefix + value for prefix, value in given)})"

    def _stand_in(self, value: ast.expr) -> str:
        match value:
            case ast.Lambda():
                return "lambda *_: 'a'"
            case ast.Name(id=name) if name in self._functions:
                return "lambda *_: 'a'"
            case ast.Constant(value=int() | float()):
                return "0"
        return "'0'"


def _members(parts: list[ast.AST]) -> set[str]:
    names: set[str] = set()
    for part in parts:
        if isinstance(part, ast.ClassDef):
            names |= bound_names(part)
        elif isinstance(part, ast.Call) and ast.unparse(part.func).lower().endswith("namedtuple"):
            names.update(re.findall(r"\w+", ast.unparse(part)))
    return names


def _import_of(statement: ast.Import | ast.ImportFrom, alias: ast.alias) -> str:
    if isinstance(statement, ast.Import):
        return f"import {ast.unparse(alias)}"
    return f"from {'.' * statement.level}{statement.module or ''} import {ast.unparse(alias)}"


def _importing(kind: str) -> str:
    return "" if kind.startswith("builtins") else f"import {kind.partition('.')[0]}\n"


def _catches_imports(part: ast.AST) -> TypeGuard[ast.Try]:
    """Such code has its own answer to a missing module."""
    handlers = part.handlers if isinstance(part, ast.Try) else []
    return any(one.type and re.search("ImportError|ModuleNotFoundError", ast.unparse(one.type)) for one in handlers)
