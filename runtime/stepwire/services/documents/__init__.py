"""Reads documents, tables and pictures.

reading    which kind a file is, and its text, rows or picture
processes  the child processes that parse files, so that a parser's crash costs one file
parser     what such a process runs: pdf, pdf_forms, office, pictures
workbooks  writes a workbook
appending  adds rows to a table file

Every function blocks, may be called from any thread, and raises a Failure that names the file and the cause.
"""

from stepwire.services.documents.appending import append_rows
from stepwire.services.documents.limits import NEEDS_OCR
from stepwire.services.documents.reading import (
    VERSION,
    Document,
    Picture,
    html_text,
    is_workbook,
    only_sheet,
    page_count,
    picture,
    read,
    read_table,
)
from stepwire.services.documents.workbooks import as_workbook

__all__ = [
    "NEEDS_OCR",
    "VERSION",
    "Document",
    "Picture",
    "append_rows",
    "as_workbook",
    "html_text",
    "is_workbook",
    "only_sheet",
    "page_count",
    "picture",
    "read",
    "read_table",
]
