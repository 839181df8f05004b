"""PDF files, in the parser's process."""

import math
import re
import unicodedata
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mode

import pypdfium2
import pypdfium2.raw
from PIL.Image import Image

from stepwire.services.documents import pictures
from stepwire.services.documents.limits import (
    LOCKED,
    MAX_CHARACTERS,
    MAX_PAGES,
    MAX_SCANNED_PAGES,
    Unreadable,
    has_ocr,
    require_at_most,
)
from stepwire.services.documents.pdf_forms import filled_text

_SAMPLE_LETTERS = 25
_STAMP_CHARACTERS = 100
"""A scanner may add this much real text, such as a page number or its own name."""
_OCR_PIXELS = 2000
_BROKEN_WORD = re.compile(r"(?<=[^\W\d])[\ufffe\x02](?=[a-zà-ÿ])")
"""PDFium marks a hyphen at the end of a line with one of these characters."""
_LIGATURE = re.compile("[\ufb00-\ufb06]")


def text(path: str) -> Generator[tuple[int, int], None, list[str | None]]:
    """Each page's text. None for a scanned page, if there is no OCR."""
    pages: list[str | None] = []
    scanned, characters = [], 0
    with _opened(path) as document:
        for number in range(len(document)):
            page = document[number]
            pages.append(written := _written(page))
            require_at_most(characters := characters + len(written), MAX_CHARACTERS, "characters or more")
            if _is_scanned(page, written):
                scanned.append(number)
            page.close()
        if not has_ocr():
            return [None if number in scanned else written for number, written in enumerate(pages)]
        require_at_most(len(scanned), MAX_SCANNED_PAGES, "scanned pages")
        for done, number in enumerate(scanned):
            yield done, len(scanned)
            pages[number] = pictures.recognised(_drawn(document[number], _OCR_PIXELS)) or pages[number]
    return pages


def page_count(path: str) -> int:
    with _opened(path) as document:
        return len(document)


def picture(path: str, number: int, longest: int) -> pictures.Packed:
    with _opened(path) as document:
        if not 1 <= number <= len(document):
            raise Unreadable(f"has no page {number}; its last is {len(document)}.")
        return pictures.packed(_drawn(document[number - 1], longest), "PNG")


@contextmanager
def _opened(path: str) -> Iterator[pypdfium2.PdfDocument]:
    try:
        document = pypdfium2.PdfDocument(Path(path))
    except pypdfium2.PdfiumError as error:
        locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unreadable(LOCKED if locked else "is a damaged PDF, perhaps cut short.") from None
    try:
        document.init_forms()
        require_at_most(len(document), MAX_PAGES, "pages")
        yield document
    finally:
        document.close()


def _written(page: pypdfium2.PdfPage) -> str:
    """PDFium orders the text as the page is shown, so the page is turned upright meanwhile."""
    letters, rotation = page.get_textpage(), page.get_rotation()
    if rotation != (upright := _upright_rotation(letters)):
        page.set_rotation(upright)
        letters = page.get_textpage()
        page.set_rotation(rotation)
    # Only the second leaves out what lies off the page, but it runs sideways lines together.
    read = letters.get_text_range if upright else letters.get_text_bounded
    return _clean(filled_text(page, letters) or read(errors="replace"))


def _upright_rotation(letters: pypdfium2.PdfTextPage) -> int:
    count = letters.count_chars()
    sample = range(0, count, count // _SAMPLE_LETTERS + 1)
    shown = (at for at in sample if pypdfium2.raw.FPDFText_GetUnicode(letters, at) > ord(" "))
    angles = (math.degrees(pypdfium2.raw.FPDFText_GetCharAngle(letters, at)) for at in shown)
    return mode([round(-angle / 90) % 4 * 90 for angle in angles] or [0])


def _is_scanned(page: pypdfium2.PdfPage, written: str) -> bool:
    if len(written) > _STAMP_CHARACTERS:
        return False
    width, height = page.get_size()
    bounds = (image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum(abs((right - left) * (top - bottom)) for left, bottom, right, top in bounds)
    return bool(covered > (width * height / 2 if written else 0))


def _drawn(page: pypdfium2.PdfPage, longest: int) -> Image:
    drawn: Image = page.render(scale=(longest - 0.5) / max(page.get_size())).to_pil()
    return drawn


def _clean(written: str) -> str:
    written = _BROKEN_WORD.sub("", written).replace("\ufffe", "-").replace("\x02", "-")
    return _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), written).replace("\r\n", "\n").strip()
