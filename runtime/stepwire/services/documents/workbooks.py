"""Writes rows as a workbook."""

import io
from collections.abc import Iterable, Sequence
from datetime import datetime, time

from stepwire.errors import Failure
from stepwire.values import Json, as_text

_MOST_DIGITS = 15
"""A spreadsheet would round a longer whole number, such as an id."""


def as_workbook(rows: Iterable[Sequence[Json]]) -> bytes:
    """The first row is the header. Numbers, booleans and dates keep their types, and text stays text."""
    from xlsxwriter import Workbook

    with Workbook(data := io.BytesIO(), {"in_memory": True}) as workbook:
        workbook.set_properties({"created": datetime(2000, 1, 1)})  # So that equal rows give equal bytes.
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        day, moment = (workbook.add_format({"num_format": shown}) for shown in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                if isinstance(cell, bool):
                    fault = sheet.write_boolean(row, column, cell)
                elif isinstance(cell, datetime):
                    fault = sheet.write_datetime(row, column, cell, day if cell.time() == time.min else moment)
                elif isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 10**_MOST_DIGITS):
                    fault = sheet.write_number(row, column, cell)
                else:
                    fault = cell is not None and sheet.write_string(row, column, as_text(cell), None if row else bold)
                if fault:
                    limits = "1,048,576 rows, 16,384 columns and 32,767 characters in a cell"
                    raise Failure(
                        "arguments", f"Row {row + 1}, column {column + 1}: a workbook holds {limits}. Use CSV."
                    )
        sheet.freeze_panes(1, 0)
        sheet.autofit(400)
    return data.getvalue()
