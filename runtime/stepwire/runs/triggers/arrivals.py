"""Which files of a watched folder are events. Each file that has come to rest has a row in the record of triggers.

    It is seen with                                            so it is
    a known path and the same bytes                            nothing new
    a known path and other bytes                               an event
    a new path, and the bytes and date of one that has left    that file, renamed
    any other new path                                         an event, even as a copy of a file that is still there
    the path and bytes of one that left, and a new date        an event: it was put there again

An event's id is random, and on disk before its run begins. So every process, before and after a crash, offers the file
under one id, whatever it is called by then. A row outlasts its file, or a share that comes back would be all new.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Mapping
from typing import Literal, NamedTuple

from stepwire.journal.triggers import KEPT_SECONDS, TriggerRecords
from stepwire.runs.triggers.listing import Selection, Stamp
from stepwire.values import Json

State = Literal["existing", "due", "done"]
"""`existing` is for a file that was there before watching began, and `due` for one that has no run yet."""
_COLUMNS = "size, modified, inode, sha256, event, state, gone"


class Known(NamedTuple):
    stamp: Stamp
    sha256: str | None
    """None for a file that was never read."""
    event: str
    state: State
    gone: float | None = None
    """When it was found to have left."""

    def has_content(self, stamp: Stamp, sha256: str) -> bool:
        return self.sha256 == sha256 if self.sha256 else self.stamp[:2] == stamp[:2]


class Arrivals:
    def __init__(self, records: TriggerRecords, source: str) -> None:
        self._records, self._source = records, source

    def known(self) -> dict[str, Known]:
        return self._find("1")

    def begin(self, selection: Selection, listing: Mapping[str, Stamp]) -> None:
        """Note the files that no earlier start would have watched, as under another pattern, as existing."""
        with self._records.transaction():
            stored = self._records.position(self._source)
            before = Selection(*stored) if isinstance(stored, list) else None
            if before == selection:
                return
            if before and before.folder != selection.folder:
                self._records.rows("DELETE FROM files WHERE source=?", self._source)
                before = None
            for path in listing.keys() - self.known().keys():
                if not (before and before.includes(path)):
                    self._keep(path, Known(listing[path], None, _new_event(), "existing"))
            self._records.set_position(self._source, selection)

    def note(self, path: str, stamp: Stamp, sha256: str, stamp_at: Callable[[str], Stamp | None]) -> Known:
        """What a file that has come to rest is. `stamp_at` looks at another path as it is now."""
        with self._records.transaction():
            here = self._find("path=?", os.fsencode(path)).get(path)
            if here and here.has_content(stamp, sha256) and (not here.gone or here.stamp.modified == stamp.modified):
                earlier: Known | None = here
            else:
                earlier = self._take_renamed(stamp, sha256, stamp_at)
            now = Known(stamp, sha256, *((earlier.event, earlier.state) if earlier else (_new_event(), "due")))
            self._keep(path, now)
        return now

    def note_own(self, path: str, stamp: Stamp) -> Known:
        """A file that the graph itself has written."""
        self._keep(path, known := Known(stamp, None, _new_event(), "done"))
        return known

    def note_done(self, event: str, path: str) -> None:
        query = "UPDATE files SET state='done' WHERE source=? AND path=? AND event=?"
        self._records.rows(query, self._source, os.fsencode(path), event)

    def note_gone(self, paths: Collection[str]) -> None:
        now = time.time()
        with self._records.transaction():
            for path in paths:
                self._records.rows(
                    "UPDATE files SET gone=? WHERE source=? AND path=?", now, self._source, os.fsencode(path)
                )
            self._records.rows("DELETE FROM files WHERE source=? AND gone < ?", self._source, now - KEPT_SECONDS)

    def _take_renamed(self, stamp: Stamp, sha256: str, stamp_at: Callable[[str], Stamp | None]) -> Known | None:
        for path, known in self._find("size=? AND modified=?", stamp.size, stamp.modified).items():
            there = stamp_at(path)
            if known.has_content(stamp, sha256) and (there is None or there[:2] != stamp[:2]):
                self._records.rows("DELETE FROM files WHERE source=? AND path=?", self._source, os.fsencode(path))
                return known
        return None

    def _find(self, test: str, *values: Json) -> dict[str, Known]:
        found = self._records.rows(
            f"SELECT path, {_COLUMNS} FROM files WHERE source=? AND {test}", self._source, *values
        )
        return {os.fsdecode(row[0]): Known(Stamp(*row[1:4]), *row[4:]) for row in found}

    def _keep(self, path: str, known: Known) -> None:
        query = f"INSERT OR REPLACE INTO files (source, path, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._records.rows(query, self._source, os.fsencode(path), *known.stamp, *known[1:])


def _new_event() -> str:
    return os.urandom(8).hex()
