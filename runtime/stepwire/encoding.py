"""Turns the bytes of a user's file into text."""

import codecs
import locale
import re
import sys
from contextlib import suppress

from stepwire.errors import UsageError

# Each further code page makes short Western texts likelier to be misread, so these are the usual candidates.
_ENCODINGS = (
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "utf-32",
    "cp1252",
    "gb18030",
    "cp932",
)
# Western words mix accents with plain letters. Several words with no plain letter suggest another script.
_OTHER_SCRIPTS = ("cp1251", "cp1253", "cp1255", "cp1256", "cp949", "big5hkscs")
_NON_LATIN_WORD = re.compile(rb"[\xa1-\xff]{4,}")
_NON_LATIN_WORDS_NEEDED = 3
_DECLARATION = re.compile(rb"""(?i)<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w-]+)""")
_DECLARATION_BYTES = 4096
_SAID_BY_DEFAULT = ("ascii", "iso8859-1", "utf-8")


def decoded(data: bytes, title: str) -> str:
    """`title` names the file in the UsageError for bytes that are no text."""
    if b"\0" not in data:  # Loading chardet would add a third to the time of every short command.
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
        if (declared := _declared(data)) is not None:
            return declared
    import chardet

    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=_candidates(data), compat_names=False)
    with suppress(UnicodeDecodeError):
        return data.decode(found["encoding"] or "utf-8-sig")
    raise UsageError(f"{title} is not text, or is in an encoding that cannot be read. Save it as UTF-8.")


def _candidates(data: bytes) -> list[str]:
    encodings = list(_ENCODINGS)
    if len(_NON_LATIN_WORD.split(data, maxsplit=_NON_LATIN_WORDS_NEEDED)) > _NON_LATIN_WORDS_NEEDED:
        encodings += _OTHER_SCRIPTS
    if sys.platform == "win32":
        encodings.append(locale.getencoding())
    return encodings


def _declared(data: bytes) -> str | None:
    """The text of a web page or an XML file that names its own encoding, if that fits."""
    found = data[:_DECLARATION_BYTES].lstrip().startswith(b"<") and _DECLARATION.search(data, 0, _DECLARATION_BYTES)
    with suppress(LookupError, ValueError):
        if found and codecs.lookup(name := found[1].decode()).name not in _SAID_BY_DEFAULT:
            text = data.decode(name)
            return text if found[0].decode(name) == found[0].decode("ascii") else None  # Not so for UTF-16.
    return None
