"""A delivery's body as a value: JSON, the fields of a form, or else text."""

from __future__ import annotations

import email.policy
import re
from collections.abc import Iterable, Iterator
from email.message import Message
from email.parser import BytesParser
from urllib.parse import parse_qsl

from stepwire.encoding import decoded
from stepwire.errors import UsageError
from stepwire.files.handle import File
from stepwire.graph.file import parse_json
from stepwire.values import Json

MOST_FIELDS = 1000
FORM = "application/x-www-form-urlencoded"

_PLACE = "The body"
_OPENS_AS_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*["{\[\]\d])')


def body_value(body: bytes, content_type: str) -> Json:
    """A file in a form is a `File`. Raises UsageError."""
    header = Message()
    header["content-type"] = content_type
    media_type, charset = header.get_content_type(), header.get_content_charset()
    if media_type == "multipart/form-data":
        return _form(_parts(body, header.get_boundary("")))
    text = _text(body, charset)
    if not text.strip():
        return {}
    if media_type.endswith("json") or _OPENS_AS_JSON.match(text):  # curl calls any body a form, unless told.
        return parse_json(text, _PLACE)
    if media_type == FORM and "=" in text:
        return _form(_fields(text, charset))
    return text


def _text(data: bytes, charset: str | None) -> str:
    try:
        return data.decode(charset).removeprefix("\ufeff") if charset else decoded(data, _PLACE)
    except (LookupError, UnicodeError):
        raise UsageError(f"{_PLACE} is not text in the charset that its Content-Type names. Send UTF-8.") from None


def _fields(text: str, charset: str | None) -> list[tuple[str, Json]]:
    try:
        return [
            *parse_qsl(text.strip(), True, encoding=charset or "utf-8", errors="strict", max_num_fields=MOST_FIELDS)
        ]
    except UnicodeError:
        raise UsageError("The form's fields are not UTF-8. Name their charset in the Content-Type.") from None
    except ValueError:
        raise _too_many_fields() from None


def _parts(body: bytes, boundary: str) -> Iterator[tuple[str, Json]]:
    if body.count(f"--{boundary}".encode()) > MOST_FIELDS + 1:
        raise _too_many_fields()
    head = f'Content-Type: multipart/form-data; boundary="{boundary}"\r\n\r\n'
    form = BytesParser(policy=email.policy.HTTP).parsebytes(head.encode() + body)
    if form.defects:
        raise UsageError("The form is cut off, or does not have the boundary that its Content-Type names.")
    for part in form.iter_parts():
        name, content = str(part.get_param("name", "", "content-disposition")), part.get_payload(decode=True)
        if not isinstance(content, bytes):
            raise UsageError("A part of the form has parts of its own. Send each file as one part.")
        if (file_name := part.get_filename()) is None:
            yield name, _text(content, part.get_content_charset())
        elif file_name or content:  # Else it is a field in which no file was chosen.
            yield name, File(content, file_name, part.get("content-type"))


def _form(fields: Iterable[tuple[str, Json]]) -> Json:
    """A name that comes several times gives a list."""
    by_name: dict[str, list[Json]] = {}
    for name, value in fields:
        by_name.setdefault(name, []).append(value)
    match by_name:
        case {"payload": [str(text)]} if len(by_name) == 1 and _OPENS_AS_JSON.match(text):  # As GitHub sends a form.
            return parse_json(text, "The form's payload")
    return {name: values if values[1:] else values[0] for name, values in by_name.items()}


def _too_many_fields() -> UsageError:
    return UsageError(f"The form has more than the limit of {MOST_FIELDS:,} fields.")
