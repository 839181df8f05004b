"""The Python files in a tool's folder, as they were when first read.

A *neighbour* is a module or package in that folder, which a tool file can import as a script would.
"""

from __future__ import annotations

import ast
import io
import os
import sys
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import Failure
from stepwire.graph.file import source_path
from stepwire.graph.model import McpServer
from stepwire.services.tools.outline import Outline, outline

MAX_SOURCE_BYTES = 5_000_000
MAX_SOURCE_TOKENS = 500_000
"""Python takes up to a kilobyte to parse each, and next to nothing for long texts and comments."""


class Imported(NamedTuple):
    """One name that an import statement binds."""

    name: str
    module: str
    member: str | None
    files: list[Path]
    """The neighbouring files that it runs, outermost first. There are none for an installed module."""


class Reached(NamedTuple):
    files: set[Path]
    """A file and the neighbours that it imports, directly or not."""
    modules: set[str]
    """The other top-level modules that those import."""


def scripts_of(server: McpServer, folder: Path) -> list[Path]:
    """The files beside the graph that a server's command line names."""
    words = [word for word in (server.command or "", *server.args) if not Path(word).is_absolute()]
    # Unlike Path.is_file, this takes a word that is too long to be a path.
    found = [path for word in words if os.path.isfile(path := source_path(folder, word))]  # noqa: PTH113
    if module := module_of(server):
        top = folder / module.partition(".")[0]
        found += [path for path in (top.with_suffix(".py"), *sorted(top.rglob("*.py"))) if path.is_file()]
    return found


def module_of(server: McpServer) -> str | None:
    """What `python -m` runs."""
    module = server.args[server.args.index("-m") + 1] if "-m" in server.args[:-1] else ""
    return module if module.partition(".")[0].isidentifier() else None


class Sources:
    """Parsing, digests and imports all read through one of these, so they agree about the code."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._read: dict[Path, bytes] = {}
        self._neighbours: dict[str, bool] = {}

    def read(self, path: Path) -> bytes:
        if path not in self._read:
            try:
                if not path.is_file():
                    raise Failure("tool", f"There is no file {path}. Paths are relative to the graph file.")
                if path.stat().st_size > MAX_SOURCE_BYTES:
                    raise Failure("tool", f"{path.name} is larger than {MAX_SOURCE_BYTES:,} bytes.")
                if len(source := path.read_bytes()) > MAX_SOURCE_TOKENS and _has_too_many_tokens(source):
                    limit = f"{MAX_SOURCE_TOKENS:,} names, numbers and signs"
                    raise Failure("tool", f"{path.name} has more than the limit of {limit}. Keep data in a JSON file.")
                self._read[path] = source
            except OSError as error:
                raise Failure("tool", f"{path} cannot be read: {error.strerror}.") from None
        return self._read[path]

    def outline(self, path: Path) -> Outline:
        try:
            return outline(self.read(path))
        except SyntaxError as error:
            line = f", line {error.lineno}" if error.lineno else ""
            raise Failure("tool", f"{path.name}{line}: {error.msg}.") from None

    def changed(self) -> bool:
        """Compares the bytes, since an edit can keep both the size and the time of a file."""
        try:
            if any(path.read_bytes() != source for path, source in list(self._read.items())):
                return True
            absent = [top for top, found in list(self._neighbours.items()) if not found]
            present = {name.removesuffix(".py") for name in os.listdir(self.folder)} if absent else ()  # noqa: PTH208
        except OSError:
            return True
        return any(top in present and self._holds(top) for top in absent)

    def is_neighbour(self, module: str, importer: str | None) -> bool:
        """Whether an absolute import means a file here. As for a script, those come before installed modules.

        A file never means itself, so a tool file may be called email.py and still import email.
        """
        top = module.partition(".")[0]
        if top not in self._neighbours:
            self._neighbours[top] = self._holds(top)
        return self._neighbours[top] and importer != f"{self.folder / top}.py"

    def _holds(self, top: str) -> bool:
        if top == "stepwire":  # An export keeps the runtime beside the tools.
            return False
        place = self.folder / top
        return _module_file(place) is not None or (any(place.glob("*.py")) and not _installed(top))

    def imports(self, statement: ast.Import | ast.ImportFrom, importer: Path) -> Iterator[Imported]:
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                files = self._files(alias.name, 0, importer)
                yield Imported(alias.asname or alias.name.partition(".")[0], alias.name, None, files)
                continue
            module, level = statement.module or "", statement.level
            files = self._files(module, level, importer)
            deeper = self._files(f"{module}.{alias.name}", level, importer) if alias.name != "*" else files
            member = alias.name if deeper == files else None
            yield Imported(alias.asname or alias.name, "." * level + module, member, deeper)

    def reached_from(self, first: Path) -> Reached:
        reached, pending = Reached(set(), set()), [first]
        while pending:
            if (path := pending.pop()) in reached.files:
                continue
            reached.files.add(path)
            for found in self._every_import(path) if path.suffix == ".py" else ():
                pending += found.files
                if not found.files and found.module[0] != "." and not self.is_neighbour(found.module, str(path)):
                    reached.modules.add(found.module.partition(".")[0])
        return reached

    def _every_import(self, path: Path) -> Iterator[Imported]:
        for statement in self.outline(path).statements:
            for node in ast.walk(statement):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    yield from self.imports(node, path)

    def _files(self, module: str, level: int, importer: Path) -> list[Path]:
        if level > len(importer.parents) or not (level or self.is_neighbour(module, str(importer))):
            return []
        base = importer.parents[level - 1] if level else self.folder
        parts = [part for part in module.split(".") if part]
        found = [_module_file(base.joinpath(*parts[: count + 1])) for count in range(len(parts))]
        if level and base != self.folder:
            found.insert(0, _module_file(base))
        return [file for file in found if file]


@lru_cache(maxsize=8)
def _has_too_many_tokens(source: bytes) -> bool:
    with suppress(SyntaxError, ValueError, tokenize.TokenError):  # Parsing will say why.
        return any(islice(tokenize.tokenize(io.BytesIO(source).readline), MAX_SOURCE_TOKENS, None))
    return False


def _module_file(place: Path) -> Path | None:
    return next((file for file in (place / "__init__.py", Path(f"{place}.py")) if file.is_file()), None)


def _installed(top: str) -> bool:
    return top in sys.stdlib_module_names or ((spec := find_spec(top)) is not None and spec.origin is not None)
