"""A file as Python code sees it."""

from __future__ import annotations

import io
import os
from pathlib import Path
from typing import BinaryIO

from stepwire import home
from stepwire.errors import Failure, UsageError
from stepwire.files.holders import Holder
from stepwire.files.shelf import local_path
from stepwire.values import brief
from stepwire.values.files import FileValue, is_file, media_type_of, plain_name


class File:
    """Bytes with a name: `File(b"...", "report.pdf")`, `File("report.pdf")`, or `File(result.outputs["report"])`."""

    def __init__(
        self, content: bytes | str | os.PathLike[str] | FileValue, name: str = "", media_type: str | None = None
    ) -> None:
        self._content: bytes | Path
        if is_file(content):
            try:
                self._content = local_path(content)
            except Failure as failure:
                raise UsageError(failure.message) from None
            name, media_type = name or content["name"], media_type or content["media_type"]
        elif isinstance(content, str | os.PathLike):
            self._content = Path(content).absolute()
            name = name or self._content.name
        elif isinstance(content, bytes | bytearray | memoryview):
            self._content = bytes(content)
        else:
            raise UsageError(f"A File is made from bytes, a path or a file value, not from {brief(content)}.")
        head = self._content if isinstance(self._content, bytes) else b""
        self.media_type = media_type_of(name, head, media_type)
        self.name = plain_name(name, self.media_type)

    def __repr__(self) -> str:
        return f"<File {self.name!r}, {self.media_type}>"

    @property
    def size(self) -> int:
        return len(self._content) if isinstance(self._content, bytes) else self._content.stat().st_size

    def open(self) -> BinaryIO:
        return io.BytesIO(self._content) if isinstance(self._content, bytes) else self._content.open("rb")

    def read(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else self._content.read_bytes()

    def save(self, target: str | os.PathLike[str]) -> Path:
        """Write a copy to this path, or under the file's name into this folder. Gives the path."""
        path = Path(target)
        path = path / self.name if path.is_dir() else path
        with home.writing(path):
            home.write_atomically(path, self.read())
        return path

    def kept_by(self, holder: Holder) -> FileValue:
        return holder.keep(self._content, self.name, self.media_type)
