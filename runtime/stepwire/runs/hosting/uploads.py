"""Files from clients. A client sends a file's bytes, and can name neither a path nor a file that is kept here."""

from __future__ import annotations

import asyncio
import re
from base64 import b64decode
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import unquote_to_bytes

from stepwire.errors import Failure, UsageError
from stepwire.files import Holder
from stepwire.files.handle import File, has_handles, with_files_kept
from stepwire.files.inputs import may_hold_files
from stepwire.graph.model import StateKey
from stepwire.values import Json, JsonSchema, brief
from stepwire.values.files import files_in

UPLOAD_SCHEMA: JsonSchema = {
    "type": "object",
    "description": "A file.",
    "properties": {
        "name": {"type": "string"},
        "data": {"type": "string", "contentEncoding": "base64", "description": "Its bytes, as base64 or a data: URL."},
        "media_type": {"type": "string"},
    },
    "required": ["data"],
}
_DATA_URL = re.compile(r"data:([^,]{0,300}?)(;base64)?,", re.IGNORECASE)


@asynccontextmanager
async def received(
    keys: Mapping[str, StateKey], inputs: Mapping[str, Json], remembered: Mapping[str, Json]
) -> AsyncIterator[list[dict[str, Json]]]:
    """The inputs and the remembered keys with a file value for each upload. Start the run inside the block."""
    given = [_with_uploads(keys, inputs), _with_uploads({}, remembered)]
    if not has_handles(given):
        yield given
        return
    holder = Holder.passing()
    try:
        yield await asyncio.to_thread(with_files_kept, given, holder)
    except Failure as failure:
        raise UsageError(failure.message) from None
    finally:
        await asyncio.to_thread(holder.release)


def _with_uploads(keys: Mapping[str, StateKey], inputs: Mapping[str, Json]) -> dict[str, Json]:
    """Raises UsageError for anything but an upload that a run would take for a file."""
    taken = {}
    for name, value in inputs.items():
        key, place = keys.get(name), f"The input '{name}'"
        if any(files_in(value)):
            raise UsageError(f"{place} holds a file's description, which gives no right to it. Upload the file itself.")
        if key is None or not key.takes_files or not may_hold_files(value, key):
            taken[name] = value
        elif isinstance(value, list):
            taken[name] = [_uploaded(item, place) for item in value]
        else:
            taken[name] = [_uploaded(value, place)] if key.items else _uploaded(value, place)
    return taken


def decoded_file(data: object, name: object, media_type: object, place: str) -> File:
    """`data` is base64, or a data: URL."""
    if not isinstance(data, str) or not isinstance(name or "", str) or not isinstance(media_type or "", str):
        raise UsageError(f"{place} should have texts as the file's data, name and media type.")
    url = _DATA_URL.match(data)
    text = data[url.end() :] if url else data
    try:
        content = unquote_to_bytes(text) if url and not url[2] else b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise UsageError(f"{place} should hold the file's bytes as base64 or a data: URL, not {brief(data)}.") from None
    return File(content, str(name or ""), str(media_type or (url[1] if url else "")))


def is_data_url(value: object) -> bool:
    return isinstance(value, str) and _DATA_URL.match(value) is not None


def _uploaded(value: Json, place: str) -> File:
    if isinstance(value, File):
        return value
    if is_data_url(value):
        return decoded_file(value, None, None, place)
    if isinstance(value, dict) and "data" in value:
        return decoded_file(value["data"], value.get("name"), value.get("media_type"), place)
    forms = '{"name": "a.pdf", "data": BASE64}, a data: URL, or a part of a multipart form'
    raise UsageError(f"{place} should be a file, not {brief(value)}. No path or address is read. Send {forms}.")
