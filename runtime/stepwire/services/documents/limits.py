"""How large a document may be, and how a parser says that it cannot read one."""

from importlib.util import find_spec

MAX_TEXT_BYTES = 10_000_000
MAX_DOCUMENT_BYTES = 200_000_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_MARGIN_BYTES = 10_000_000
"""A Word file's headers, or its footers, unpacked."""
MAX_CHARACTERS = 50_000_000
MAX_PAGES = 5_000
MAX_SCANNED_PAGES = 500
MAX_PIXELS = 120_000_000
MAX_CELLS = 10_000_000
MAX_PARSER_BYTES = 4_000_000_000
"""The memory of a parser's process, where the system can hold it to that."""
MAX_SILENT_SECONDS = 120.0
"""How long a parser may take over a file, or over one page of a scan."""


class Unreadable(Exception):
    """Its message goes on from the file's name, as in "is locked with a password"."""


LOCKED = "is locked with a password. Save a copy without one."
NEEDS_OCR = 'Reading text in pictures needs the ocr extra: pip install "stepwire[ocr]".'


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def require_at_most(count: int, limit: int, things: str) -> None:
    if count > limit:
        raise Unreadable(f"has {count:,} {things}; the limit is {limit:,}.")
