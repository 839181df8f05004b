"""What can be seen of a graph that carries no id: its place, its file's identity and a sketch of its content."""

from __future__ import annotations

import ctypes
import os
import struct
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pydantic_core import to_json

from stepwire.graph.file import Document
from stepwire.graph.program import graph_name
from stepwire.values import Json

ALIKE = 0.6
"""The likeness from which one graph is taken for an edited version of another."""
RELATED = 0.25
"""Under this likeness, two graphs have next to nothing in common."""

_SKETCH_SIZE = 200
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _BTIME_OFFSET = -100, 0x800, 256, 80


class Sighting(NamedTuple):
    """A graph at one moment."""

    name: str
    named: bool
    """Whether the graph gives the name itself. Otherwise it is that of the file."""
    sketch: list[int]
    """Hashes of its keys, nodes, settings and wires: the smallest ones, where there are many."""
    path: str | None
    """None for a graph that was built in Python."""
    inode: int | None
    """None where no file is at the path."""
    born: float | None
    """When the file was made, if the system tells. It matters because a deleted file's inode is soon used again."""
    changed: float
    """When the file was last written or renamed."""
    seen: float

    @classmethod
    def of(cls, document: Document, path: Path | None) -> Sighting:
        sketch = sorted({zlib.crc32(to_json(part)) for part in _parts(document)})[:_SKETCH_SIZE]
        place = os.path.abspath(path) if path else None  # noqa: PTH100 - a link may be pointed elsewhere later.
        inode, born, changed = None, None, 0.0
        if place:
            with suppress(OSError):
                status = Path(place).stat()
                inode, born, changed = status.st_ino, _birth(place, status), status.st_ctime
        name = graph_name(document, path)
        return cls(name, bool(document.get("name")), sketch, place, inode, born, changed, time.time())

    def likeness(self, other: Sighting) -> float:
        """The share of their parts that the two have in common, from 0 to 1."""
        shared = set(self.sketch).intersection(other.sketch)
        return len(shared) / max(len(self.sketch), len(other.sketch), 1)

    def is_same_file(self, other: Sighting) -> bool:
        if not self.inode or (self.inode, self.born) != (other.inode, other.born):
            return False
        return self.born is not None or self.likeness(other) >= ALIKE

    def is_at(self, path: str | None) -> bool:
        return bool(self.path and path and os.path.realpath(self.path) == os.path.realpath(path))

    @property
    def is_gone(self) -> bool:
        """Whether it had a path, and nothing is there now."""
        return self.path is not None and not os.path.exists(self.path)  # noqa: PTH110 - this one never raises.

    def is_now_beside(self, other: Sighting) -> bool:
        """Whether its file is now, under some other name, in its old folder or in that of `other`."""
        folders = {Path(path).parent for path in (self.path, other.path) if path and self.inode}
        for file in (file for folder in folders for file in folder.glob("*.json")):
            with suppress(OSError):
                status = file.stat()
                if status.st_ino == self.inode != other.inode and _birth(str(file), status) == self.born:
                    return True
        return False


def _parts(document: Document) -> Iterator[Json]:
    """The document may be half finished. What every graph has says nothing, so a bare start node is left out."""
    for section in ("state", "tools"):
        if isinstance(declared := document.get(section), dict):
            yield from ([section, name, value] for name, value in declared.items())
    if isinstance(edges := document.get("edges"), list):
        yield from (sorted(edge.items()) for edge in edges if isinstance(edge, dict))
    if isinstance(nodes := document.get("nodes"), list):
        for node in nodes:
            if isinstance(node, dict) and node != {"id": "start", "type": "start"}:
                yield from ([node.get("id"), name, value] for name, value in node.items() if name != "id")


def _birth(path: str, status: os.stat_result) -> float | None:
    if sys.platform == "win32":
        return status.st_ctime
    if sys.platform != "linux":
        return getattr(status, "st_birthtime", None)
    # Python's `stat` lacks this on Linux. See statx(2) for the layout.
    statx, answer = getattr(ctypes.CDLL(None), "statx", None), ctypes.create_string_buffer(_STATX_SIZE)
    if statx is None or statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, answer) != 0:
        return None
    (known,) = struct.unpack_from("I", answer)
    seconds, nanoseconds = struct.unpack_from("qI", answer, _BTIME_OFFSET)
    return float(seconds + nanoseconds / 1e9) if known & _STATX_BTIME else None
