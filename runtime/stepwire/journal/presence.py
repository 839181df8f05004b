"""Tells whether the process that carries a run is alive, by a file lock that the system frees when it dies.

The lock is SQLite's, which works on every platform and lets any number of processes look at it at once.
"""

from __future__ import annotations

import os
import sqlite3
import weakref
from contextlib import closing, suppress
from pathlib import Path

from stepwire.home import private_file


class Presence:
    def __init__(self, folder: Path) -> None:
        self.name = os.urandom(8).hex()
        path = private_file(folder / self.name)
        connection = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        connection.executescript("PRAGMA journal_mode=OFF; BEGIN EXCLUSIVE")
        self.close = weakref.finalize(self, _leave, connection, path, os.getpid())


def _leave(connection: sqlite3.Connection, path: Path, process: int) -> None:
    if process == os.getpid():
        connection.close()
        with suppress(OSError):
            path.unlink()


def is_present(folder: Path, name: str) -> bool:
    path = folder / name
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True, timeout=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
    with suppress(OSError):
        path.unlink()
    return False
