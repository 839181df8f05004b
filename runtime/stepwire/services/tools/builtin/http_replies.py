"""An HTTP response as a value: JSON, text or a file."""

from __future__ import annotations

import re
import time
import zlib
from contextlib import suppress
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Literal, NamedTuple

import httpx
from pydantic_core import from_json
from typing_extensions import TypedDict

from stepwire.encoding import decoded
from stepwire.errors import Failure, UsageError
from stepwire.files import Holder, files_of
from stepwire.services import documents
from stepwire.services.service import Attempt
from stepwire.services.tools.faults import passing_status
from stepwire.services.tools.threads import in_thread
from stepwire.values import Json
from stepwire.values.files import MAX_FILE_BYTES, media_type_of

MAX_TEXT_BYTES = 10_000_000

_TEXT = re.compile(r"text/.*|.*[/+](json|xml|yaml|x-ndjson|javascript)")
_BINARY = re.compile(
    r"(image|audio|video|font)/(?!svg).*|application/(pdf|zip|gzip|msword|epub.*|vnd\.(ms-|oasis|openxml).*)"
)
_DEFAULT_CHARSETS = ("iso-8859-1", "latin1", "us-ascii")
"""Many servers state one of these whatever they send."""


class Wanted(NamedTuple):
    read_as: Literal["text", "file"] | None = None
    full: bool = False


class FullReply(TypedDict):
    status: int
    url: str
    headers: dict[str, str]
    body: Json


async def reply_of(response: httpx.Response, wanted: Wanted, attempt: Attempt) -> Json:
    data, status = await _content(response), response.status_code
    if not response.is_success and (passing_status(status) or not wanted.full):
        said = attempt.services.secrets.hide(_text(response, data) or "")[:500].strip()
        message = f"{response.url.host} answered {status} {response.reason_phrase}. {said}".strip()
        retry_after = _seconds_until(response.headers.get("retry-after", ""))
        raise Failure("tool", message, passing=passing_status(status), retry_after=retry_after, status=status)
    body = await in_thread(partial(_body, response, data, wanted, files_of(attempt.call))).result()
    if wanted.full:
        return FullReply(status=status, url=str(response.url), headers=dict(response.headers), body=body)
    return body


def _body(response: httpx.Response, data: bytes, wanted: Wanted, files: Holder) -> Json:
    name = _file_name(response)
    media_type = media_type_of(name, data[:32], _stated_type(response))
    text = None if wanted.read_as == "file" or _BINARY.fullmatch(media_type) else _text(response, data)
    if text is None:
        file = files.keep(data, name, media_type)
        return documents.read(files.path(file), file["name"]).text if wanted.read_as == "text" else file
    if len(data) > MAX_TEXT_BYTES:
        raise _too_large(MAX_TEXT_BYTES)
    if wanted.read_as == "text":
        return documents.html_text(text) if "html" in media_type else text
    try:
        return from_json(text) if text and _stated_type(response).endswith(("/json", "+json")) else text
    except ValueError as error:
        raise Failure("tool", f"The response says that it is JSON, but is not: {error}.") from None


def _text(response: httpx.Response, data: bytes) -> str | None:
    """None if the bytes are no text."""
    stated = response.charset_encoding or ("utf-8" if "json" in _stated_type(response) else None)
    if stated and stated not in _DEFAULT_CHARSETS:
        with suppress(LookupError, ValueError):
            return _unless_binary(data.decode(stated))
    with suppress(UsageError):
        return _unless_binary(decoded(data, "The response"))
    return None


def _unless_binary(text: str) -> str | None:
    return None if "\0" in text else text.removeprefix("\ufeff")


def _stated_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _file_name(response: httpx.Response) -> str:
    headers = Message()
    headers["Content-Disposition"] = response.headers.get("content-disposition", "")
    return headers.get_filename() or response.url.path.rpartition("/")[2]


async def _content(response: httpx.Response) -> bytes:
    """Unpacked here, because httpx unpacks each piece whole, however large it turns out."""
    limit = MAX_TEXT_BYTES if _TEXT.fullmatch(_stated_type(response)) else MAX_FILE_BYTES
    packing = response.headers.get("content-encoding", "").lower()
    if packing in ("br", "zstd", "compress"):
        raise Failure("tool", f"The response is compressed as {packing}, though only gzip was asked for.")
    data, packed = bytearray(), "gzip" in packing or "deflate" in packing
    unpacker = zlib.decompressobj(zlib.MAX_WBITS + 32)  # With either header.
    async for piece in response.aiter_raw():
        try:
            data += unpacker.decompress(piece, limit + 1 - len(data)) if packed else piece
        except zlib.error as error:
            raise Failure("tool", f"The response says that it is compressed, but is not: {error}.") from None
        if max(len(data), response.num_bytes_downloaded) > limit:
            raise _too_large(limit)
    if packed and response.num_bytes_downloaded and not unpacker.eof:
        raise Failure("tool", "The compressed response was cut short.", passing=True)
    return bytes(data)


def _too_large(limit: int) -> Failure:
    return Failure("tool", f"The response is larger than {limit:,} bytes.")


def _seconds_until(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
