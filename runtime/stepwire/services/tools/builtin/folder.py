"""The folder that a graph names in its `access`. The file tools reach nothing outside it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from operator import attrgetter
from pathlib import Path

from stepwire.errors import Failure, suggestion
from stepwire.files import files_of
from stepwire.graph.file import source_path
from stepwire.graph.model import ToolSource
from stepwire.graph.program import Program
from stepwire.graph.registry import included_in
from stepwire.services.file_patterns import LITTER, picker
from stepwire.services.service import Attempt
from stepwire.services.tools.sources import scripts_of
from stepwire.values import Json, brief
from stepwire.values.files import FileValue

MAX_FILES = 50_000

_SCRIPTS = ("", ".py", ".pyc", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".ps1", ".bat", ".cmd", ".jar", ".exe")


def folder_of(attempt: Attempt, *, must_exist: bool = True) -> Path:
    program = attempt.call.program
    if not program.access.folder:
        raise Failure("tool", "The file tools need a folder. Name one in the graph's access.")
    root = source_path(program.folder, program.access.folder).resolve()
    if must_exist and not root.is_dir():
        raise Failure("tool", f"The folder '{program.access.folder}' of the graph's access does not exist.")
    return root


def inside(root: Path, path: str) -> Path:
    # First by its text, because on Windows even looking at a path can reach another machine.
    file = source_path(root, path)
    if not (file.is_relative_to(root) and (file := file.resolve()).is_relative_to(root)):
        raise Failure("arguments", f"{brief(path)} is outside the folder. Give a path relative to it.")
    if any(part.startswith(".") for part in file.relative_to(root).parts):
        raise Failure("arguments", f"{brief(path)} is hidden. The file tools leave hidden files alone.")
    return file


def existing_file(root: Path, path: str) -> Path:
    file = inside(root, path)
    if not file.is_file():
        hint = suggestion(path, [name for name, _ in islice(_walk(root), 1000)])
        raise Failure("tool", f"There is no file {brief(path)}.{hint}")
    return file


def located(attempt: Attempt, path: str | FileValue) -> tuple[Path, str]:
    """Where the bytes of a file value, or of a file in the folder, are; and its name."""
    if not isinstance(path, str):
        return files_of(attempt.call).path(path), path["name"]
    with explained(path):
        return existing_file(folder_of(attempt), path), path


def writable_file(attempt: Attempt, path: str) -> tuple[Path, str]:
    """The file, with its folders made, and its path from the graph's folder."""
    root = folder_of(attempt, must_exist=False)
    file = inside(root, path)
    if _is_code(file, attempt.call.program):
        raise Failure("arguments", f"{brief(path)} could change the graph or its tools, so it cannot be written.")
    if file.exists() and not file.is_file():
        raise Failure("arguments", f"{brief(path)} is not a file.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file, file.relative_to(root).as_posix()


def _is_code(file: Path, program: Program) -> bool:
    """Whether the file is one of the run's graphs, or could be run by a tool source of any of them."""
    root = program.root_path.parent if program.root_path else Path.cwd()
    suffix = file.suffix.lower()
    for name, document in program.bundle()["files"].items():
        graph = source_path(root, name)
        if file == graph.resolve():
            return True
        for source in _tool_sources(document) if suffix in _SCRIPTS else ():
            if suffix in (".py", ".pyc"):
                if file.is_relative_to(source_path(graph.parent, source.python or "script").parent.resolve()):
                    return True
            elif source.mcp and file in map(Path.resolve, scripts_of(source.mcp, graph.parent)):
                return True
    return False


def _tool_sources(document: Json) -> Iterator[ToolSource]:
    yield from map(ToolSource.model_validate, document.get("tools", {}).values())
    for node in document["nodes"]:
        match included_in(node):
            case (_, dict(inline)):
                yield from _tool_sources(inline)


def _walk(root: Path) -> Iterator[tuple[str, str]]:
    """Each file's name from the root, and its path. Path objects would cost more than reading the files does."""
    pending = [("", root)]
    while pending:
        prefix, folder = pending.pop()
        entries, folders = [], []
        with suppress(OSError):
            if folder.resolve() == folder:  # Not a junction, on Windows.
                entries = sorted(os.scandir(folder), key=attrgetter("name"))
        for entry in entries:
            if LITTER.search(entry.name):
                continue
            name = prefix + entry.name
            try:
                if entry.is_dir(follow_symlinks=False):
                    folders.append((f"{name}/", folder / entry.name))
                elif entry.is_file():
                    yield name, str(inside(root, name)) if entry.is_symlink() else entry.path
            except (Failure, OSError, RuntimeError):
                continue
        pending += reversed(folders)


def matching_files(root: Path, pattern: str) -> list[tuple[str, str]]:
    files = list(islice(_walk(root), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise Failure("tool", f"The folder holds more than the limit of {MAX_FILES:,} files. Name a smaller one.")
    picks = picker(pattern)
    return [file for file in files if picks(file[0])]


@contextmanager
def explained(path: str) -> Iterator[None]:
    """The system's own messages would show a model where the folder is."""
    try:
        yield
    except OSError as error:
        raise Failure("tool", f"{brief(path)}: {error.strerror}.") from None
    except (ValueError, RuntimeError):
        raise Failure("arguments", f"{brief(path)} is not a usable path.") from None
