"""Room on the disk that is set aside for deleting runs, since SQLite cannot open or shrink a file without some."""

from __future__ import annotations

import os
import shutil
from bisect import bisect
from contextlib import suppress
from pathlib import Path

from stepwire.home import write_atomically

_SIZES = (250_000, 1_000_000, 4_000_000)
"""The largest that is smaller than the journal, or the first."""


def _file(journal: Path) -> Path:
    return journal.with_suffix(".reserve")


def keep_reserve(journal: Path) -> None:
    file = _file(journal)
    with suppress(OSError):
        size = _SIZES[max(bisect(_SIZES, journal.stat().st_size) - 1, 0)]
        if not (file.exists() and file.stat().st_size >= size) and shutil.disk_usage(journal).free > size + _SIZES[0]:
            write_atomically(file, os.urandom(size), private=True)  # Zeros take no room on a disk that compresses.


def free_reserve(journal: Path) -> None:
    with suppress(OSError):
        _file(journal).unlink()
