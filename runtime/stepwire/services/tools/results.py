"""Reads the iterators in a tool's result to their end, and keeps its files: bytes, `File`s and paths of files.

This happens where the tool itself ran, so a generator's work counts as the tool's, and holds up nothing else.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stepwire.errors import Failure
from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.values import MAX_ITEMS, MAX_NESTING, MAX_VALUE_BYTES, too_many_items

_SCALARS = frozenset((int, float, bool, type(None)))


def collected(result: object, run: Holder) -> object:
    """The result with a list for each iterator and a value for each file. The tool's own objects are not changed."""
    return result if type(result) in _SCALARS else _Collector(run).collect(result, 0)


class _Collector:
    def __init__(self, run: Holder) -> None:
        self._run = run
        self._items = self._characters = self._iterators = self._files = 0

    def collect(self, value: Any, depth: int) -> object:
        self._items += depth > 0
        if self._items > MAX_ITEMS:
            raise too_many_items()
        if type(value) in _SCALARS:
            return value
        if isinstance(value, str):
            self._characters += len(value)
            if self._characters > MAX_VALUE_BYTES:
                raise Failure("type", f"The value takes more than the limit of {MAX_VALUE_BYTES:,} bytes.")
            return value
        if depth > MAX_NESTING:
            raise Failure("type", f"The value is nested more than {MAX_NESTING} levels deep.")
        if isinstance(value, dict):
            return {key: self.collect(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list | tuple | Iterator):
            self._iterators += isinstance(value, Iterator)
            return [self.collect(item, depth + 1) for item in value]
        if isinstance(value, File | bytes | bytearray) or (isinstance(value, Path) and value.is_file()):
            self._files += 1
            return (value if isinstance(value, File) else File(value)).kept_by(self._run)
        return self._with_fields_collected(value, depth)

    def _with_fields_collected(self, value: Any, depth: int) -> object:
        files_before, fields = self._files, {}
        for name in _field_names(value):
            before, field = self._iterators, getattr(value, name, None)
            items: Any = self.collect(field, depth + 1)
            fields[name] = items
            if self._iterators > before:
                value = copy.copy(value)
                # A model's field that is declared as an iterable is written out only if it still is an iterator.
                object.__setattr__(value, name, iter(items) if isinstance(field, Iterator) else items)
        return fields if self._files > files_before else value


def _field_names(value: object) -> list[str]:
    if isinstance(value, BaseModel):
        return [name for name, field in type(value).model_fields.items() if not field.exclude]
    return [field.name for field in fields(value)] if is_dataclass(value) else []
