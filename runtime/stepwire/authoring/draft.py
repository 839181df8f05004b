"""The Assistant's workspace: a copy, in memory, of the graph that is open in the studio.

The trust question takes the place of the folder's bounds. A draft may name any `access`, host or server, but none of
it runs until the user has allowed every power that it has. Side effects and secrets are refused even then.
"""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from stepwire.authoring.workspace import Permissions, Workspace
from stepwire.errors import UsageError
from stepwire.graph.editing import paths
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.nesting import walk
from stepwire.graph.editing.powers import powers
from stepwire.graph.file import Document, source_path
from stepwire.graph.program import Program
from stepwire.graph.templates import texts_in
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.journal.summaries import RunSummary
from stepwire.values.updates import with_value


class Draft(Workspace):
    def __init__(self, graph: Document, path: Path, is_saved: bool, allowed: Iterable[str]) -> None:
        """`allowed` are the descriptions of the powers that the user has agreed to."""
        super().__init__(path.parent, Permissions(network=True, code=True))
        self.graph, self.path, self.is_saved, self.allowed = graph, self.root / path.name, is_saved, set(allowed)
        self.awaits_trust = False
        """A run was refused for want of the user's trust."""
        typed = dict.fromkeys(key.value for key in find_typed_keys(graph))
        self._masks = {key: f"[hidden key {number}]" for number, key in enumerate(typed, 1)}
        """For keys that the user typed into the graph, which must not go to the model's provider."""
        self._folder_as_given = path.parent
        self._named_at_first = {
            source_path(level.folder, text)
            for _, level in walk(graph, self.root)
            for _, text in paths.own_paths(level.graph)
        }

    def pending(self) -> list[str]:
        return self._untrusted(self.graph, self.path)

    def _untrusted(self, graph: Document, path: Path) -> list[str]:
        folder = self._folder_as_given / os.path.relpath(path.parent, self.root)  # As the user's answers spell it.
        return [power.description for power in powers(graph, folder) if power.description not in self.allowed]

    def holds(self, path: Path) -> bool:
        """An unsaved graph has no folder of its own: it stands in whichever the studio was started from."""
        return path == self.path or (self.is_saved and super().holds(path))

    def files(self) -> list[Path]:
        return sorted({self.path, *(super().files() if self.is_saved else ())})

    def reaches(self, path: Path, *, as_access: bool = False) -> bool:
        return as_access or path in self._named_at_first or self.holds(path)

    def data_file(self, name: str) -> Path:
        """Only what the graph itself may read."""
        path, folder = source_path(self.root, name), GraphIndex(self.graph).mapped("access").get("folder")
        access = source_path(self.root, folder) if isinstance(folder, str) else None
        if not (access and path.is_relative_to(access)):
            raise UsageError(
                "You can use only the files in the graph's `access.folder`. Otherwise, mock what reads it."
            )
        self._require_trust()
        return Workspace(access, Permissions()).data_file(str(path.relative_to(access)))

    def graph_path(self, name: str) -> Path:
        return super().graph_path(name) if name else self.path

    def has(self, path: Path) -> bool:
        return path == self.path or path.exists()

    def read(self, path: Path) -> Document:
        return self.graph if path == self.path else super().read(path)

    def write(self, path: Path, graph: Document, before: Document) -> None:
        self._require_open(path, "change")
        for place, text in texts_in(graph) if self._masks else ():
            for key, mask in self._masks.items():
                text = text.replace(mask, key)
            graph = with_value(graph, place, text)
        self.graph = graph

    def for_model(self, text: str) -> str:
        for key, mask in self._masks.items():
            text = text.replace(key, mask).replace(json.dumps(key, ensure_ascii=False)[1:-1], mask)
        return text

    def program(self, path: Path) -> Program:
        self._require_open(path, "run")
        return super().program(path)

    def admit(self, graph: Document, path: Path) -> None:
        super().admit(graph, path)
        self._require_trust()
        if untrusted := self._untrusted(graph, path):  # Of an evaluation's variant or score.
            raise UsageError(f"The user has not allowed this, so leave it out: {'; '.join(untrusted)}.")

    def way_to_allow(self, permission: str) -> str:
        return ""

    def _require_open(self, path: Path, verb: str) -> None:
        if path != self.path:
            raise UsageError(f"You can {verb} only the open graph. Leave out `graph`, and keep any subgraph inline.")

    def _require_trust(self) -> None:
        if pending := self.pending():
            self.awaits_trust = True
            raise UsageError(
                f"The user must first allow the graph to: {'; '.join(pending)}. Finish your edits, then say in one "
                "sentence why it needs that, and call no tool. The user is asked at once, and you can then go on."
            )

    def _is_own(self, run: RunSummary) -> bool:
        return super()._is_own(run) and self.graph_of(run) == self.path
