"""Whether a file that has stopped changing is whole. A copy may stall for any length of time, so waiting cannot tell.

Two things can: the system knows whether a program still has the file open for writing, and most documents and pictures
have an ending of their own. The second also holds for a copy that another machine makes to a shared folder.
"""

from __future__ import annotations

import json
import re
import sys
import zipfile
from io import BytesIO
from pathlib import Path

_WITH_AN_ENDING = (".pdf", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".json", ".zip", ".docx", ".xlsx", ".pptx")
_JPEG_SCAN = 0xDA
_JPEG_END = b"\xff\xd9"

if sys.platform == "linux":
    import fcntl
    import signal

    def is_being_written(path: Path) -> bool:
        """Linux gives no read lease on such a file. It will not say of another user's file, unless asked by root."""
        with path.open("rb") as file:
            try:
                # A writer that comes meanwhile would send this process SIGIO, which ends it. SIGURG is ignored.
                fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
                fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            except OSError as error:
                return isinstance(error, BlockingIOError) and not _is_on_a_share(path)
        return False

    def _is_on_a_share(path: Path) -> bool:
        """NFS and SMB refuse leases for reasons of their own."""
        mounts = (line.split()[1:3] for line in Path("/proc/self/mounts").read_text(errors="replace").splitlines())
        shares = (point.replace("\\040", " ") for point, kind in mounts if kind.startswith(("nfs", "cifs", "smb")))
        return any(map(path.resolve().is_relative_to, shares))

elif sys.platform == "win32":
    _SHARING_VIOLATION = 32

    def is_being_written(path: Path) -> bool:
        """Windows will not rename an open file, even to the name that it has."""
        try:
            path.rename(path)
        except PermissionError as error:
            return error.winerror == _SHARING_VIOLATION
        return False

else:
    import subprocess

    def is_being_written(path: Path) -> bool:
        """`lsof` is part of macOS. It prints `aw` or `au` for a file that is open for writing."""
        found = subprocess.run(["/usr/sbin/lsof", "-Fa", "--", path], capture_output=True, check=False)
        return not {b"aw", b"au"}.isdisjoint(found.stdout.split())


def has_an_ending(name: str) -> bool:
    """Whether `is_cut_off` can tell half of such a file from the whole. For a text or a CSV file it cannot."""
    return name.lower().endswith(_WITH_AN_ENDING)


def is_cut_off(content: bytes, name: str) -> bool:
    """A copying program may set the file's whole size first, and leave zeros where it has not yet written."""
    if not content.strip(b"\0"):
        return True
    if content.startswith(b"%PDF-"):
        _, end, rest = content.rpartition(b"%%EOF")  # A PDF that was added to has earlier endings too.
        return not end or re.search(rb"\d\s+obj|xref", rest) is not None
    if content.startswith(b"\x89PNG"):
        return b"IEND\xaeB`\x82" not in content
    if content.startswith(b"\xff\xd8\xff"):
        return content.find(_JPEG_END, _jpeg_picture_start(content)) < 0
    if content.startswith(b"PK\x03\x04"):  # Office's files too.
        return not zipfile.is_zipfile(BytesIO(content))
    if content.startswith(b"RIFF") and content[8:12] == b"WEBP":
        return len(content) < int.from_bytes(content[4:8], "little") + 8
    if content.startswith((b"GIF87a", b"GIF89a")):
        return b"\0;" not in content.rstrip(b"\0")[-16:]
    return name.lower().endswith(".json") and _is_unfinished_json(content)


def _jpeg_picture_start(content: bytes) -> int:
    """Steps over the segments before it, since a thumbnail in one of them has an ending too."""
    place = 2
    while place + 4 <= len(content) and content[place] == 0xFF and content[place + 1] != _JPEG_SCAN:
        is_filler = content[place + 1] == 0xFF
        place += 1 if is_filler else 2 + int.from_bytes(content[place + 2 : place + 4])
    return place


def _is_unfinished_json(content: bytes) -> bool:
    """JSON that is wrong in any other way is for the graph to refuse."""
    try:
        json.loads(content)
    except json.JSONDecodeError as error:
        closes_later = "}" in error.doc[error.pos :] or "]" in error.doc[error.pos :]
        return error.msg.startswith("Unterminated") or not (closes_later or error.msg == "Extra data")
    except UnicodeDecodeError as error:
        return error.end == len(content)
    except (ValueError, RecursionError):
        pass
    return False
