"""The SQLite file that holds a folder's passages, terms and vectors. It is a cache: all of it can be made again.

Any number of processes may use it. A file's record and its parts are written together, and a part goes when no record
names it. So a reader may find that a part has gone, or the whole file, and is then told to begin again by `Outdated`.
Every method blocks.
"""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple

from stepwire import sqlite
from stepwire.home import data_folder
from stepwire.services.knowledge.parts import Part, Placed, placed_in
from stepwire.services.search import terms
from stepwire.values import digest

FORMAT = 1
"""Raise it when the tables or the cutting of passages change. It is in the file's name, so a new index is begun."""
UNUSED_SECONDS = 30 * 86_400
"""An index that no process has opened for so long is deleted."""

_TABLES = (
    "CREATE TABLE files (name BLOB PRIMARY KEY, stamp TEXT NOT NULL, problem TEXT) WITHOUT ROWID",
    """CREATE TABLE file_parts (name BLOB REFERENCES files ON DELETE CASCADE, number INTEGER, part TEXT NOT NULL,
        languages BLOB NOT NULL, PRIMARY KEY (name, number)) WITHOUT ROWID""",
    "CREATE INDEX file_parts_by_part ON file_parts (part)",
    "CREATE TABLE parts (part TEXT PRIMARY KEY, sizes TEXT NOT NULL, terms BLOB NOT NULL, passages BLOB NOT NULL)",
    """CREATE TABLE vectors (part TEXT REFERENCES parts ON DELETE CASCADE, model TEXT, vectors BLOB NOT NULL,
        PRIMARY KEY (part, model))""",
)
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Outdated(Exception):
    """The index no longer holds what it did a moment ago."""


class Reading(NamedTuple):
    """What came of reading a file."""

    stamp: str
    """Stands for the file's status and the reader's version. It is empty if the file could not even be opened."""
    problem: str | None
    """Why it, or some of it, could not be read."""
    parts: list[Part]


class FileRecord(NamedTuple):
    stamp: str
    problem: str | None
    parts: list[tuple[str, bytes]]
    """Each part's digest, and a byte for each of its passages: the `terms.language_code`."""


class FolderIndex:
    def __init__(self, root: Path) -> None:
        self.path = data_folder() / "search" / f"{digest([ascii(root), FORMAT, terms.FORMAT])}.sqlite"

    def records(self) -> dict[str, FileRecord]:
        with self._opened() as connection, connection:
            connection.execute("BEGIN")
            files = connection.execute("SELECT * FROM files")
            found = {name: FileRecord(stamp, problem, []) for name, stamp, problem in files}
            for name, _, part, languages in connection.execute("SELECT * FROM file_parts ORDER BY name, number"):
                found[name].parts.append((part, languages))
        return {name.decode(errors="surrogatepass"): record for name, record in found.items()}

    def replace(self, readings: Mapping[str, Reading | None]) -> None:
        """None removes a file."""
        with self._opened() as connection, sqlite.transaction(connection):
            earlier: list[tuple[str]] = []
            for text, reading in readings.items():
                name = text.encode(errors="surrogatepass")
                earlier += connection.execute("SELECT part FROM file_parts WHERE name = ?", [name])
                connection.execute("DELETE FROM files WHERE name = ?", [name])
                if reading:
                    _insert(connection, name, reading)
            unused = "NOT EXISTS (SELECT 1 FROM file_parts WHERE file_parts.part = parts.part)"
            connection.executemany(f"DELETE FROM parts WHERE part = ? AND {unused}", earlier)

    def embedded(self, model: str) -> set[str]:
        """The parts that have this model's vectors."""
        with self._opened() as connection:
            return {part for (part,) in connection.execute("SELECT part FROM vectors WHERE model = ?", [model])}

    def keep_vectors(self, model: str, vectors: Mapping[str, bytes]) -> None:
        statement = "INSERT OR REPLACE INTO vectors SELECT part, ?, ? FROM parts WHERE part = ?"
        with self._opened() as connection, sqlite.transaction(connection):
            connection.executemany(statement, [(model, made, part) for part, made in vectors.items()])

    def passages(self, parts: Iterable[str]) -> dict[str, list[Placed]]:
        with self._opened() as connection:
            query = "SELECT passages FROM parts WHERE part = ?"
            return {part: placed_in(_row(connection, query, part)[0]) for part in parts}

    def searchable(self, parts: Sequence[str], model: str | None) -> Iterator[tuple[list[bytes], bytes]]:
        """For each part, its passages' terms and their vectors."""
        with self._opened() as connection, connection:
            connection.execute("BEGIN")
            for part in parts:
                sizes, joined = _row(connection, "SELECT sizes, terms FROM parts WHERE part = ?", part)
                query = "SELECT vectors FROM vectors WHERE part = ? AND model = ?"
                vectors = _row(connection, query, part, model)[0] if model else b""
                yield [joined[start:end] for start, end in pairwise(accumulate(json.loads(sizes), initial=0))], vectors

    def mark_used(self) -> None:
        """Also deletes the indexes that are no longer used, which hold the text of folders that may have gone."""
        for file in self.path.parent.glob("*.sqlite"):
            with suppress(OSError):
                if file == self.path:
                    file.touch()
                elif time.time() - file.stat().st_mtime > UNUSED_SECONDS:
                    _delete(file)

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        """For one use, so that a file that has been deleted is never held open."""
        with sqlite.explained(f"the search index {self.path}"):
            try:
                with closing(sqlite.connect(self.path)) as connection:
                    connection.execute("PRAGMA synchronous = NORMAL")
                    sqlite.migrate(connection, self.path, [_TABLES])
                    yield connection
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED:
                    raise
                _delete(self.path)
                raise Outdated from None


def _insert(connection: sqlite3.Connection, name: bytes, reading: Reading) -> None:
    connection.execute("INSERT INTO files VALUES (?, ?, ?)", (name, reading.stamp, reading.problem))
    for number, part in enumerate(reading.parts):
        languages, sizes = bytes(map(terms.language_code, part.terms)), json.dumps(list(map(len, part.terms)))
        connection.execute("INSERT INTO file_parts VALUES (?, ?, ?, ?)", (name, number, part.digest, languages))
        row = (part.digest, sizes, b"".join(part.terms), part.passages)
        connection.execute("INSERT OR IGNORE INTO parts VALUES (?, ?, ?, ?)", row)


def _row(connection: sqlite3.Connection, query: str, *parameters: str) -> tuple[bytes, ...]:
    row: tuple[bytes, ...] | None = connection.execute(query, parameters).fetchone()
    if row is None:
        raise Outdated
    return row


def _delete(file: Path) -> None:
    for ending in ("", "-wal", "-shm"):
        with suppress(OSError):
            file.with_name(file.name + ending).unlink()
