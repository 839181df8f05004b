from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from stepwire.errors import Failure
from stepwire.services.documents import append_rows, as_workbook, read_table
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
    append_rows(path, "a.csv", [{"total": 3.25, "name": "=x"}], as_csv)
    assert path.read_text("utf-8-sig").splitlines() == ["name;total", "Müller;1,5", "'=1;2", "'=x;3,25"]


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


BODY = [["Lumen", 5], ["Total", 7]]


@pytest.mark.parametrize(("name", "write"), [("a.csv", as_csv), ("a.xlsx", as_workbook)])
@pytest.mark.parametrize(
    "top",
    [
        [["March report"], [], ["seller", "net total"]],
        [["# Exported today"], ["seller", "net total"]],
        [[], ["SELLER", "Net_Total"]],
        [[" seller ", " net total "]],
    ],
)
def test_rows_go_under_the_header_as_people_keep_it(tmp_path, name, write, top):
    (path := tmp_path / name).write_bytes(write(top + BODY))
    append_rows(path, name, [{"net total": 9, "paid": "no", "seller": "Zoé"}], write)
    table = read_table(path, name, header_line=len(top))
    assert table.header == [*map(str.strip, top[-1]), "paid"]
    assert [[*filter(None, cells)] for _, cells in table.body()] == [["Lumen", "5"], ["Total", "7"], ["Zoé", "9", "no"]]


def test_the_lines_of_a_csv_file_stay_as_they_are(tmp_path):
    before = 'sep=;\n"two\nlines"; b\n\n=1+1; "x"'
    (path := tmp_path / "a.csv").write_bytes(before.encode())
    append_rows(path, "a.csv", [{"b": 1.5, "c": "d"}], as_csv)
    assert path.read_bytes().decode("utf-8-sig") == before.replace("; b", "; b;c") + "\n;1.5;d\n"


def test_a_workbook_keeps_its_dates(tmp_path):
    with Workbook(path := tmp_path / "a.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet().write_column(0, 0, ["day", date(2026, 3, 1)])
    append_rows(path, "a.xlsx", [{"day": "soon"}], as_workbook)
    sheet = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    assert sheet.to_python() == [["day"], [date(2026, 3, 1)], ["soon"]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"a,b\nx,1\ny,2\nTotal,3\n", "line 4 sums the rows above it"),
        ("a.csv", b'a,b\n"x,1\n', "line 2: a quote is out of place"),
        ("a.csv", b"```\na,b\nx,1\n```\n", "not a plain CSV file"),
        ("a.xlsx", as_workbook([["a"], [1]])[:900], "is damaged"),
        ("a.xlsx", as_workbook([["a"], *[[]] * 1000, [*[None] * 16_000, 1]]), "cells; the limit is"),
    ],
    ids=["total", "quote", "fence", "cut off", "vast"],
)
def test_a_file_that_cannot_take_rows_is_left_alone(tmp_path, name, content, cause):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(Failure, match=cause):
        append_rows(path, name, [{"a": "z", "b": 4}], as_csv)
    assert path.read_bytes() == content
