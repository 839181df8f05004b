"""Writing small changes into a file that a person formatted, so that the diff shows only those changes."""

import json
import re
from typing import Any

from stepwire.graph.file import TEXT_SETTINGS, document_text
from stepwire_studio.document.graph import Json

_BETWEEN = re.compile(r"[\s,:\ufeff]*")
_DECODER = json.JSONDecoder()


class _Reshaped(Exception):
    """More than values has changed."""


def file_content(data: Json, read_data: Json, read_content: bytes | None) -> bytes:
    """The file as it was read, with the changed values. Once its shape changes, it is written in the usual form."""
    if read_content and data is read_data:
        return read_content
    try:
        text = (read_content or b"").decode()
        if text and text != document_text(read_data):
            start = _skip(text, 0)
            spliced, end = _splice(text, start, read_data, data)
            return (text[:start] + spliced + text[end:]).encode()
    except (_Reshaped, UnicodeDecodeError):
        pass
    return document_text(data).encode()


def _skip(text: str, at: int) -> int:
    between = _BETWEEN.match(text, at)
    assert between
    return between.end()


def _splice(text: str, start: int, old: Any, new: Any, key: str = "") -> tuple[str, int]:
    """The text for `new`, and where that of `old` ends."""
    end = _DECODER.raw_decode(text, start)[1]
    if new is old:
        return text[start:end], end
    if key in TEXT_SETTINGS and isinstance(new, str) and ("\n" in new or isinstance(old, list)):
        new = new.split("\n")
    if not isinstance(old, dict | list) and not isinstance(new, dict | list):
        unchanged = type(old) is type(new) and old == new
        return text[start:end] if unchanged else json.dumps(new, ensure_ascii=False), end
    if type(old) is not type(new) or len(old) != len(new) or (isinstance(old, dict) and list(old) != list(new)):
        raise _Reshaped
    pieces, done, at = [], start, start + 1
    for name in old if isinstance(old, dict) else range(len(old)):
        at = _skip(text, at)
        if isinstance(name, str):
            at = _skip(text, _DECODER.raw_decode(text, at)[1])
        piece, piece_end = _splice(text, at, old[name], new[name], str(name))
        pieces += [text[done:at], piece]
        done = at = piece_end
    return "".join(pieces) + text[done:end], end
