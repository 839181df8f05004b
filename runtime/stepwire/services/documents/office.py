"""Office files, workbooks and web pages, in the parser's process."""

import datetime
import zipfile
from pathlib import Path

from stepwire.services.documents.limits import (
    LOCKED,
    MAX_CELLS,
    MAX_CHARACTERS,
    MAX_UNPACKED_BYTES,
    Unreadable,
    require_at_most,
)


def text(path: str) -> str:
    """As Markdown."""
    import anydoc

    _require_modest_size(path)
    try:
        markdown = anydoc.to_markdown_bytes(Path(path).read_bytes(), ocr="reject")  # "hosted" would upload the file.
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"is past a limit on its contents ({error.limit}).") from None
    except anydoc.UnsupportedError:
        raise Unreadable("is damaged, or is an archive and no document.") from None
    require_at_most(len(markdown), MAX_CHARACTERS, "characters")
    return markdown.strip()


def html_text(html: str) -> str:
    """As Markdown, without scripts, styles, hidden parts or pictures."""
    from html_to_markdown import ConversionOptions, convert

    options = ConversionOptions(extract_metadata=False, skip_images=True, compact_tables=True)
    return (convert(html, options).content or "").strip()


def sheet(path: str, name: str | None) -> tuple[str, list[str], list[list[str]]]:
    """A sheet's name, the other sheets that have cells, and its rows from the first on.

    Without a name it is the first visible sheet that has cells.
    """
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    _require_modest_size(path)
    try:
        with Path(path).open("rb") as file:  # By its content, whatever its suffix.
            workbook = CalamineWorkbook.from_filelike(file)
    except PasswordError:
        raise Unreadable(LOCKED) from None
    sheets = [one for one in workbook.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
    if name is None:
        wanted = [one.name for one in sheets if one.visible == SheetVisibleEnum.Visible]
    elif not (wanted := [one.name for one in sheets if one.name.casefold() == name.casefold()]):
        raise Unreadable(f"has no sheet '{name}'. Its sheets are: {', '.join(one.name for one in sheets)}.")
    filled = (found for one in wanted if (found := workbook.get_sheet_by_name(one)).height)
    if (first := next(filled, None)) is None:
        return name or "", [], []
    require_at_most((first.total_height + 1) * (first.total_width + 1), MAX_CELLS, "cells")
    rows = first.to_python(skip_empty_area=False, preserve_errors=True)
    return first.name, [other.name for other in filled], [[_shown(cell) for cell in row] for row in rows]


def _shown(cell: object) -> str:
    """A cell as text, much as a spreadsheet would put it in a CSV file, but with dates in ISO form."""
    match cell:
        case bool():
            return "true" if cell else "false"
        case float():  # A spreadsheet keeps 15 digits, which also hides the noise in 0.1 + 0.2.
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
        case datetime.datetime() | datetime.date() | datetime.time():
            return cell.isoformat()
    return str(getattr(cell, "value", cell))  # An error, such as #DIV/0!, has a `value`.


def _require_modest_size(path: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            require_at_most(sum(part.file_size for part in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
