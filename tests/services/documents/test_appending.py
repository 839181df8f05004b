from concurrent.futures import ThreadPoolExecutor

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from stepwire.errors import Failure
from stepwire.services.documents import append_rows, as_workbook
from stepwire.tables import as_csv


def test_rows_from_many_runs_keep_their_types_and_columns(tmp_path):
    path = tmp_path / "a.xlsx"
    append_rows(path, "a.xlsx", [{"code": "007", "total": 1.5}], as_workbook)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: append_rows(path, "a.xlsx", [{"paid": True, "total": n}], as_workbook), range(16)))
    header, first, *others = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert (header, first) == (["code", "total", "paid"], ["007", 1.5, ""])
    assert sorted(others) == [["", n, True] for n in range(16)]


def test_a_csv_file_that_a_spreadsheet_saved(tmp_path):
    path = tmp_path / "a.csv"
    path.write_bytes("name;total\r\nMüller;1,5\r\n'=1;2".encode("cp1252"))
    append_rows(path, "a.csv", [{"total": 3, "name": "=x"}], as_csv)
    assert path.read_text("utf-8-sig").splitlines() == ["name,total", 'Müller,"1,5"', "'=1,2", "'=x,3"]


@pytest.mark.parametrize(
    "add", [lambda book: book.add_worksheet(), lambda book: book.worksheets()[0].write(1, 0, "=1")]
)
def test_a_workbook_that_would_lose_something_is_left_alone(tmp_path, add):
    with Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet().write(0, 0, "total")
        add(book)
    before = path.read_bytes()
    with pytest.raises(Failure, match="would lose"):
        append_rows(path, "a.xlsx", [{"total": 1}], as_workbook)
    assert path.read_bytes() == before
