"""Refuses an export that would give a key away. No message repeats one."""

from __future__ import annotations

import codecs
import mmap
from collections.abc import Iterator, Mapping
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.graph.file import Document
from stepwire.graph.key_search import keys_in_prose, keys_in_text
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.headless.export.data_files import is_credential
from stepwire.services.secrets import Secrets

_SHORTEST_SECRET = 6
"""A shorter value would be found by chance."""
_SEARCHED_BYTES = 2_000_000
"""Of each file, for keys that are not declared secrets."""
_CODE_OR_SETTINGS = (".py", ".js", ".mjs", ".ts", ".sh", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf")
_MOST_LISTED = 20


def refuse_leaks(documents: Mapping[Path, Document], files: set[Path], secret_names: list[str]) -> list[str]:
    """A file of credentials that the user listed is not refused. Gives a note on each such file."""
    secrets = Secrets()
    values = {name: value for name in secret_names if len(value := secrets.find(name) or "") >= _SHORTEST_SECRET}
    for path in sorted({*documents, *files}):
        if name := _secret_in(path, values):
            raise UsageError(f"{path} holds the value of the secret {name}. Take it out of the file, and export again.")
    found = [f"{path}: {key.problem()}" for path, graph in documents.items() for key in find_typed_keys(graph)]
    notes = []
    for path in sorted(files - documents.keys()):
        if is_credential(path) and path.suffix != ".py" and not path.name.endswith(".test.json"):
            notes.append(f"{path.name} is listed in data, so it was exported with any keys that it holds.")
        else:
            cure = "Take it out, and give it to the tool as a secret."
            found += (f"{path}: line {line} holds what looks like a key or a password. {cure}" for line in _lines(path))
    if found:
        more = [f"There are {len(found) - _MOST_LISTED:,} more."] if found[_MOST_LISTED:] else []
        raise UsageError("\n".join(["The export would give keys away.", *found[:_MOST_LISTED], *more]))
    return notes


def _lines(path: Path) -> Iterator[int]:
    """The numbers of the lines that hold keys."""
    with path.open("rb") as file:
        data = file.read(_SEARCHED_BYTES)
    text = data.decode(_encoding(data), errors="replace")
    if "\0" not in text:
        search = keys_in_text if path.suffix.lower() in _CODE_OR_SETTINGS else keys_in_prose
        yield from dict.fromkeys(text.count("\n", 0, span.start) + 1 for span in search(text))


def _secret_in(path: Path, values: dict[str, str]) -> str | None:
    if not values or not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        encoding = _encoding(data[:2])
        return next((name for name, value in values.items() if data.find(value.encode(encoding)) >= 0), None)


def _encoding(data: bytes) -> str:
    """Windows PowerShell writes UTF-16. A key looks in any other usual encoding as it does in UTF-8."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")
