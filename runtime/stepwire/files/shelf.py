"""The folder in which this machine keeps the bytes of files, each content once and named by its SHA-256.

A *hold* says that a *holder*, such as a run or a conversation, has a file. Holds do two jobs: a run may read only what
it holds, and bytes are deleted with their last hold.

Invariant: bytes are put in place and taken away only inside a transaction on the holds, so that one process never
deletes what another has just been promised.
"""

from __future__ import annotations

import hashlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO

from stepwire import home, sqlite
from stepwire.errors import Failure
from stepwire.values.files import MAX_FILE_BYTES, FileValue, is_file, plain_name, size_text

DAY = 86_400
_BLOCK = 1 << 20
_DRAFT = "draft-"
_FORMAT_1 = (
    """CREATE TABLE holds (
        holder TEXT, digest TEXT, size INTEGER NOT NULL, since REAL NOT NULL, until REAL, PRIMARY KEY (holder, digest)
    ) WITHOUT ROWID""",
    "CREATE INDEX holds_by_digest ON holds (digest)",
    "CREATE INDEX holds_by_end ON holds (until) WHERE until IS NOT NULL",
)
_HOLD = "INSERT OR REPLACE INTO holds VALUES (?, ?, ?, ?, ?)"


class Shelf:
    """Any thread may use it. Nothing is made on disk until a file is kept."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._index = folder, folder / "holds.sqlite"
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None

    @property
    def is_used(self) -> bool:
        return self._connection is not None or self._index.exists()

    def path(self, digest: str) -> Path:
        return self.folder / digest[:2] / digest

    def put(self, holder: str, content: BinaryIO, name: str, until: float | None = None) -> tuple[str, int]:
        """Gives the digest and the size, once the bytes and the hold are on disk. `name` is for messages."""
        home.private_file(self._index)
        with home.writing(self.folder):
            handle, draft = tempfile.mkstemp(prefix=_DRAFT, dir=self.folder)
            try:
                with os.fdopen(handle, "wb") as copy:
                    digest, size = _copied(content, copy, name)
                    if not self._is_whole(digest, size):
                        _sync(copy)
                with self._transaction() as database:
                    if not self._is_whole(digest, size):
                        self._place(Path(draft), self.path(digest))
                    database.execute(_HOLD, (holder, digest, size, time.time(), until))
            finally:
                Path(draft).unlink(missing_ok=True)
        self.release_expired()
        return digest, size

    def hold(self, holder: str, digests: Iterable[str], until: float | None = None) -> set[str]:
        """Hold bytes that are here already. Gives the digests of those that are not."""
        missing = set(digests)
        if missing and self.is_used:
            with self._transaction() as database:
                for digest in sorted(missing):
                    with suppress(FileNotFoundError):
                        database.execute(_HOLD, (holder, digest, self.path(digest).stat().st_size, time.time(), until))
                        missing.remove(digest)
        return missing

    def holds(self, holder: str, digest: str) -> bool:
        return bool(self._rows("SELECT 1 FROM holds WHERE holder=? AND digest=?", holder, digest))

    def sizes(self, holder: str) -> dict[str, int]:
        """Of all that it holds, by digest."""
        return dict(self._rows("SELECT digest, size FROM holds WHERE holder=?", holder))

    def holders(self, prefix: str, idle: float = 0) -> list[str]:
        """Those whose names begin so, and that have taken no hold for `idle` seconds."""
        query = "SELECT holder FROM holds WHERE holder GLOB ? || '*' GROUP BY holder HAVING max(since) <= ?"
        return [holder for (holder,) in self._rows(query, prefix, time.time() - idle)]

    def release(self, *holders: str) -> None:
        self._release("holder=?", [(holder,) for holder in holders])

    def release_some(self, holder: str, digests: Iterable[str]) -> None:
        self._release("holder=? AND digest=?", [(holder, digest) for digest in digests])

    def release_expired(self) -> None:
        self._release("until < ?", [(time.time(),)])

    def tidy(self) -> None:
        """Delete what has expired, and what a crash left with no hold."""
        if not self.is_used:
            return
        self.release_expired()
        with self._transaction() as database, home.writing(self.folder):
            held = {digest for (digest,) in database.execute("SELECT DISTINCT digest FROM holds")}
            stale = [path for path in self.folder.glob(f"{_DRAFT}*") if _is_stale(path)]
            for path in stale + [path for path in self.folder.glob("??/*") if path.name not in held]:
                path.unlink(missing_ok=True)

    def _release(self, test: str, cases: list[tuple[object, ...]]) -> None:
        cases = [case for case in cases if self._rows(f"SELECT 1 FROM holds WHERE {test} LIMIT 1", *case)]
        if not cases:
            return
        with self._transaction() as database:
            freed = {row for case in cases for row in database.execute(f"SELECT digest FROM holds WHERE {test}", case)}
            database.executemany(f"DELETE FROM holds WHERE {test}", cases)
            for (digest,) in freed:
                if not database.execute("SELECT 1 FROM holds WHERE digest=?", (digest,)).fetchone():
                    with suppress(OSError):  # Windows keeps a file that is open. `tidy` takes it later.
                        self.path(digest).unlink()

    def _is_whole(self, digest: str, size: int) -> bool:
        try:
            return self.path(digest).stat().st_size == size
        except FileNotFoundError:
            return False

    def _place(self, draft: Path, target: Path) -> None:
        with draft.open("r+b") as file:  # At once, unless a release has just taken the bytes that `put` found.
            _sync(file)
        target.parent.mkdir(mode=0o700, exist_ok=True)
        draft.replace(target)
        if os.name == "posix":
            for folder in (target.parent, self.folder):
                handle = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(handle)
                finally:
                    os.close(handle)

    def _rows(self, query: str, *values: object) -> list[Any]:
        if not self.is_used:
            return []
        with self._database() as database:
            return database.execute(query, values).fetchall()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._database() as database, sqlite.transaction(database):
            yield database

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with self._lock, sqlite.explained(f"the list of kept files, {self._index}"):
            if self._connection is None:
                self._connection = sqlite.connect(self._index, [_FORMAT_1])
            yield self._connection


def shelf() -> Shelf:
    """The user's shelf."""
    return _shelf_in(home.data_folder() / "files", os.getpid())


def local_path(file: FileValue) -> Path:
    """Where a file's bytes are, whoever holds them: for the user's own eyes, never for a run. Do not write to it."""
    if not is_file(file) or not (path := shelf().path(file["sha256"])).is_file():
        raise gone(file)
    return path


def gone(file: FileValue) -> Failure:
    cause = "Its run was deleted, or ran on another machine"
    return Failure("arguments", f"The file '{plain_name(file['name'])}' is not kept here. {cause}. Give it again.")


def too_large(name: str) -> Failure:
    return Failure("type", f"The file '{name}' is larger than the limit of {size_text(MAX_FILE_BYTES)}.")


@lru_cache(maxsize=4)
def _shelf_in(folder: Path, process: int) -> Shelf:
    """A forked child gets its own, since a connection cannot be shared."""
    return Shelf(folder)


def _copied(content: BinaryIO, copy: BinaryIO, name: str) -> tuple[str, int]:
    digest, size = hashlib.sha256(), 0
    while block := content.read(_BLOCK):
        if (size := size + len(block)) > MAX_FILE_BYTES:
            raise too_large(name)
        digest.update(block)
        copy.write(block)
    return digest.hexdigest(), size


def _sync(file: BinaryIO) -> None:
    file.flush()
    os.fsync(file.fileno())


def _is_stale(draft: Path) -> bool:
    try:
        return time.time() - draft.stat().st_mtime > DAY
    except FileNotFoundError:
        return False
