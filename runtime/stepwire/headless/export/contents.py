"""The graph's own files in an export, and where each goes."""

from __future__ import annotations

import copy
import os
import posixpath
import shutil
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import NamedTuple

from stepwire.conversations import id_for_export
from stepwire.errors import UsageError
from stepwire.graph.file import Document, document_text, source_path
from stepwire.graph.program import Program, from_bundle
from stepwire.graph.registry import included_in, type_in
from stepwire.headless.export.data_files import DataFiles, is_credential
from stepwire.headless.export.leaks import refuse_leaks
from stepwire.services.tools.needs import tool_needs
from stepwire.values import Json


class _Reference(NamedTuple):
    """An absolute path that stands in a graph, as `holder[key]`."""

    holder: Json
    key: str | int
    path: Path
    graph_file: Path


class Contents:
    """Files keep their places relative to each other. Those named by an absolute path move under `external`."""

    def __init__(self, program: Program, target: Path) -> None:
        self.commands: set[str] = set()
        self._root = Path(os.path.normpath(program.folder))
        self._external: dict[Path, str] = {}
        """The folders elsewhere from which files are taken, each with its name under `external`."""
        bundle = copy.deepcopy(program.bundle())
        self._documents = {source_path(self._root, file): document for file, document in bundle["files"].items()}
        references = [found for path, document in self._documents.items() for found in self._references(document, path)]
        for holder, key, named, file in references:
            if isinstance(key, int):  # Only a relative word of a server's command line is seen to be a script.
                holder[key] = os.path.relpath(named, file.parent)
        relocated = from_bundle(bundle)
        self.needs = tool_needs(relocated)
        data = DataFiles(relocated, self._documents, self.needs.files, target)
        self._files, self._folders = self.needs.files | data.files, data.folders
        self.notes = data.notes + refuse_leaks(self._documents, self._files, program.family_secrets)

        folders = {*self._folders, *(path.parent for path in (*self._documents, *self._files))}
        self._base = Path(os.path.commonpath([self._root, *(path for path in folders if not self._outside(path))]))
        for holder, key, named, file in references:
            holder[key] = Path(os.path.relpath(self._placed(named), self._placed(file).parent)).as_posix()
        main_file = source_path(self._root, program.file)
        if graph_id := id_for_export(program):  # So that the copy has the same conversations.
            self._documents[main_file] = {"format": program.document["format"], "id": graph_id} | bundle["files"][
                program.file
            ]
        self.graph = self._placed(main_file).as_posix()
        main = self._documents[main_file]
        watching = {name: trigger for name, trigger in main.get("triggers", {}).items() if trigger.get("folder")}
        self.watched_folders = {name: self._seen_from_top(trigger["folder"]) for name, trigger in watching.items()}
        """By trigger."""
        folder = (main.get("access") or {}).get("folder")
        self.tools_folder: str | None = folder and self._seen_from_top(folder)

    def _seen_from_top(self, folder: str) -> str:
        """A folder that the exported graph names, as someone in the export's own folder would name it."""
        named = folder.replace("\\", "/")
        if named.startswith("~") or Path(named).is_absolute():
            return named
        return posixpath.normpath(posixpath.join(posixpath.dirname(self.graph), named))

    def write(self, folder: Path) -> list[str]:
        for path in self._folders:
            (folder / self._placed(path)).mkdir(parents=True, exist_ok=True)
        sources = sorted({*self._documents, *self._files})
        for path in sources:
            copied = folder / self._placed(path)
            copied.parent.mkdir(parents=True, exist_ok=True)
            if path in self._documents:
                copied.write_bytes(document_text(self._documents[path]).encode())
            else:
                shutil.copy(path, copied)
        return [self._placed(path).as_posix() for path in sources]

    def _references(self, document: Document, file: Path) -> Iterator[_Reference]:
        access = document.get("access") or {}
        places: list[tuple[Json, str | int]] = [(access, "folder"), *_items(access.get("data"))]
        for trigger in document.get("triggers", {}).values():
            if trigger.get("folder") == access.get("folder"):  # It watches the tools' folder, wherever that goes.
                places.append((trigger, "folder"))
        for name, source in document.get("tools", {}).items():
            places += [(source, "python"), (source, "graph"), *_items(source.get("data"))]
            if server := source.get("mcp"):
                places += self._server_paths(name, server, file.parent)
        for node in document["nodes"]:
            if (included := included_in(node)) and isinstance(included[1], dict):
                yield from self._references(included[1], file)
            for found in model.marked_texts(node, "file", "graph") if (model := type_in(node)) else ():
                if found.path[0] in node:  # Else it is the setting's default.
                    places.append((reduce(getitem, found.path[:-1], node), found.path[-1]))
        for holder, key in places:
            text = holder.get(key) if isinstance(holder, dict) else holder[key]
            if text and Path(text).is_absolute():
                path = Path(os.path.normpath(text))
                if not path.is_relative_to(self._root) and not self._outside(path):
                    self._external[path if path.is_dir() else path.parent] = str(len(self._external) + 1)
                yield _Reference(holder, key, path, file)

    def _server_paths(self, name: str, server: dict[str, Json], folder: Path) -> Iterator[tuple[Json, str | int]]:
        """Makes the server's command portable, and gives the places of the files that its arguments name."""
        command = Path(server.get("command") or "")
        if command.is_absolute():
            server["command"] = "python" if command.name.lower().startswith("python") else command.name
        if command.name and not source_path(folder, server["command"]).is_file() and "python" not in server["command"]:
            self.commands.add(server["command"])
        for place, word in enumerate(server.get("args", ())):
            if not Path(word).is_absolute():
                continue
            if os.path.isfile(word) and not is_credential(Path(word)):  # noqa: PTH113
                yield server["args"], place
            elif os.path.exists(word):  # noqa: PTH110
                raise UsageError(
                    f"The MCP server '{name}' is given {word}, a path of this machine. Make it relative to the graph "
                    "and list it in that source's data, or write {{ secrets.NAME }} and set it on each machine."
                )

    def _outside(self, path: Path) -> Path | None:
        """The external folder that the path lies in, if any."""
        if path.is_relative_to(self._root):
            return None
        return next((anchor for anchor in self._external if path.is_relative_to(anchor)), None)

    def _placed(self, path: Path) -> Path:
        if anchor := self._outside(path):
            return Path("external", self._external[anchor], path.relative_to(anchor))
        return Path("graph", os.path.relpath(path, self._base))


def is_inside(folder: str) -> bool:
    """Whether a path that is seen from the top of an export stays in it."""
    return not (folder.startswith(("~", "/")) or Path(folder).is_absolute() or folder.partition("/")[0] == "..")


def _items(values: list[Json] | None) -> list[tuple[Json, int]]:
    return [(values, place) for place in range(len(values or ()))]
