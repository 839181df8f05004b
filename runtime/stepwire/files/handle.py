"""A file as Python code sees it."""

from __future__ import annotations

import io
import os
from copy import deepcopy
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import PydanticCustomError, core_schema

from stepwire import home
from stepwire.errors import Failure, UsageError
from stepwire.files.holders import Holder
from stepwire.files.shelf import local_path
from stepwire.values import brief
from stepwire.values.files import FILE_SCHEMA, FileValue, is_file, media_type_of, plain_name


class File:
    """Bytes with a name: `File(b"...", "report.pdf")`, `File("report.pdf")`, or `File(result.outputs["report"])`."""

    def __init__(
        self,
        content: bytes | bytearray | str | os.PathLike[str] | FileValue,
        name: str = "",
        media_type: str | None = None,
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

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        """As a tool's argument it is made from a file value only, so that a model cannot name a path."""
        return core_schema.no_info_plain_validator_function(cls._of_value)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> dict[str, object]:
        return deepcopy(FILE_SCHEMA)

    @classmethod
    def _of_value(cls, value: object) -> File:
        if isinstance(value, File):
            return value
        if not is_file(value):
            raise PydanticCustomError("file", "Input should be a file, as it was received")
        return cls(value)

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


def has_handles(value: object) -> bool:
    """Whether there is a `File` in it, at any depth."""
    if isinstance(value, dict | list):
        return any(map(has_handles, value.values() if isinstance(value, dict) else value))
    return isinstance(value, File)


def with_files_kept(value: Any, holder: Holder) -> Any:
    """The value with a file value in place of each `File`, at any depth."""
    if isinstance(value, dict):
        return {name: with_files_kept(item, holder) for name, item in value.items()}
    if isinstance(value, list):
        return [with_files_kept(item, holder) for item in value]
    return value.kept_by(holder) if isinstance(value, File) else value
