"""Which of a graph's powers its user has allowed.

Nothing here runs or imports anything: it is all read from the files. Whatever the user sets up in the studio is
allowed by that act. Whatever arrives by opening, pasting, the Assistant or a change on disk has to be asked for.
"""

import ast
import json
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from PySide6.QtCore import QObject

from stepwire.errors import UsageError
from stepwire.graph.editing.powers import Power, powers
from stepwire.graph.file import read_json
from stepwire.home import config_folder, write_atomically
from stepwire.values import Json
from stepwire_studio.document.document import Document

_FORMAT = 1
_ANY_VERSION = "*"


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
    def __init__(self, document: Document, powers_of: Callable[[dict[str, Json], Path], list[Power]] = powers) -> None:
        """`powers_of` is for a document that is not a graph, such as an evaluation."""
        super().__init__(document)
        self._document, self._powers_of = document, powers_of
        self._allowed: dict[str, str] = {}
        """The version allowed, by description."""
        with suppress(UsageError, KeyError, TypeError, ValueError):  # A record that cannot be read allows nothing.
            if document.path and (record := read_json(_record_of(document.path)))["format"] == _FORMAT:
                self._allowed = dict(record["allowed"])
        document.authored.connect(self._allow_authored)
        document.saved.connect(self._store_if_possible)

    def pending(self, draft: dict[str, Json] | None = None) -> dict[Power, str]:
        """What the graph, or a draft of it, can do and is not yet allowed to, with the version of each as it is now."""
        found = {power: _version(power) for power in self._unsettled(draft or self._document.data)}
        return {power: version for power, version in found.items() if self._allowed.get(power.description) != version}

    def is_known(self, power: Power) -> bool:
        return power.description in self._allowed

    def allow(self, versions: dict[Power, str], later_edits_too: bool = False) -> None:
        for power, version in versions.items():
            self._allowed[power.description] = _ANY_VERSION if later_edits_too else version
        self._store_if_possible()

    def _unsettled(self, data: dict[str, Json]) -> list[Power]:
        found = self._powers_of(data, self._document.folder)
        return [power for power in found if self._allowed.get(power.description) != _ANY_VERSION]

    def _allow_authored(self, before: dict[str, Json]) -> None:
        """Allow what the user just set up, if all else was allowed. Editing a stranger's command is not consent."""
        old = self._powers_of(before, self._document.folder)
        if all(map(self.is_known, old)):
            added = {
                power.description
                for power in self._powers_of(self._document.data, self._document.folder)
                if power not in old
            }
            self._allowed = dict.fromkeys(added, _ANY_VERSION) | self._allowed

    def _store_if_possible(self) -> None:
        """If this fails, the question is merely asked again next time."""
        if not (path := self._document.path) or not self._allowed:
            return
        present = {power.description for power in self._powers_of(self._document.data, self._document.folder)}
        allowed = {name: version for name, version in self._allowed.items() if name in present}
        with suppress(OSError):
            _record_of(path).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            record = {"format": _FORMAT, "graph": str(path), "allowed": allowed}
            write_atomically(_record_of(path), json.dumps(record, indent=2).encode(), private=True)
