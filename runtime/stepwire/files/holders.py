"""Who has which files. A file value alone opens nothing, since a model or a client could have typed it."""

from __future__ import annotations

import atexit
import io
import os
import stat
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO, Protocol

from stepwire.errors import Failure, StorageError
from stepwire.files.shelf import DAY, Shelf, local_path, shelf, too_large
from stepwire.values.files import MAX_FILE_BYTES, FileValue, files_in, is_file, media_type_of, plain_name

RUN = "run:"
_HEAD = 16


@dataclass(frozen=True)
class Holder:
    """Reads the files that it was given, and keeps their bytes until it is released."""

    name: str
    seconds: float | None = None
    """After which each hold ends by itself."""

    @classmethod
    def of_run(cls, run: str) -> Holder:
        return cls(RUN + run)

    @classmethod
    def passing(cls, seconds: float = DAY) -> Holder:
        """A new one, for files on their way to a run. Release it afterwards; after a crash its holds expire."""
        return cls(f"passing:{os.urandom(8).hex()}", seconds)

    @staticmethod
    def of_process() -> Holder:
        """Holds files until this process ends, and for a day at most."""
        return _of_process(shelf())

    def until_exit(self) -> Holder:
        """The same holder, which is now released when the process ends."""
        atexit.register(_release_quietly, shelf(), self.name, os.getpid())
        return self

    def keep(self, content: bytes | Path | BinaryIO, name: str = "", media_type: str | None = None) -> FileValue:
        """A value for these bytes, which are on disk when it returns. The name and type may come from anyone."""
        if isinstance(content, Path):
            with _opened(content) as stream:
                return self.keep(stream, name or content.name, media_type)
        source = io.BytesIO(content) if isinstance(content, bytes) else content
        digest, size = shelf().put(self.name, source, plain_name(name), self._until())
        with shelf().path(digest).open("rb") as kept:
            media_type = media_type_of(plain_name(name), kept.read(_HEAD), media_type)
        return {"name": plain_name(name, media_type), "media_type": media_type, "size": size, "sha256": digest}

    def has(self, file: FileValue) -> bool:
        return is_file(file) and shelf().holds(self.name, file["sha256"])

    def has_all_in(self, value: object) -> bool:
        return all(map(self.has, files_in(value)))

    def path(self, file: FileValue) -> Path:
        """Where the bytes are. It has no suffix, and must not be written to."""
        if not self.has(file):
            name = plain_name(file["name"])
            raise Failure("arguments", f"This run was not given the file '{name}'. Pass a file on as it was received.")
        return local_path(file)

    def read(self, file: FileValue) -> bytes:
        return self.path(file).read_bytes()

    def take(self, files: Iterable[FileValue], giver: Holder | None = None) -> list[FileValue]:
        """Hold files that are kept already: those that `giver` has, or without one any. Gives those left out."""
        wanted = {file["sha256"]: file for file in files}
        offered = wanted.keys() & giver.sizes().keys() if giver and wanted else wanted.keys()
        taken = offered - shelf().hold(self.name, offered, self._until())
        return [file for digest, file in wanted.items() if digest not in taken]

    def take_all(self, giver: Holder) -> None:
        shelf().hold(self.name, giver.sizes(), self._until())

    def sizes(self) -> dict[str, int]:
        """Of all its files, by digest."""
        return shelf().sizes(self.name)

    def release(self) -> None:
        shelf().release(self.name)

    def _until(self) -> float | None:
        return None if self.seconds is None else time.time() + self.seconds


class _Call(Protocol):
    @property
    def run(self) -> str: ...


def files_of(call: _Call) -> Holder:
    """The files of the run that makes a call."""
    return Holder.of_run(call.run)


def scratch() -> Holder:
    """For a file that no run has yet, such as a pasted picture. It is kept for a day."""
    return Holder("scratch", DAY)


@cache
def _of_process(place: Shelf) -> Holder:
    return Holder.passing().until_exit()


def _release_quietly(place: Shelf, holder: str, process: int) -> None:
    with suppress(StorageError):
        if process == os.getpid():  # Else this is a forked child.
            place.release(holder)


def _opened(path: Path) -> BinaryIO:
    try:
        found = path.stat()
        if stat.S_ISDIR(found.st_mode):
            raise Failure("arguments", f"{path} is a folder. Give a file in it.")
        if not stat.S_ISREG(found.st_mode):  # Reading a pipe or a device might never end.
            raise Failure("arguments", f"{path} is not an ordinary file.")
        if found.st_size > MAX_FILE_BYTES:
            raise too_large(path.name)
        return path.open("rb")
    except FileNotFoundError:
        raise Failure("arguments", f"There is no file {path}.") from None
    except (OSError, ValueError) as error:
        raise Failure("arguments", f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None
