"""The shop's SQLite file, which is made from shop.sql on first use."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

FILE = Path(__file__).with_name("shop.db")
_making = threading.Lock()


@contextmanager
def transaction() -> Iterator[sqlite3.Connection]:
    """Tools run on several threads at once, so each call opens a connection of its own."""
    with closing(sqlite3.connect(FILE)) as database:
        database.row_factory = sqlite3.Row
        with _making:
            version = database.execute("PRAGMA user_version").fetchone()[0]
            if version == 0:
                database.executescript(f"BEGIN IMMEDIATE; {FILE.with_suffix('.sql').read_text('utf-8')} COMMIT;")
            elif version > 1:
                raise RuntimeError(f"{FILE.name} has the newer format {version}. Delete it to start again.")
        with database:
            yield database
