"""What was filled in on a PDF's page. It is no part of the page's text, so each entry is put beside its label."""

import ctypes
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import pypdfium2
from pypdfium2 import raw

_TICKED = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_TYPED = (raw.FPDF_FORMFIELD_TEXTFIELD, raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
_UNSEEN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW


class Box(NamedTuple):
    left: float
    bottom: float
    right: float
    top: float


def filled_text(page: pypdfium2.PdfPage, letters: pypdfium2.PdfTextPage) -> str | None:
    """None if nothing was filled in."""
    if not (entries := sorted(_entries(page), key=lambda entry: (-entry[0].top, entry[0].left))):
        return None
    count = letters.count_chars()
    shown = (at for at in range(count) if raw.FPDFText_GetUnicode(letters, at) > ord(" "))
    boxes = {at: Box(*letters.get_charbox(at)) for at in shown}
    placed = sorted(((_place_for(box, boxes), value) for box, value in entries), key=lambda one: one[0])
    parts, start = [], 0
    for end, value in [*placed, (count, "")]:
        parts += [letters.get_text_range(start, end - start, errors="replace") if end > start else "", value]
        start = end
    text = " ".join(filter(None, (part.strip(" ") for part in parts)))
    return "\n".join(line.strip(" ") for line in text.splitlines())


def _place_for(field: Box, boxes: dict[int, Box]) -> int:
    """After the nearest letter on its left, else before the nearest on its right, else after the line above."""
    level = [at for at, box in boxes.items() if field.bottom <= (box.bottom + box.top) / 2 <= field.top]
    if before := [at for at in level if boxes[at].left < field.left]:
        return max(before, key=lambda at: boxes[at].left) + 1
    above = [at for at, box in boxes.items() if box.bottom >= field.bottom and field.left <= box.right <= field.right]
    is_tick = field.right - field.left < 2 * (field.top - field.bottom)
    if level and (is_tick or not above):
        return min(level, key=lambda at: boxes[at].left)
    if not above:
        return max(boxes, default=-1) + 1
    lowest = min(boxes[at].top for at in above)
    return max(at for at in above if boxes[at].bottom <= lowest) + 1


def _entries(page: pypdfium2.PdfPage) -> Iterator[tuple[Box, str]]:
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, number), raw.FS_RECTF()
        value = "" if raw.FPDFAnnot_GetFlags(annotation) & _UNSEEN else _value(page, annotation).strip()
        raw.FPDFAnnot_GetRect(annotation, box)
        raw.FPDFPage_CloseAnnot(annotation)
        if value:
            yield Box(box.left, box.bottom, box.right, box.top), value


def _value(page: pypdfium2.PdfPage, annotation: object) -> str:
    kind, form = raw.FPDFAnnot_GetSubtype(annotation), page.formenv
    if kind == raw.FPDF_ANNOT_FREETEXT:
        return _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if kind != raw.FPDF_ANNOT_WIDGET or not form:
        return ""
    field = raw.FPDFAnnot_GetFormFieldType(form, annotation)
    if field in _TICKED:
        state = _string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"AS"))
        return "[ ]" if state in ("", "Off") else "[x]"
    is_password = raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    if field in _TYPED and not is_password:
        return _string(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation))
    return ""


def _string(fill: Callable[[object, int], int]) -> str:
    """PDFium is asked twice: for the length, and then for the text."""
    buffer = ctypes.create_string_buffer(size := fill(None, 0))
    fill(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
