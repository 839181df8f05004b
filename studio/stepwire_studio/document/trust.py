"""What a graph would be able to do on this machine, and which of that its user has allowed.

Nothing here runs or imports anything: it is all read from the files. Whatever the user sets up in the studio is
allowed by that act. Whatever arrives by opening, pasting or a change on disk has to be asked for.
"""

import ast
import json
import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from PySide6.QtCore import QObject

from stepwire.errors import UsageError
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.nesting import walk
from stepwire.graph.file import read_json
from stepwire.graph.registry import type_in
from stepwire.home import config_folder, write_atomically
from stepwire.values import Json
from stepwire.values.updates import as_dict, as_list
from stepwire_studio.document.document import Document

_FORMAT = 1
_ANY_VERSION = "*"
_WEB_SEARCH = "web_search"
_SCRIPTS = (".py", ".js", ".mjs", ".ts", ".sh", ".bat", ".ps1")


class Power(NamedTuple):
    """One thing that a graph could do. Its description is both what the user reads and the key of the stored answer."""

    description: str
    code: Path | None = None
    """The file that would run, whose content is part of what is allowed."""


def powers(data: dict[str, Json], folder: Path) -> list[Power]:
    return list(dict.fromkeys(power for _, level in walk(data, folder) for power in _own(level.graph, level.folder)))


def _place(folder: Path, name: object) -> Path:
    return Path(os.path.normpath(folder.absolute() / str(name).replace("\\", "/")))


def _own(graph: GraphIndex, folder: Path) -> Iterator[Power]:
    for source in graph.mapped("tools").values():
        if python := as_dict(source).get("python"):
            yield Power(f"Run the Python in {_place(folder, python)}", _place(folder, python))
        server = as_dict(as_dict(source).get("mcp"))
        if command := server.get("command"):
            settings = [f"{name}={value}" for name, value in as_dict(server.get("env")).items()]
            words = [str(command), *map(str, as_list(server.get("args")))]
            places = (_place(folder, word) for word in words if word.endswith(_SCRIPTS))
            script = next(places, None)
            yield Power(f"Start the program {shlex.join([*settings, *words])}", script)
        if url := server.get("url"):
            headers = ", ".join(f"{name}: {value}" for name, value in as_dict(server.get("headers")).items())
            yield Power(f"Connect to the server at {url}" + (f", sending {headers}" if headers else ""))
    yield from (Power(f"Read the secret {name}") for name in graph.listed("secrets"))
    if any(map(_searches_the_web, graph.nodes.values())):
        yield Power("Search the web")
    access = graph.mapped("access")
    if access.get("folder") is not None:
        yield Power(f"Read and write files in {_place(folder, access['folder'])}")
    for host in map(str, as_list(access.get("hosts"))):
        if host == "*":
            yield Power("Reach any public host")
        else:
            yield Power(f"Reach the host {host[:-2]} on any port" if host.endswith(":*") else f"Reach the host {host}")


def _searches_the_web(node: dict[str, Json]) -> bool:
    model = type_in(node) if _WEB_SEARCH in repr(node) else None
    return model is not None and any(named.text == _WEB_SEARCH for named in model.marked_texts(node, "tool"))


def _version(power: Power) -> str:
    """A digest of the file that would run, and of the Python neighbours that it imports."""
    if power.code is None:
        return _ANY_VERSION
    digest, files = sha256(), [power.code]
    for file in files:
        with suppress(OSError, SyntaxError, ValueError, RecursionError):
            digest.update(sha256(source := file.read_bytes() if file.is_file() else b"").digest())
            for name in _imported(ast.parse(source)):
                found = [power.code.with_name(f"{name}.py"), *sorted((power.code.parent / name).rglob("*.py"))]
                files += [other for other in found if other not in files and other.is_file()]
    return digest.hexdigest()


def _imported(tree: ast.AST) -> Iterator[str]:
    for statement in ast.walk(tree):
        if isinstance(statement, ast.ImportFrom) and statement.module:
            yield statement.module.partition(".")[0]
        elif isinstance(statement, ast.Import | ast.ImportFrom):
            yield from (alias.name.partition(".")[0] for alias in statement.names)


def _record_of(graph_file: Path) -> Path:
    """A file for each graph, so that two studios never overwrite each other's answers."""
    return config_folder() / "trust" / f"{sha256(os.fsencode(graph_file.resolve())).hexdigest()[:32]}.json"


class Trust(QObject):
    def __init__(self, document: Document) -> None:
        super().__init__(document)
        self._document = document
        self._allowed: dict[str, str] = {}
        """The version allowed, by description."""
        with suppress(UsageError, KeyError, TypeError, ValueError):  # A record that cannot be read allows nothing.
            if document.path and (record := read_json(_record_of(document.path)))["format"] == _FORMAT:
                self._allowed = dict(record["allowed"])
        document.authored.connect(self._allow_authored)
        document.saved.connect(self._store_if_possible)

    def pending(self) -> dict[Power, str]:
        """What the graph can do and is not yet allowed to, with the version of each as it is now."""
        found = {power: _version(power) for power in self._unsettled(self._document.data)}
        return {power: version for power, version in found.items() if self._allowed.get(power.description) != version}

    def is_known(self, power: Power) -> bool:
        return power.description in self._allowed

    def allow(self, versions: dict[Power, str], later_edits_too: bool = False) -> None:
        for power, version in versions.items():
            self._allowed[power.description] = _ANY_VERSION if later_edits_too else version
        self._store_if_possible()

    def _unsettled(self, data: dict[str, Json]) -> list[Power]:
        found = powers(data, self._document.folder)
        return [power for power in found if self._allowed.get(power.description) != _ANY_VERSION]

    def _allow_authored(self, before: dict[str, Json]) -> None:
        """Allow what the user just set up, if all else was allowed. Editing a stranger's command is not consent."""
        old = powers(before, self._document.folder)
        if all(map(self.is_known, old)):
            added = {
                power.description for power in powers(self._document.data, self._document.folder) if power not in old
            }
            self._allowed = dict.fromkeys(added, _ANY_VERSION) | self._allowed

    def _store_if_possible(self) -> None:
        """If this fails, the question is merely asked again next time."""
        if not (path := self._document.path) or not self._allowed:
            return
        present = {power.description for power in powers(self._document.data, self._document.folder)}
        allowed = {name: version for name, version in self._allowed.items() if name in present}
        with suppress(OSError):
            _record_of(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            record = {"format": _FORMAT, "graph": str(path), "allowed": allowed}
            write_atomically(_record_of(path), json.dumps(record, indent=2).encode(), private=True)
