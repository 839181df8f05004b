"""Inputs as people give them: in a file, on standard input, or as the text of a flag or a table's cell."""

from __future__ import annotations

import re
from pathlib import Path

from stepwire.encoding import decoded
from stepwire.errors import UsageError
from stepwire.graph.file import parse_json, read_bytes
from stepwire.graph.model import StateKey
from stepwire.values import MAX_VALUE_BYTES, Json, as_text, brief, fits, type_name

_EXAMPLES = {
    "integer": "a whole number written like 1234",
    "number": "a number written like 1234.5",
    "boolean": "true or false",
}


def as_inputs(value: Json, place: str) -> dict[str, Json]:
    if not isinstance(value, dict):
        raise UsageError(f"{place} should hold an object of inputs by name, not {type_name(value)}: {brief(value)}.")
    return value


def typed(name: str, text: str, key: StateKey | None) -> Json:
    """The value that a text stands for. Where text and other types both fit, valid JSON counts as JSON.

    The exception is a code that only happens to be a JSON number. (`007` is not one in the first place.) For a file,
    the text stays the path that it is.
    """
    wanted = key.value_type if key else "string"
    if key and key.takes_files and not re.match(r'\s*(\{\s*"|\[\s*["{\]]|null\s*$)', text):
        return text
    if key and (spelt := [choice for choice in key.choices or () if as_text(choice) == text]) and wanted != "array":
        return spelt[0]
    if wanted == "string":
        return text
    may_be_text = fits(text, wanted)
    if may_be_text and _is_code(text.strip()):
        return text
    spelling = text.strip().lower() if wanted == "boolean" else text
    try:
        value = parse_json(spelling, f"The input '{name}' should be of type {wanted}, and {brief(text)}")
    except UsageError:
        if may_be_text:
            return text
        if str(wanted) in _EXAMPLES:
            raise UsageError(f"The input '{name}' should be {_EXAMPLES[str(wanted)]}, not {brief(text)}.") from None
        raise
    return text if may_be_text and not fits(value, wanted) else value


def _is_code(text: str) -> bool:
    """Such as a card number, `12E3` or `1712345678.123450`, which a number would round or spell another way."""
    if re.fullmatch(r"-?\d{16,}|\d+[eE]\d+", text):
        return True
    return bool(re.fullmatch(r"-?\d+\.\d+", text)) and len(text) > 16 and text != repr(float(text))


def file_title(file: str) -> str:
    return "Standard input" if file == "-" else file


def folder_of(file: str) -> Path:
    """What the paths in a file of inputs are relative to. For a pipe, that is the current folder."""
    return Path(file).parent if Path(file).is_file() and not file.startswith("/dev/") else Path()


def read_text(file: str, limit: int = MAX_VALUE_BYTES) -> str:
    return decoded(read_bytes(None if file == "-" else Path(file), limit), file_title(file)).replace("\r\n", "\n")
