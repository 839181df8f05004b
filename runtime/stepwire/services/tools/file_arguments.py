"""Hands the files among a Python tool's arguments over as its type hints ask.

`Path` and `str` get the path of a copy that lasts as long as the call, `bytes` the content, and `stepwire.File` one of
those. With any other hint, or none, the tool gets the file value itself.
"""

from __future__ import annotations

import shutil
import tempfile
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from stepwire.files import Holder
from stepwire.values import Json, JsonSchema
from stepwire.values.files import FileValue, files_in, is_file, plain_name


class FileArguments:
    """For one call. Its methods block."""

    def __init__(self, run: Holder, schema: JsonSchema) -> None:
        """`schema` is that of the tool's arguments."""
        self._run, self._schema = run, schema
        self._folder = Path(tempfile.mkdtemp(prefix="stepwire-"))
        self._count = 0
        self._contents: dict[bytes, bytes] = {}
        """By the word that stands in for it. Arguments are validated as JSON, which cannot carry just any bytes."""

    def for_validation(self, args: dict[str, Json]) -> Json:
        for file in files_in(args):
            self._run.path(file)  # A tool can open any value that it gets, so it gets none that the run may not.
        return self._converted(args, self._schema)

    def with_contents(self, value: Any) -> Any:
        """The validated arguments, with the bytes in place. They are the tool's own copy, so they are changed."""
        if isinstance(value, bytes):
            return self._contents.get(value, value)
        if isinstance(value, tuple) and not hasattr(value, "_fields"):
            return tuple(map(self.with_contents, value))
        if isinstance(value, list):
            value[:] = map(self.with_contents, value)
        elif isinstance(value, dict):
            value.update({name: self.with_contents(item) for name, item in value.items()})
        elif isinstance(value, BaseModel) or is_dataclass(value):
            self.with_contents(getattr(value, "__dict__", None))
        return value

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _converted(self, value: Json, schema: JsonSchema) -> Json:
        forms = self._forms(schema)
        if is_file(value):
            texts = [form for form in forms if form.get("type") == "string"]
            if not texts or any(form.get("type", "object") == "object" for form in forms):
                return value
            return self._stand_in(value) if texts[0].get("format") == "binary" else str(self._copy(value))
        if isinstance(value, list):
            form = next((form for form in forms if form.get("type") == "array"), {})
            places, rest = form.get("prefixItems", []), form.get("items", {})
            return [self._converted(item, places[at] if at < len(places) else rest) for at, item in enumerate(value)]
        if isinstance(value, dict):
            form = next((form for form in forms if form.get("type") == "object"), {})
            fields, rest = form.get("properties", {}), form.get("additionalProperties", {})
            return {name: self._converted(item, fields.get(name, rest)) for name, item in value.items()}
        return value

    def _forms(self, schema: JsonSchema | bool) -> list[JsonSchema]:
        """The alternatives of a union, with references followed."""
        if not isinstance(schema, dict):
            return [{}]
        if reference := schema.get("$ref"):
            return self._forms(self._schema["$defs"][reference.rpartition("/")[2]])
        alternatives = schema.get("anyOf") or schema.get("oneOf")
        return [form for one in alternatives for form in self._forms(one)] if alternatives else [schema]

    def _copy(self, file: FileValue) -> Path:
        """Under the file's own name, since libraries go by the suffix. The tool may change or move it."""
        self._count += 1
        (folder := self._folder / str(self._count)).mkdir()
        return Path(shutil.copyfile(self._run.path(file), folder / plain_name(file["name"])))

    def _stand_in(self, file: FileValue) -> str:
        word = f"{self._folder.name}/{file['sha256']}"
        self._contents[word.encode()] = self._run.read(file)
        return word
