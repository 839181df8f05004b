"""Values on their way to and from an MCP tool. Files are read and kept here, so both functions block."""

from __future__ import annotations

import base64
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from mcp import types
from pydantic_core import from_json

from stepwire.files import Holder
from stepwire.values import Json, JsonSchema, as_text, check_items, same
from stepwire.values.files import FileValue, is_file, plain_name


def with_files_sent(value: Json, schema: JsonSchema, files: Holder, folder: Path | None) -> Json:
    """MCP has no type for a file, so each is given as its parameter asks. `folder` takes copies for a local server."""
    if is_file(value):
        return _sent(value, as_text(schema).lower(), files, folder)
    if isinstance(value, list):
        return [with_files_sent(item, _schema(schema.get("items")) or schema, files, folder) for item in value]
    if isinstance(value, dict):
        properties = _schema(schema.get("properties"))
        return {key: with_files_sent(item, _schema(properties.get(key)), files, folder) for key, item in value.items()}
    return value


def _schema(part: Json) -> JsonSchema:
    return part if isinstance(part, dict) else {}


def _sent(file: FileValue, described: str, files: Holder, folder: Path | None) -> str:
    wants_address = any(word in described for word in ("data url", "data uri", "data-url", "data:"))
    wants_bytes = any(word in described for word in ("base64", '"byte"', '"binary"'))
    if folder and not (wants_address or wants_bytes):
        copy = Path(tempfile.mkdtemp(dir=folder), plain_name(file["name"]))
        shutil.copyfile(files.path(file), copy)
        return copy.as_uri() if '"format": "uri"' in described else str(copy)
    content = base64.b64encode(files.read(file)).decode()
    return f"data:{file['media_type']};base64,{content}" if wants_address or '"format": "uri"' in described else content


def result_value(result: types.CallToolResult, tool: types.Tool, files: Holder) -> Json:
    """The structured part, with whatever else the server said under `content`; or else just what it said."""
    parts = [_part(part, tool.name, files) for part in result.content]
    structured = result.structured_content
    if structured is None:
        return _one_or_all(parts)
    # The protocol wants an object, so servers wrap any other value in one.
    wrapped = isinstance(structured, dict) and list((tool.output_schema or {}).get("properties", ())) == ["result"]
    if wrapped and not any(map(is_file, parts)):
        return structured.get("result")
    fields = structured if isinstance(structured, dict) else {"result": structured}
    more = [part for part in parts if not any(same(part, known) for known in (structured, *fields.values()))]
    return fields | {"_content" if "content" in fields else "content": _one_or_all(more)} if more else structured


def _one_or_all(parts: list[Json]) -> Json:
    return parts[0] if len(parts) == 1 else parts or None


def _part(part: types.ContentBlock, tool: str, files: Holder) -> Json:
    match part:
        case types.TextContent():
            return _parsed(part.text)
        case types.ImageContent() | types.AudioContent():
            return files.keep(
                base64.b64decode(part.data), tool + Path(plain_name("", part.mime_type)).suffix, part.mime_type
            )
        case types.EmbeddedResource(resource=types.BlobResourceContents() as blob):
            return files.keep(base64.b64decode(blob.blob), unquote(str(blob.uri)), blob.mime_type)
    return part.model_dump(mode="json", exclude_none=True)


def _parsed(text: str) -> Json:
    """Most servers send an object or a list as JSON text."""
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[")):
            check_items(text)
            return from_json(text)
    return text
