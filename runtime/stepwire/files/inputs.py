"""Turns what the user's own program, command line or studio gives for a file input into a file value."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, cast

from stepwire.errors import Failure, UsageError
from stepwire.files.handle import File
from stepwire.files.holders import Holder
from stepwire.files.shelf import gone
from stepwire.graph.model import StateKey
from stepwire.values import Json
from stepwire.values.files import is_file


def may_hold_files(value: object, key: StateKey | None) -> bool:
    """A path or bytes is a file where the key says so. A `File` is one for any key, alone or in a list."""
    if key and key.takes_files:
        return value is not None and (is_file(value) or bool(key.items) or not key.fits(value))
    return isinstance(value, File) or (isinstance(value, list) and bool(value) and isinstance(value[0], File))


def kept_inputs(
    keys: Mapping[str, StateKey], inputs: Mapping[str, Json], holder: Holder, folder: Path = Path()
) -> dict[str, Json]:
    """The inputs with file values, which `holder` holds. Paths are relative to `folder`. Raises UsageError."""
    kept = dict(inputs)
    for name, value in inputs.items():
        if (key := keys.get(name)) and may_hold_files(value, key):
            is_list = isinstance(value, list | tuple | Iterator) and not isinstance(value, io.IOBase)
            try:
                given = [_located(item, folder) for item in (value if is_list else [value])]
                if key.items:
                    given = [file for item in given for file in _spread(item)]
                files = [_kept(item, holder) for item in given]
            except Failure as failure:
                raise UsageError(f"The input '{name}': {failure.message}") from None
            kept[name] = files if is_list or key.items else files[0]
    return kept


def _located(item: object, folder: Path) -> object:
    if not isinstance(item, str | os.PathLike):
        return item
    if not os.fspath(item).strip():
        raise Failure("arguments", "It should be the path of a file, and is empty.")
    return folder / os.path.expanduser(item)  # noqa: PTH111  Path.expanduser raises for a name like ~draft.docx.


def _spread(item: object) -> list[object]:
    """In a list of files, a folder stands for the files in it, without hidden ones and Office's lock files."""
    if not isinstance(item, Path) or not os.path.isdir(item):  # noqa: PTH112  Path.is_dir raises for a long name.
        return [item]
    try:
        return [*sorted(path for path in item.iterdir() if not path.name.startswith((".", "~$")) and path.is_file())]
    except OSError as error:
        raise Failure("arguments", f"Cannot read {item}: {error.strerror}.") from None


def _kept(item: object, holder: Holder) -> object:
    if isinstance(item, File):
        return item.kept_by(holder)
    if isinstance(item, Path):
        return holder.keep(item)
    if isinstance(item, bytes | bytearray | memoryview):
        return holder.keep(bytes(item))
    if isinstance(item, io.BufferedIOBase | io.RawIOBase):
        return holder.keep(cast(BinaryIO, item), str(getattr(item, "name", "")))
    if is_file(item) and holder.take([item]):
        raise gone(item)
    return item
