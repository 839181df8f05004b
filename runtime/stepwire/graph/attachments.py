"""The `attach` setting of a node: a template that gives files, or paths in the graph's folder."""

from __future__ import annotations

from collections.abc import Iterator

from stepwire.errors import Failure
from stepwire.graph.context import Context
from stepwire.values import Json, brief
from stepwire.values.files import FileValue, is_file
from stepwire.values.requests import CallKind, ToolRequest

MOST_ATTACHMENTS = 100
GET_FILE = "get_file"
"""The built-in tool that gives the file at a path. As a call, the reading is recorded, and bounded by `access`."""


def files_and_paths(attached: Json) -> list[FileValue | str]:
    """In order. An optional input that was left out gives neither."""
    found = list(_flattened(attached))
    if len(found) > MOST_ATTACHMENTS:
        raise Failure("arguments", f"attach gives {len(found):,} files; the limit is {MOST_ATTACHMENTS}. Use for_each.")
    return found


async def get_file(path: str, context: Context) -> FileValue:
    file: FileValue = await context.call(CallKind.TOOL, ToolRequest(tool=GET_FILE, args={"path": path}))
    return file


def _flattened(value: Json) -> Iterator[FileValue | str]:
    if isinstance(value, list):
        for item in value:
            yield from _flattened(item)
    elif is_file(value):
        yield value
    elif isinstance(value, str):
        yield from filter(None, [value.strip()])
    elif value is not None:
        raise Failure("type", f"attach should give a file, a path or a list of those, not {brief(value)}.")
