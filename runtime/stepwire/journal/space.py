"""The journal's space on disk: which runs are beyond a limit, and giving back what deleted runs took.

Long work is done in *rounds*: short transactions with a rest between them, in which other processes' runs can commit.
Deleting runs is how a full disk is freed, so all of this must also work when there is almost no room.
"""

from __future__ import annotations

import json
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from stepwire import sqlite
from stepwire.files import Holder
from stepwire.journal import pieces
from stepwire.journal.database import CHUNK_BITS, explained
from stepwire.journal.run_sql import field_if_readable

ROUND_SECONDS = 0.03
MOST_IN_A_ROUND = 1000
"""Runs to delete, or pages to give back."""
_FEWEST_IN_A_ROUND = 8
_BYTES_A_CHANGE = 8000
_QUICKLY_REWRITTEN = 20_000_000


_SERVED = field_if_readable("labels.served")
_UNFINISHED = f"""status = 'waiting' OR (
    status IN ('running', 'stopped') AND {_SERVED} IS NOT NULL AND {field_if_readable("labels.cancelled")} IS NOT 1
    AND {field_if_readable("labels.imported")} IS NULL
)"""


def is_unfinished(database: sqlite3.Connection, number: int) -> bool:
    """Whether a run waits for an answer, or was cut short and will be resumed by its server."""
    return bool(database.execute(f"SELECT 1 FROM runs WHERE number = ? AND ({_UNFINISHED})", (number,)).fetchall())


def runs_to_prune(
    database: sqlite3.Connection, older_than: float | None, most_bytes: int | None, served: Sequence[str] | None = None
) -> list[tuple[str, int]]:
    """Their ids and numbers, newest first. What several runs share counts for the newest of them.

    A server's run is as old as its end, so that one which waited for weeks does not go as soon as it is answered.
    """
    of_run = f"key >= number << {CHUNK_BITS} AND key < (number + 1) << {CHUNK_BITS}"
    size = f"(SELECT total(length(records)) FROM chunks WHERE {of_run})"
    own = "length(about) + coalesce(length(outcome), 0)"
    graph_sizes = dict(database.execute("SELECT digest, length(bundle) FROM graphs").fetchall())
    dated = "started" if served is None else f"coalesce({field_if_readable('ended', 'outcome')}, started)"
    order = "number DESC" if served is None else f"{dated} DESC, number DESC"
    query = f"""SELECT id, number, {dated}, {_UNFINISHED}, graph, {size} + {own} FROM runs
        WHERE ?1 OR {_SERVED} IN (SELECT value FROM json_each(?2)) ORDER BY {order}"""
    rows = database.execute(query, (served is None, json.dumps(served or []))).fetchall()
    doomed, total, now = [], 0, time.time()
    counted_pieces: set[bytes] = set()
    counted_files: set[str] = set()
    for run, number, date, unfinished, graph, length in rows:
        if most_bytes is not None and total <= most_bytes:
            total += length + graph_sizes.pop(graph, 0) + pieces.size_beyond(database, number, counted_pieces)
            files = Holder.of_run(run).sizes()
            total += sum(files[name] for name in files.keys() - counted_files)
            counted_files.update(files)
        too_old = older_than is not None and now - date > older_than
        too_much = most_bytes is not None and total > most_bytes
        if not unfinished and (too_old or too_much):
            doomed.append((run, number))
    return doomed


def rounds(more: Callable[[], bool]) -> Iterator[None]:
    """Yields once for each round, for as long as there is more to do."""
    while more():
        yield
        time.sleep(ROUND_SECONDS if more() else 0)


class DiskSpace:
    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    def room(self) -> int:
        """How many runs or pages one round may take. On a full disk that is few, as the log must hold the change."""
        with suppress(sqlite3.Error):
            self._checkpoint()
        return min(max(shutil.disk_usage(self._path).free // _BYTES_A_CHANGE, _FEWEST_IN_A_ROUND), MOST_IN_A_ROUND)

    def shrink(self) -> None:
        """Give free pages back to the disk. Where that fails, later runs use them."""
        with suppress(sqlite3.Error):
            if self._pragma("auto_vacuum"):
                for _ in rounds(lambda: self._pragma("freelist_count") > 0):
                    self._database.executescript(f"PRAGMA incremental_vacuum({self.room()})")
            self._checkpoint()

    def erase_deleted(self) -> None:
        self.shrink()
        with explained(self._path):
            sqlite.erase_deleted(self._database)

    def erase_if_quick(self) -> None:
        with suppress(sqlite3.Error):  # Erasing rewrites the file, for which a full disk has no room.
            sqlite.erase_deleted(self._database, _QUICKLY_REWRITTEN)

    def _checkpoint(self) -> None:
        self._database.executescript("PRAGMA wal_checkpoint(PASSIVE)")

    def _pragma(self, name: str) -> int:
        with explained(self._path):
            return int(self._database.execute(f"PRAGMA {name}").fetchall()[0][0])
