"""Office files, workbooks and web pages, in the parser's process."""

import datetime
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

from stepwire.services.documents.limits import (
    LOCKED,
    MAX_CELLS,
    MAX_CHARACTERS,
    MAX_MARGIN_BYTES,
    MAX_UNPACKED_BYTES,
    Unreadable,
    require_at_most,
)

_WORD = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_NOT_PLAIN = re.compile(r"xl/(worksheets/sheet(?!1\.)\d+\.xml|calcChain|drawings/|comments|threadedComments|pivot)")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >/]")
_COMPOUND_FILE, _SEALED_PART = b"\xd0\xcf\x11\xe0", "EncryptedPackage".encode("utf-16-le")
"""Office locks a file by putting it, encrypted, in its older kind of container."""


def text(path: str) -> str:
    """As Markdown."""
    import anydoc

    _require_readable(path)
    try:
        markdown = anydoc.to_markdown_bytes(Path(path).read_bytes(), ocr="reject")  # "hosted" would upload the file.
    except anydoc.EncryptedError:
        raise Unreadable(LOCKED) from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"is past a limit on its contents ({error.limit}).") from None
    except anydoc.UnsupportedError:
        raise Unreadable("is damaged, or is an archive and no document.") from None
    markdown = "\n\n".join([*_margin_lines(path, "header"), markdown.strip(), *_margin_lines(path, "footer")])
    require_at_most(len(markdown), MAX_CHARACTERS, "characters")
    return markdown.strip()


def _margin_lines(path: str, margin: str) -> list[str]:
    """A Word file's headers or footers, which anydoc leaves out, though a letter has its sender and its bank there."""
    if not zipfile.is_zipfile(path):
        return []
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if re.fullmatch(rf"word/{margin}\d*\.xml", name))
        require_at_most(sum(archive.getinfo(name).file_size for name in names), MAX_MARGIN_BYTES, f"bytes of {margin}s")
        parts = [ElementTree.fromstring(archive.read(name)) for name in names]
    lines = (_paragraph_text(paragraph) for part in parts for paragraph in part.iter(f"{_WORD}p"))
    return [line for line in dict.fromkeys(lines) if line and not line.isdigit()]  # A lone number is the page's.


def _paragraph_text(paragraph: ElementTree.Element) -> str:
    """Without its text boxes, which have paragraphs of their own."""
    runs = (run for piece in paragraph for run in ([piece] if piece.tag == f"{_WORD}r" else piece.iter(f"{_WORD}r")))
    spaces = {f"{_WORD}tab": " ", f"{_WORD}br": " "}
    return "".join(
        one.text or "" if one.tag == f"{_WORD}t" else spaces.get(one.tag, "") for run in runs for one in run
    ).strip()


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

    _require_readable(path)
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
    rows = [[_shown(cell) for cell in row] for row in first.to_python(skip_empty_area=False, preserve_errors=True)]
    for (top, column), (bottom, _) in first.merged_cell_ranges or ():
        # A cell that is merged downwards holds for each of its rows, but does not make a row of an empty one.
        for row in rows[top + 1 : bottom + 1]:
            if column < len(row) and any(row):
                row[column] = rows[top][column]
    return first.name, [other.name for other in filled], rows


def plain_sheet(path: str) -> list[list[object]]:
    """The cells of a workbook that can be written anew from them. They keep their types, and a date is an object."""
    from python_calamine import CalamineWorkbook

    _require_readable(path)
    with zipfile.ZipFile(path) as parts:
        if any(map(_NOT_PLAIN.match, parts.namelist())) or _FORMULA.search(parts.read("xl/worksheets/sheet1.xml")):
            lost = "formulas, comments, pictures or a second sheet"
            raise Unreadable(f"has {lost}, which adding rows would lose. Move them to a copy.")
    with CalamineWorkbook.from_path(path) as workbook:
        if not (only := workbook.get_sheet_by_index(0, load_merged_cells=False)).height:
            return []
    require_at_most((only.total_height + 1) * (only.total_width + 1), MAX_CELLS, "cells")
    return [[_typed(cell) for cell in row] for row in only.to_python(skip_empty_area=False, preserve_errors=True)]


def _typed(cell: object) -> object:
    if isinstance(cell, datetime.date):
        return {"date": cell.isoformat()}
    return cell if isinstance(cell, int | float) else _shown(cell) or None


def _shown(cell: object) -> str:
    """A cell as text, much as a spreadsheet would put it in a CSV file, but with dates in ISO form."""
    match cell:
        case bool():
            return "true" if cell else "false"
        case float():  # A spreadsheet keeps 15 digits, which also hides the noise in 0.1 + 0.2.
            return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
        case datetime.datetime() | datetime.date() | datetime.time():
            return cell.isoformat()
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
            return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(getattr(cell, "value", cell))  # An error, such as #DIV/0!, has a `value`.


def _require_readable(path: str) -> None:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            require_at_most(sum(part.file_size for part in archive.infolist()), MAX_UNPACKED_BYTES, "bytes unpacked")
    elif (data := Path(path).read_bytes()).startswith(_COMPOUND_FILE) and _SEALED_PART in data:
        raise Unreadable(LOCKED)
