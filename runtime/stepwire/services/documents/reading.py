"""A file's text, rows or picture. `path` is where its bytes are, and `name` is what the user calls it."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from stepwire.encoding import decoded
from stepwire.errors import Failure, UsageError
from stepwire.services.documents.limits import (
    MAX_DOCUMENT_BYTES,
    MAX_TEXT_BYTES,
    NEEDS_OCR,
    Unreadable,
    has_ocr,
    require_at_most,
)
from stepwire.services.documents.processes import OnPage, parse
from stepwire.tables import Sheet, Table
from stepwire.values import brief

VERSION = "1+ocr" if has_ocr() else "1"
"""Raise it when a file would give another text, so that what was indexed is read again."""


class Kind(Enum):
    PDF = auto()
    OFFICE = auto()
    PICTURE = auto()
    HTML = auto()
    TEXT = auto()


# A file's first bytes are a surer guide than its name: many a downloaded .xls is really a page or a CSV file.
_SIGNATURES = {
    Kind.PDF: re.compile(rb"(\xef\xbb\xbf)?\s*%PDF-"),
    Kind.OFFICE: re.compile(rb"PK\x03\x04|\xd0\xcf\x11\xe0|\{\\rtf"),
    Kind.PICTURE: re.compile(
        rb"(?s)\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF.{4}WEBP|II\*\0|MM\0\*|BM.{4}\0{4}|.{4}ftypavif"
    ),
    Kind.HTML: re.compile(rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html)[\s>]"),
}
_KINDS_BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), Kind.HTML),
    **dict.fromkeys((".docx", ".pptx", ".xlsx", ".odt", ".odp", ".ods", ".epub"), Kind.OFFICE),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".heic"), Kind.PICTURE),
    ".pdf": Kind.PDF,
}
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class Document(NamedTuple):
    pages: list[str]
    paged: bool = False
    """Whether `pages` are real ones. Otherwise there is one, with the whole text."""
    unread_pages: list[int] = []  # noqa: RUF012
    """The numbers of the pages that are scans, where there is no OCR. Their text says so."""

    @property
    def text(self) -> str:
        return "\n\n".join(self.pages)


class Picture(NamedTuple):
    data: bytes
    media_type: str
    width: int
    height: int


def read(path: Path, name: str, on_page: OnPage | None = None, *, raw: bool = False) -> Document:
    """`on_page(done, total)` is told of OCR's progress, and may raise to give it up. `raw` leaves HTML as it is."""
    with _explained(name):
        match _kind_of(path, name):
            case Kind.PDF:
                return _paged(parse("pdf_text", [path], on_page))
            case Kind.PICTURE:
                pages = parse("picture_text", [path], on_page)
                return Document(pages, paged=len(pages) > 1)
            case Kind.OFFICE:
                return Document([parse("office_text", [path])])
            case Kind.HTML if not raw:
                return Document([parse("html_text", [_text(path, name)])])
            case _:
                return Document([_text(path, name)])


def read_table(
    path: Path,
    name: str,
    sheet: str | None = None,
    header_line: int | None = None,
    delimiter: str | None = None,
    known: Callable[[list[str]], int] | None = None,
) -> Table:
    """A workbook's sheet, or a CSV file. `Table` explains the other arguments."""
    with _explained(name):
        kind = _kind_of(path, name)
        if kind is Kind.OFFICE:
            found, others, rows = parse("sheet", [path, sheet])
            return Sheet(rows, f"{brief(name)}, sheet {brief(found)}", others, header_line, known)
        if kind is Kind.HTML:
            return Table(parse("html_text", [_text(path, name)]), brief(name), header_line, "|", known)
        if kind is not Kind.TEXT:
            raise Unreadable("is no table. Read it with read_file.")
        return Table(_text(path, name), brief(name), header_line, delimiter, known)


def only_sheet(path: Path, name: str) -> list[dict[str, str]] | None:
    """To look at: all its rows, with each cell by its column's letters. None if the workbook has several sheets."""
    from xlsxwriter.utility import xl_col_to_name

    with _explained(name):
        _, others, rows = parse("sheet", [path, None])
    letters = [xl_col_to_name(column) for column in range(max(map(len, rows), default=0))]
    return None if others else [dict(zip(letters, row, strict=False)) for row in rows]


def is_workbook(name: str) -> bool:
    return name.lower().endswith(_WORKBOOKS)


def page_count(path: Path, name: str) -> int:
    with _explained(name):
        return int(parse("pdf_pages", [path])) if _kind_of(path, name) is Kind.PDF else 1


def picture(path: Path, name: str, page: int = 1, longest: int = 1568) -> Picture:
    """A PDF's page, or a picture turned upright and shrunk to fit, as PNG or JPEG. One that fits is left unchanged."""
    with _explained(name):
        kind = _kind_of(path, name)
        if kind not in (Kind.PDF, Kind.PICTURE):
            raise Unreadable("is neither a picture nor a PDF.")
        data, *facts = (
            parse("pdf_picture", [path, page, longest]) if kind is Kind.PDF else parse("picture", [path, longest])
        )
    return Picture(base64.b64decode(data), *facts)


def html_text(html: str) -> str:
    with _explained("The page"):
        return str(parse("html_text", [html]))


def _kind_of(path: Path, name: str) -> Kind:
    with path.open("rb") as file:
        start, size = file.read(1024), file.seek(0, 2)
    by_name = _KINDS_BY_SUFFIX.get(Path(name).suffix.lower(), Kind.TEXT)
    kind = next((kind for kind, signature in _SIGNATURES.items() if signature.match(start)), by_name)
    if not size and kind not in (Kind.TEXT, Kind.HTML):
        raise Unreadable("is empty.")
    require_at_most(size, MAX_TEXT_BYTES if kind in (Kind.TEXT, Kind.HTML) else MAX_DOCUMENT_BYTES, "bytes")
    return kind


def _text(path: Path, name: str) -> str:
    text = decoded(path.read_bytes(), brief(name))
    if "\0" in text:
        raise Unreadable("is not text, nor a kind of document that can be read.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _paged(pages: list[str | None]) -> Document:
    unread = [number for number, page in enumerate(pages, 1) if page is None]
    if unread and not any(pages):
        raise Unreadable(f"is a scan, with no text in it. {NEEDS_OCR}")
    marked = [
        f"[Page {at} is a picture, and was not read.]" if page is None else page for at, page in enumerate(pages, 1)
    ]
    return Document(marked, True, unread)


@contextmanager
def _explained(name: str) -> Iterator[None]:
    """The system's own messages would show a model where the file is."""
    try:
        yield
    except Unreadable as error:
        raise Failure("tool", f"{brief(name)} {error}") from None
    except UsageError as error:
        raise Failure("tool", str(error)) from None
    except OSError as error:
        raise Failure("tool", f"{brief(name)}: {error.strerror}.") from None
