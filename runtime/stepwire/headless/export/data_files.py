"""Which of the files around a graph an export takes, besides its graphs and its tools' code.

A file or folder is either *listed*, in a `data` setting, or *inferred*: from a text in a tool's code or arguments, or
because it lies in a folder that is taken. Hidden files, links and likely credentials are taken only if listed one by
one. Stepwire's own journal, store and settings are never taken.

The folder of the file tools is taken whole if it holds only their documents. If it is *shared*, with the graph, a
repository or the like, only what the graph's nodes name is taken from it.
"""

from __future__ import annotations

import ast
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from stepwire import home
from stepwire.errors import UsageError
from stepwire.graph.file import source_path
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.services.file_patterns import names_files
from stepwire.services.tools.builtin import BUILT_IN, NEEDS, WRITES_FILES
from stepwire.services.tools.builtin.folder import matching_files
from stepwire.services.tools.tool import allowed

MANIFEST = ".stepwire-export.json"
MAX_FILES = 100_000
_CREDENTIAL_FILE = re.compile(
    r"secret|credential|password|token(?!iz)|api_?key|^id_(rsa|ed25519)|\.(pem|key|p12|env)$", re.I
)
_NOT_DATA = re.compile(r"^(__pycache__|node_modules|venv)$|\.test\.json$|\.stepwire-run$|-shm$")
_JOURNAL = "runs.sqlite"
_IN_A_HOME = re.compile(
    r"(runs\.(sqlite|keys|running)|store\.db|(batches|triggers)\.sqlite|(settings|thresholds)\.json|"
    r"studio-\d+\.ini|(debugging|drafts|sign-ins|trust)$)"
)
_SHARED_NAMES = {"files": "holds.sqlite", "search": "[0-9a-f]" * 32 + ".sqlite"}
"""Folders of a home whose names a user may well choose too, each with a pattern that tells Stepwire's own."""
_OF_A_PROJECT = re.compile(r"\.(git|hg|svn|env(\..*)?|venv|ssh|aws|config)|pyproject\.toml|package\.json")
_ONE_KEY = re.compile(r"\{\{\s*(\w+)(\[-?\d+\])?\s*\}\}")
_TEMPLATE = re.compile(r"\{[{%]")
_MOST_NAMED = 10


def is_credential(path: Path) -> bool:
    """Whether the name is that of a file of credentials."""
    return path.name.startswith(".") or bool(_CREDENTIAL_FILE.search(path.name))


class DataFiles:
    def __init__(self, root: Program, graphs: Iterable[Path], code: set[Path], target: Path) -> None:
        """`graphs` and `code` are the files that the export takes in any case."""
        self.files: set[Path] = set()
        self.folders: set[Path] = set()
        self.notes: list[str] = []
        self._root, self._target = Path(os.path.normpath(root.folder)), target
        self._graphs = set(graphs)
        self._own = self._graphs | code
        self._homes = {home.data_folder().resolve(), home.config_folder().resolve()}
        programs = list(root.family.values())
        for path in sorted({path for program in programs for path in _listed(program)}):
            self._take_listed(path)
        for script in sorted(path for path in code if path.suffix == ".py"):
            self._take_for_script(script)
        for program in programs:
            for node in program.nodes:
                # What a built-in tool is given is text, or a path in the folder of the file tools.
                if not (tools := node.names_of("tool")) or not all(name in BUILT_IN for name in tools):
                    self._take_mentioned([text for _, text in _arguments(node)], program.folder)
        by_folder: dict[Path, list[Program]] = {}
        for program in programs:
            if program.access.folder and any(_file_tools(node) or node.folder_paths() for node in program.nodes):
                by_folder.setdefault(source_path(program.folder, program.access.folder), []).append(program)
        for folder, users in by_folder.items():
            self._take_for_file_tools(folder, users)

    def _take_listed(self, path: Path) -> None:
        if any(self._is_stepwires(place) for place in (path, path.parent, path.resolve())):
            self._note(f"{path.name} belongs to Stepwire's own runs, memory or settings, which are never exported.")
        else:
            self._take(path)

    def _take(self, path: Path) -> None:
        if path.is_file():
            self.files.update(found for found in (path, path.with_name(f"{path.name}-wal")) if found.is_file())
        elif path.is_dir():
            self.folders.add(path)
            for found in self._walk(path):
                (self.folders if found.is_dir() else self.files).add(found)
                if len(self.files) > MAX_FILES:
                    raise UsageError(f"With {path}, the export would take more than the limit of {MAX_FILES:,} files.")
        else:
            self._note(f"{path.name} does not exist, so it was not exported.")

    def _walk(self, top: Path, *, quietly: bool = False) -> Iterator[Path]:
        """The files and folders under a folder that may be inferred."""
        for folder, inner, files in os.walk(top):
            inner[:] = sorted(name for name in inner if self._may_infer(Path(folder, name), quietly))
            yield from (path for name in sorted(files) if self._may_infer(path := Path(folder, name), quietly))
            yield from (Path(folder, name) for name in inner)

    def _may_infer(self, path: Path, quietly: bool = False) -> bool:
        if _NOT_DATA.search(path.name) or path.resolve() == self._target or (path / MANIFEST).exists():
            return False
        if self._is_stepwires(path):
            self._note(f"{path.name} belongs to Stepwire's own runs, memory or settings, which are never exported.")
            return False
        if is_credential(path) or path.is_symlink():
            if not (quietly or path in self.files or path in self._own or path.name.startswith((".git", ".DS_"))):
                self._note(
                    f"{path.name} was left out as hidden, a link or a likely credential. To take it, list it in data."
                )
            return False
        return path.is_file() or path.is_dir()

    def _is_home(self, folder: Path) -> bool:
        """Whether it is a STEPWIRE_HOME, now or formerly."""
        return (folder / _JOURNAL).exists() or folder.resolve() in self._homes

    def _is_stepwires(self, path: Path) -> bool:
        is_marked = path.name in _SHARED_NAMES and any(path.glob(_SHARED_NAMES[path.name]))
        if (is_marked or _IN_A_HOME.match(path.name)) and self._is_home(path.parent):
            return True
        return path.is_dir() and self._is_home(path) and not self._holds(path, self._graphs)

    def _take_for_script(self, script: Path) -> None:
        texts, above = _texts_of(script), script.parent.parent
        self._take_mentioned(texts, script.parent)
        # Tools in a folder of their own often keep their data beside that folder.
        if above.is_relative_to(self._root):
            self._take_mentioned(texts, above)
        elif above == self._root.parent and script.parent != self._root:
            self._take_mentioned([text for text in texts if "." in text], above)  # A word may name another project.

    def _take_mentioned(self, texts: list[str], folder: Path) -> None:
        """A text in a tool's code or arguments that names a file or folder beside it is taken to be its data."""
        bases = {self._root, Path(os.path.normpath(folder))}
        for text in texts:
            if len(text) > 200 or not re.fullmatch(r"[\w./\\ *+()&,@-]+", text) or not re.search(r"\w", text):
                continue
            for path in {source_path(base, text) for base in bases}:
                if bases.isdisjoint(path.parents):
                    continue
                for found in islice(path.parent.glob(re.sub(r"\*+", "*", path.name)), MAX_FILES):
                    self._take_inferred(found)

    def _take_inferred(self, path: Path) -> None:
        if path in self.files or self._holds(path, self._graphs) or self._is_stepwires(path.parent):
            return
        if self._may_infer(path):
            self._take(path)

    def _take_for_file_tools(self, folder: Path, programs: list[Program]) -> None:
        is_listed = any(program.access.data is not None for program in programs)
        if not folder.is_dir() or not (is_listed or self._is_shared(folder)):
            self._take(folder)
            return
        self.folders.add(folder)
        present = [path for path in islice(self._walk(folder, quietly=True), MAX_FILES) if path.is_file()]
        unclear = []
        for program, node in ((one, node) for one in programs for node in one.nodes):
            if (wanted := _files_read(node, program, folder, present)) is None:
                unclear.append(node.id)
            for path in wanted or ():
                self._take_inferred(path)
        left = [
            path.relative_to(folder).as_posix() for path in present if path not in self.files and path not in self._own
        ]
        if not left:
            return
        names = ", ".join(left[:_MOST_NAMED]) + (f" and {len(left) - _MOST_NAMED:,} more" if left[_MOST_NAMED:] else "")
        if unclear and not is_listed:
            raise UsageError(
                f"The file tools' folder {folder} holds more than their documents, and the export cannot tell which of "
                f"these '{unclear[0]}' reads: {names}. List the ones to take in the graph, as in "
                '"access": {"data": ["faq.md", "manuals"]}, or give the tools a folder of their own.'
            )
        self._note(f"Left in the file tools' folder: {names}. To take any of these, list them in access.data.")

    def _is_shared(self, folder: Path) -> bool:
        if self._holds(folder, {*self._own, Path.home(), *self._homes}):
            return True
        for _, inner, files in islice(os.walk(folder), MAX_FILES):
            if any(name == _JOURNAL or _OF_A_PROJECT.fullmatch(name) for name in (*inner, *files)):
                return True
        return False

    @staticmethod
    def _holds(folder: Path, paths: Iterable[Path]) -> bool:
        return folder.is_dir() and any(path.resolve().is_relative_to(folder.resolve()) for path in paths)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


def _listed(program: Program) -> list[Path]:
    names = [name for source in program.tools.values() for name in source.data]
    names += program.access.data or ()
    names += (name for node in program.nodes for name in node.names_of("file") if not _TEMPLATE.search(name))
    return [source_path(program.folder, name) for name in names]


def _arguments(node: Node) -> list[tuple[str | int | None, str]]:
    """Each text among its tool arguments, with the argument's name. That is None if one template gives them all."""
    return [(path[1] if path[1:] else None, text) for path, text, kind in node.sources() if kind == "arguments"]


def _file_tools(node: Node) -> set[str]:
    return {name for name, bound in NEEDS.items() if bound == "folder" and allowed(name, node.names_of("tool"))}


def _files_read(node: Node, program: Program, folder: Path, present: list[Path]) -> list[Path] | None:
    """What a node and its file tools may read in the folder. None if that could be anything."""
    found = [_read_at(text, node, program, folder) for text in node.folder_paths()]
    if not _file_tools(node) <= WRITES_FILES:
        arguments = dict(_arguments(node))
        text = (arguments.get("path") or arguments.get("pattern") or "*").replace("\\", "/")
        if "path" in arguments or _TEMPLATE.search(text):
            found.append(_read_at(text, node, program, folder))
        elif names_files(text):
            matching = {folder / name for name, _ in matching_files(folder.resolve(), text)}
            found.append(sorted(matching.intersection(present)))
        else:
            return None
    return None if None in found else [path for paths in found for path in paths or ()]


def _read_at(text: str, node: Node, program: Program, folder: Path) -> list[Path] | None:
    """The same for one path, or a template that gives one. A key that holds files needs nothing from the folder."""
    key = _ONE_KEY.fullmatch(text)
    if key and key[1] == "item":
        key = _ONE_KEY.fullmatch(str(node.traits.for_each))
    if key and key[1] in program.keys and program.keys[key[1]].takes_files:
        return []
    text = text.replace("\\", "/")
    if template := _TEMPLATE.search(text):  # `manuals/{{ name }}.md` stays in manuals.
        inner = source_path(folder, text[: template.start()].rpartition("/")[0])
        return [inner] if folder in inner.parents else None
    return [path] if folder in (path := source_path(folder, text)).parents and path.is_file() else []


def _texts_of(script: Path) -> list[str]:
    """Its texts, with an f-string such as f"prompt_{language}.txt" as a pattern too."""
    texts = set()
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            pattern = "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
            # One that is open at either end would match files that have nothing to do with it.
            texts.update([pattern] if re.fullmatch(r"[^*].*\.\w+", pattern) else [])
    return sorted(texts)
