"""Text files, inside the folder that the graph names and nowhere else."""

from __future__ import annotations

import os
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from stepwire.errors import Failure, suggestion
from stepwire.graph.model import ToolSource
from stepwire.graph.program import Program
from stepwire.graph.registry import included_in
from stepwire.home import write_atomically
from stepwire.services.service import Attempt
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.sources import scripts_of, source_path
from stepwire.tables import Table
from stepwire.values import MAX_ITEMS, Json, brief, too_many_items

MAX_BYTES = 10_000_000
MAX_FILES = 50_000

_SCRIPTS = ("", ".py", ".pyc", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".ps1", ".bat", ".cmd", ".jar", ".exe")
_appending = threading.Lock()

Count = Annotated[int, Field(ge=1)]


@idempotent
def read_file(attempt: Attempt, path: str, first_line: Count = 1, lines: Count | None = None) -> str:
    """Read a text file.

    Args:
        path: The file, relative to the folder.
        first_line: The line to begin at.
        lines: How many lines to read. By default, all.
    """
    with explained(path), _readable(folder_of(attempt), path).open(encoding="utf-8-sig") as text:
        return "".join(islice(text, first_line - 1, lines and first_line - 1 + lines))


@idempotent
def read_csv(
    attempt: Attempt,
    path: str,
    limit: Count | None = None,
    header_line: Count | None = None,
    delimiter: Literal[",", ";", "\t", "|"] | None = None,
    keep_total: bool = False,
) -> list[dict[str, str]]:
    """Read a spreadsheet's CSV file as a list of rows, each with a text for every column.

    Args:
        path: The file, relative to the folder.
        limit: The most rows to give. By default, all.
        header_line: The line with the columns' names. By default, the first under any title.
        delimiter: What separates the cells. By default, the header tells.
        keep_total: Also give a last row that sums the others.
    """
    table = Table(read_file(attempt, path), brief(path), header_line, delimiter)
    if header_line is None and (second := table.second_heading()):
        remedy = "Set header_line to the line with the columns' names; all under it is then data."
        raise Failure("tool", f"{table.place(second.number)} looks like units or a second header. {remedy}")
    named = {place: name for place, name in enumerate(table.header) if name}
    if twice := [name for name, count in Counter(named.values()).items() if count > 1]:
        raise Failure("tool", f"{brief(path)} has two columns named {brief(twice[0])}. Rename one.")
    if_total = None if keep_total else "Set keep_total to read it as data, or limit to stop before it."
    rows: list[dict[str, str]] = []
    for _, cells in islice(table.rows("If a title stands above the header, set header_line. ", if_total), limit):
        if len(rows) * len(named) > MAX_ITEMS:  # Short rows under a wide header take little room in the file.
            raise too_many_items()
        unnamed = {f"column_{at + 1}": cell for at, cell in enumerate(cells) if at not in named and cell.strip()}
        rows.append(unnamed | {name: cells[at].strip(" ") if at < len(cells) else "" for at, name in named.items()})
    if table.total:
        print(f"Line {table.total.number} sums the rows above it, and is left out.")
    return rows


@idempotent
def list_files(attempt: Attempt, pattern: str = "*") -> list[str]:
    """List the files in the folder and under it.

    Args:
        pattern: Only paths like this, such as *.md or reports/*.
    """
    return [name for name, _ in matching_files(folder_of(attempt), pattern)]


def write_file(attempt: Attempt, path: str, text: str, append: bool = False) -> str:
    """Write a text file, and give its path.

    Args:
        path: The file, relative to the folder.
        text: What to write.
        append: Add to the end of the file instead of replacing it.
    """
    root = folder_of(attempt, must_exist=False)
    with explained(path):
        file = _inside(root, path)
        if _is_code(file, attempt.call.program):
            raise Failure("arguments", f"{brief(path)} could change the graph or its tools, so it cannot be written.")
        if file.exists() and not file.is_file():
            raise Failure("arguments", f"{brief(path)} is not a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        if append:
            _append(file, text.encode())
        else:
            write_atomically(file, text.encode())
    return file.relative_to(root).as_posix()


def _append(file: Path, data: bytes) -> None:
    """All of it or, as on a full disk, none."""
    with _appending, file.open("ab", buffering=0) as stream:
        written = 0
        try:
            while written < len(data):
                written += stream.write(data[written:])
        except OSError:
            if written:
                stream.truncate(stream.tell() - written)
            raise


def folder_of(attempt: Attempt, *, must_exist: bool = True) -> Path:
    program = attempt.call.program
    if not program.access.folder:
        raise Failure("tool", "The file tools need a folder. Name one in the graph's access.")
    root = source_path(program.folder, program.access.folder).resolve()
    if must_exist and not root.is_dir():
        raise Failure("tool", f"The folder '{program.access.folder}' of the graph's access does not exist.")
    return root


def _inside(root: Path, path: str) -> Path:
    # First by its text, because on Windows even looking at a path can reach another machine.
    file = source_path(root, path)
    if not (file.is_relative_to(root) and (file := file.resolve()).is_relative_to(root)):
        raise Failure("arguments", f"{brief(path)} is outside the folder. Give a path relative to it.")
    if any(part.startswith(".") for part in file.relative_to(root).parts):
        raise Failure("arguments", f"{brief(path)} is hidden. The file tools leave hidden files alone.")
    return file


def _readable(root: Path, path: str) -> Path:
    file = _inside(root, path)
    if not file.is_file():
        hint = suggestion(path, [name for name, _ in islice(_walk(root), 1000)])
        raise Failure("tool", f"There is no file {brief(path)}.{hint}")
    if file.stat().st_size > MAX_BYTES:
        raise Failure("tool", f"{brief(path)} is larger than {MAX_BYTES:,} bytes.")
    return file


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
            if entry.name.startswith("."):
                continue
            name = prefix + entry.name
            try:
                if entry.is_dir(follow_symlinks=False):
                    folders.append((f"{name}/", folder / entry.name))
                elif entry.is_file():
                    yield name, str(_inside(root, name)) if entry.is_symlink() else entry.path
            except (Failure, OSError, RuntimeError):
                continue
        pending += reversed(folders)


def matching_files(root: Path, pattern: str) -> list[tuple[str, str]]:
    files = list(islice(_walk(root), MAX_FILES + 1))
    if len(files) > MAX_FILES:
        raise Failure("tool", f"The folder holds more than the limit of {MAX_FILES:,} files. Name a smaller one.")
    pattern = pattern.replace("\\", "/").replace("**/", "*").removeprefix("./")
    if (folder := pattern.strip("/")) in ("", "."):
        pattern = "*"
    elif any(name.startswith(f"{folder}/") for name, _ in files):  # A folder's name stands for what is in it.
        return [file for file in files if file[0].startswith(f"{folder}/")]
    return [file for file in files if pattern == "*" or fnmatch(file[0], pattern) or fnmatch(file[0], f"*/{pattern}")]


@contextmanager
def explained(path: str) -> Iterator[None]:
    """The system's own messages would show a model where the folder is."""
    try:
        yield
    except UnicodeDecodeError:
        raise Failure("tool", f"{brief(path)} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Failure("tool", f"{brief(path)}: {error.strerror}.") from None
    except (ValueError, RuntimeError):
        raise Failure("arguments", f"{brief(path)} is not a usable path.") from None
