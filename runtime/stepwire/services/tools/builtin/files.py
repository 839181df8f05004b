"""Text files, inside the folder that the graph names and nowhere else."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from stepwire.errors import Failure, suggestion
from stepwire.home import write_atomically
from stepwire.services.service import Attempt
from stepwire.services.tools.builtin.passages import best_passages
from stepwire.services.tools.builtin.tables import rows_of
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.sources import source_path
from stepwire.values import Json, brief

MAX_BYTES = 10_000_000
MAX_FILES = 50_000

Count = Annotated[int, Field(ge=1)]


@idempotent
def read_file(attempt: Attempt, path: str, first_line: Count = 1, lines: Count | None = None) -> str:
    """Read a text file.

    Args:
        path: The file, relative to the folder.
        first_line: The line to begin at.
        lines: How many lines to read. By default, all.
    """
    with _explained(path), _readable(_root(attempt), path).open(encoding="utf-8-sig") as text:
        return "".join(islice(text, first_line - 1, lines and first_line - 1 + lines))


@idempotent
def read_csv(
    attempt: Attempt,
    path: str,
    limit: Count | None = None,
    header_line: Count = 1,
    delimiter: Literal[",", ";", "\t", "|"] | None = None,
) -> list[dict[str, str]]:
    """Read a spreadsheet's CSV file as a list of rows, each with a text for every column.

    Args:
        path: The file, relative to the folder.
        limit: The most rows to give. By default, all.
        header_line: The line with the columns' names.
        delimiter: What separates the cells. By default, the header tells.
    """
    return list(islice(rows_of(read_file(attempt, path), brief(path), header_line, delimiter), limit))


@idempotent
def list_files(attempt: Attempt, pattern: str = "*") -> list[str]:
    """List the files in the folder and under it.

    Args:
        pattern: Only paths like this, such as *.md or reports/*.
    """
    return [name for name, _ in _matching(_root(attempt), pattern)]


@idempotent
def search_files(attempt: Attempt, query: str, pattern: str = "*", limit: Count = 5) -> list[dict[str, Json]]:
    """Search a folder of text documents for words, and give the best passages with their paths and lines.

    Args:
        query: Words or a question.
        pattern: Only paths like this, such as *.md or reports/*.
        limit: The most passages to give.
    """
    return best_passages(query, _texts(_root(attempt), pattern, attempt), limit)


def write_file(attempt: Attempt, path: str, text: str, append: bool = False) -> str:
    """Write a text file, and give its path.

    Args:
        path: The file, relative to the folder.
        text: What to write.
        append: Add to the end of the file instead of replacing it.
    """
    root = _root(attempt, must_exist=False)
    with _explained(path):
        file = _inside(root, path)
        if _is_code(file, attempt):
            raise Failure("arguments", f"{brief(path)} could change the graph or its tools, so it cannot be written.")
        if file.exists() and not file.is_file():
            raise Failure("arguments", f"{brief(path)} is not a file.")
        file.parent.mkdir(parents=True, exist_ok=True)
        if append:
            with file.open("a", encoding="utf-8", newline="") as stream:
                stream.write(text)
        else:
            write_atomically(file, text.encode())
    return file.relative_to(root).as_posix()


def _root(attempt: Attempt, *, must_exist: bool = True) -> Path:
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


def _is_code(file: Path, attempt: Attempt) -> bool:
    program = attempt.call.program
    graphs = [program.folder / Path(program.file).name, *([program.root_path] if program.root_path else [])]
    beside_tools = any(
        file.is_relative_to(source_path(program.folder, source.python or "script").parent.resolve())
        for source in program.tools.values()
    )
    importable = file.suffix.lower() in (".py", ".pyc")
    return (beside_tools and importable) or any(file == graph.resolve() for graph in graphs)


def _walk(root: Path) -> Iterator[tuple[str, Path]]:
    for place, folders, names in os.walk(root):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        folder = Path(place)
        if folder.resolve() != folder:  # A junction on Windows, which os.walk enters.
            folders.clear()
            continue
        prefix = "" if folder == root else f"{folder.relative_to(root).as_posix()}/"
        for name in sorted(name for name in names if not name.startswith(".")):
            with suppress(Failure, OSError, RuntimeError):
                file = folder / name
                if (file := _inside(root, prefix + name) if file.is_symlink() else file).is_file():
                    yield prefix + name, file


def _matching(root: Path, pattern: str) -> Iterator[tuple[str, Path]]:
    pattern = pattern.replace("\\", "/").replace("**/", "*").removeprefix("./") or "*"
    for count, (name, file) in enumerate(_walk(root), 1):
        if count > MAX_FILES:
            raise Failure("tool", f"The folder holds more than {MAX_FILES:,} files. Name a smaller one.")
        if fnmatch(name, pattern) or fnmatch(name, f"*/{pattern}"):
            yield name, file


def _texts(root: Path, pattern: str, attempt: Attempt) -> Iterator[tuple[str, str]]:
    skipped = []
    for name, file in _matching(root, pattern):
        try:
            with _explained(name):
                if file.stat().st_size > MAX_BYTES:
                    raise Failure("tool", f"{brief(name)} is larger than {MAX_BYTES:,} bytes.")
                yield name, file.read_text(encoding="utf-8-sig")
        except Failure as failure:
            skipped.append(failure.message)
    if skipped:
        print("Not searched:", *skipped, sep="\n")


@contextmanager
def _explained(path: str) -> Iterator[None]:
    """The system's own messages would show a model where the folder is."""
    try:
        yield
    except UnicodeDecodeError:
        raise Failure("tool", f"{brief(path)} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise Failure("tool", f"{brief(path)}: {error.strerror}.") from None
    except (ValueError, RuntimeError):
        raise Failure("arguments", f"{brief(path)} is not a usable path.") from None
