"""A file as a value: a small object that stands for bytes, which `stepwire.files` keeps under their digest."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any, TypeGuard

from typing_extensions import TypedDict

if TYPE_CHECKING:
    from mimetypes import MimeTypes

MAX_FILE_BYTES = 200_000_000
FILE_LIST = "list of files"
"""A type for `values.fits`. A graph spells it as an array with `items`."""
UNKNOWN_TYPE = "application/octet-stream"

_LONGEST_NAME = 200
"""Bytes. File systems allow 255, and saving may add a number."""
_DIGEST = re.compile(r"[0-9a-f]{64}")
_MEDIA_TYPE = re.compile(r"[a-z0-9][a-z0-9.+_-]{0,126}/[a-z0-9][a-z0-9.+_-]{0,126}")
_SIGNATURES = {
    "application/pdf": re.compile(rb"%PDF-"),
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_DEVICES = frozenset(("CON", "PRN", "AUX", "NUL", *(f"{port}{n}" for port in ("COM", "LPT") for n in range(1, 10))))
"""Names that Windows takes for devices, whatever their suffix."""
_OFFICE = "application/vnd.openxmlformats-officedocument"
_NEWER_TYPES = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".odt": "application/vnd.oasis.opendocument.text",
    ".ods": "application/vnd.oasis.opendocument.spreadsheet",
    ".odp": "application/vnd.oasis.opendocument.presentation",
    ".epub": "application/epub+zip",
    ".jsonl": "application/jsonl",
    ".md": "text/markdown",
    ".rtf": "application/rtf",
    ".webp": "image/webp",
    ".yaml": "application/yaml",
    ".yml": "application/yaml",
}
"""Those that Python 3.11 does not know."""


class FileValue(TypedDict):
    name: str
    media_type: str
    size: int
    sha256: str


FILE_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "name": {"type": "string"},
        "media_type": {"type": "string"},
        "size": {"type": "integer"},
        "sha256": {"type": "string"},
    },
    "required": ["name", "media_type", "size", "sha256"],
    "additionalProperties": False,
}


def is_file(value: object) -> TypeGuard[FileValue]:
    """Whether it has the shape of one. Anyone can type that shape, so it says nothing about who may read the bytes."""
    return (
        isinstance(value, dict)
        and len(value) == 4
        and isinstance(digest := value.get("sha256"), str)
        and isinstance(value.get("name"), str)
        and isinstance(value.get("media_type"), str)
        and type(value.get("size")) is int
        and _DIGEST.fullmatch(digest) is not None
    )


def files_in(value: object) -> Iterator[FileValue]:
    """The files in a value, at any depth, in their order."""
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, dict):
            if "sha256" in part and is_file(part):
                yield part
            else:
                pending += reversed(part.values())
        elif isinstance(part, list):
            pending += reversed(part)


def with_files_replaced(value: Any, replacement: Callable[[FileValue], object]) -> Any:
    if is_file(value):
        return replacement(value)
    if isinstance(value, dict):
        return {name: with_files_replaced(item, replacement) for name, item in value.items()}
    return [with_files_replaced(item, replacement) for item in value] if isinstance(value, list) else value


def described(file: FileValue) -> str:
    """Such as `invoice.pdf (12 kB)`."""
    return f"{plain_name(file['name'])} ({size_text(file['size'])})"


def size_text(size: int) -> str:
    for unit, bytes_in_it in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= 0.9995 * bytes_in_it:
            return f"{size / bytes_in_it:.3g} {unit}"
    return f"{size} byte{'s' * (size != 1)}"


def plain_name(name: str, media_type: str = UNKNOWN_TYPE) -> str:
    """A name from outside as one that is safe in a folder, a header and a terminal on every system."""
    last = re.split(r"[/\\]", name)[-1]
    shown = "".join(letter for letter in last if not _is_hidden(letter))
    plain = re.sub(r'[<>:"|?*]', "_", shown).strip().strip(". ")
    if not plain:
        return "file" + (_types().guess_extension(media_type) or "" if media_type != UNKNOWN_TYPE else "")
    if PureWindowsPath(plain).stem.upper().partition(".")[0] in _DEVICES:
        plain = f"_{plain}"
    if len(plain.encode()) > _LONGEST_NAME:
        suffix = PurePosixPath(plain).suffix[:16]
        plain = plain.encode()[: _LONGEST_NAME - len(suffix.encode())].decode(errors="ignore") + suffix
    return plain


def media_type_of(name: str, head: bytes = b"", stated: str | None = None) -> str:
    """By the first bytes where they leave no doubt, else as stated, else by the name."""
    for media_type, signature in _SIGNATURES.items():
        if signature.match(head):
            return media_type
    stated = (stated or "").partition(";")[0].strip().lower()
    if stated != UNKNOWN_TYPE and _MEDIA_TYPE.fullmatch(stated):
        return stated
    return _types().types_map[True].get(PurePosixPath(name).suffix.lower(), UNKNOWN_TYPE)


def _is_hidden(letter: str) -> bool:
    """Control characters, and marks that turn text around. The joiners are part of Persian and of emoji."""
    return unicodedata.category(letter) in ("Cc", "Cf", "Cs", "Zl", "Zp") and letter not in "\u200c\u200d"


@cache
def _types() -> MimeTypes:
    """Python's own table and not the system's, so that a file is the same value on every machine."""
    from mimetypes import MimeTypes

    types = MimeTypes()
    for suffix, media_type in _NEWER_TYPES.items():
        types.add_type(media_type, suffix)
    return types
