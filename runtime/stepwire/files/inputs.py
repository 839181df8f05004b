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
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program


def may_hold_files(value: object, key: StateKey | None) -> bool:
    """A path or bytes is a file where the key says so. A `File` is one for any key, alone or in a list."""
    if key and key.takes_files:
        return value is not None and not (isinstance(value, str) and key.fits(value))
    return isinstance(value, File) or (isinstance(value, list) and bool(value) and isinstance(value[0], File))


def kept_inputs(program: Program, inputs: Mapping[str, object], holder: Holder) -> dict[str, object]:
    kept = dict(inputs)
    for name, value in inputs.items():
        if (key := program.inputs.get(name)) and may_hold_files(value, key):
            try:
                if isinstance(value, list | tuple | Iterator) and not isinstance(value, io.IOBase):
                    kept[name] = [_kept(item, holder) for item in value]
                else:
                    kept[name] = [_kept(value, holder)] if key.items else _kept(value, holder)
            except Failure as failure:
                raise UsageError(f"The input '{name}': {failure.message}") from None
    return kept


def _kept(value: object, holder: Holder) -> object:
    if isinstance(value, File):
        return value.kept_by(holder)
    if isinstance(value, str | os.PathLike):
        return holder.keep(Path(os.path.expanduser(value)))  # noqa: PTH111  Path.expanduser raises for a name like ~draft.docx.
    if isinstance(value, bytes | bytearray | memoryview):
        return holder.keep(bytes(value))
    if isinstance(value, io.BufferedIOBase | io.RawIOBase):
        return holder.keep(cast(BinaryIO, value), str(getattr(value, "name", "")))
    return value
