"""Which files of a watched folder count."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stepwire.services.file_patterns import LITTER, picker

_NOT_A_DOCUMENT = re.compile(
    rf"{LITTER.pattern}|^~|~$|^#.*#$"
    r"|\.(tmp|temp|part|partial|filepart|crdownload|download|opdownload|swp|lock|!ut|!qb)$",
    re.IGNORECASE,
)
"""Litter, and the names that editors, browsers and copying programs use until a file is whole."""


class Stamp(NamedTuple):
    """Changes whenever a file's content does."""

    size: int
    modified: int
    inode: str
    """With the time of the inode's last change, which also shows a write that put the old date back."""

    @classmethod
    def of(cls, path: str | Path) -> Stamp:
        found = os.stat(path)  # noqa: PTH116  A Path for each file would cost more than this call.
        return cls(found.st_size, found.st_mtime_ns, f"{found.st_ino} {found.st_ctime_ns}")


class Selection(NamedTuple):
    folder: str
    pattern: str
    subfolders: bool

    def includes(self, path: str) -> bool:
        """`path` is relative to the folder, with / between its parts."""
        return (self.subfolders or "/" not in path) and picker(self.pattern)(path)

    def listing(self) -> dict[str, Stamp]:
        """Raises OSError if the folder cannot be read. Links are left alone, since they could lead anywhere."""
        return dict(self._files(self.folder, ""))

    def _files(self, folder: str, prefix: str) -> Iterator[tuple[str, Stamp]]:
        with os.scandir(folder) as found:
            entries = [entry for entry in found if not _NOT_A_DOCUMENT.search(entry.name)]
        for entry in entries:
            with suppress(OSError):  # It has just gone, or is not this user's to read.
                if entry.is_dir(follow_symlinks=False) and self.subfolders:
                    yield from self._files(entry.path, f"{prefix}{entry.name}/")
                elif entry.is_file(follow_symlinks=False) and self.includes(prefix + entry.name):
                    yield prefix + entry.name, Stamp.of(entry.path)
