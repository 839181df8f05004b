import datetime
import io
import struct
from importlib.util import find_spec

import pypdfium2
import pytest
import xlsxwriter
from PIL import Image

from stepwire.errors import Failure
from stepwire.services import documents
from stepwire.services.documents import processes
from support.made_documents import docx, locked_pdf, pdf, picture, zipped

without_ocr = pytest.mark.skipif(find_spec("rapidocr") is not None, reason="the ocr extra is installed")


@pytest.fixture
def stored(tmp_path):
    """Like a file value's bytes, it has no suffix on disk."""

    def store(name, data):
        (tmp_path / "bytes").write_bytes(data)
        return tmp_path / "bytes", name

    return store


def workbook(**sheets):
    with xlsxwriter.Workbook(data := io.BytesIO(), {"default_date_format": "yyyy-mm-dd"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in rows.items() if isinstance(rows, dict) else enumerate(rows):
                sheet.write_row(number, 0, row)
    return data.getvalue()


def test_a_pdf_gives_its_pages_with_broken_words_joined(stored):
    document = documents.read(*stored("a.pdf", pdf("One\nTwo", "It is guar-\nanteed")))
    assert (document.pages, document.paged) == (["One\nTwo", "It is guaranteed"], True)


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_page_keeps_the_order_of_its_text(stored, degrees):
    data = pdf("One\nTwo\nThree", page=f"/Rotate {degrees}")
    assert documents.read(*stored("a.pdf", data)).text == "One\nTwo\nThree"


def test_text_that_is_set_sideways_keeps_its_lines(stored):
    data = pdf("One\nTwo\nThree", page="/Rotate 90").replace(b"72 720 Td", b"0 1 -1 0 99 99 Tm")
    assert documents.read(*stored("a.pdf", data)).text == "One\nTwo\nThree"


def test_what_is_filled_into_a_form_stands_beside_its_label(stored):
    fields = [
        "/Subtype /Widget /FT /Tx /T (a) /V (Ada) /Rect [120 718 300 730]",
        "/Subtype /Widget /FT /Btn /T (b) /AS /Yes /Rect [55 704 67 716]",
        "/Subtype /Widget /FT /Tx /T (c) /V (1 Mill Lane) /Rect [70 670 300 686]",
        "/Subtype /Widget /FT /Tx /T (d) /V (unseen) /F 2 /Rect [320 718 400 730]",
        "/Subtype /FreeText /Contents (today) /Rect [120 648 300 660]",
    ]
    annotations = " ".join(f"<< {field} >>" for field in fields)
    form = {"catalog": "/AcroForm << /Fields [] >>", "page": f"/Annots [{annotations}]"}
    text = documents.read(*stored("a.pdf", pdf("Name:\nI agree\nStreet\n\n\nDate:", **form))).text
    assert text.splitlines() == ["Name: Ada", "[x] I agree", "Street 1 Mill Lane", "Date: today"]


@pytest.mark.parametrize("reader", [documents.read, documents.read_table])
def test_a_locked_office_file_is_called_so(stored, reader):
    data = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".ljust(1024, b"\0") + "EncryptedPackage".encode("utf-16-le")
    with pytest.raises(Failure, match="locked with a password"):
        reader(*stored("a.xlsx", data))


def test_a_merged_cell_holds_for_each_of_its_rows(stored):
    with xlsxwriter.Workbook(data := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("A1", ["region", "hours"])
        sheet.merge_range("A2:A4", "North")
        sheet.write_column("B2", [1.5, 0.25], book.add_format({"num_format": "[h]:mm"}))
    table = documents.read_table(*stored("a.xlsx", data.getvalue()))
    assert [row.cells for row in table.body()] == [["North", "36:00:00"], ["North", "6:00:00"]]


@pytest.mark.parametrize(
    ("name", "data", "text"),
    [
        ("a.docx", docx("First", "Second"), "First\n\nSecond"),
        ("a.docx", docx("Hi", header1="Acme", header2="Acme", footer1="IBAN", footer2="2"), "Acme\n\nHi\n\nIBAN"),
        ("a.html", '<meta charset="windows-1251"><p>Привет</p>'.encode("cp1251"), "Привет"),
        ("a.html", '<meta charset="utf-16"><p>Größe und Maße</p>'.encode("cp1252"), "Größe und Maße"),
        ("download", docx("Nameless"), "Nameless"),
        ("a.html", b"<style>p{}</style><script>track()</script><h1>Hi</h1><p>A &amp; B</p>", "# Hi\n\nA & B"),
        ("a.htm", '<meta charset="gbk"><p>退款需要三个工作日</p>'.encode("gbk"), "退款需要三个工作日"),
        ("a.txt", "Größe: 5 €\r\n".encode("cp1252"), "Größe: 5 €\n"),
        ("a.log", b"\x1b[31mred\x1b[0m", "\x1b[31mred\x1b[0m"),
        ("a.txt", b"", ""),
    ],
)
def test_a_document_gives_clean_text(stored, name, data, text):
    assert documents.read(*stored(name, data)).text == text


def claims_to_unpack_to(size):
    data = bytearray(docx("small"))
    struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, size)
    return bytes(data)


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.pdf", locked_pdf(), "is locked with a password"),
        ("a.pdf", pdf("text")[:60], "is a damaged PDF"),
        ("a.pdf", b"", "is empty"),
        ("a.pdf", pdf(*["x"] * 5001), "has 5,001 pages; the limit is 5,000"),
        ("a.docx", docx("text")[:200], "is damaged"),
        ("a.docx", claims_to_unpack_to(2_000_000_000), "bytes unpacked; the limit is"),
        ("a.zip", zipped({"a.txt": "a"}), "is an archive"),
        ("a.bin", bytes(range(256)), "is not text"),
        pytest.param("a.pdf", picture("PDF"), "is a scan.*ocr extra", marks=without_ocr),
        pytest.param("a.png", picture(), "is a picture.*ocr extra", marks=without_ocr),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_the_file_and_the_cause(stored, tmp_path, name, data, cause):
    with pytest.raises(Failure, match=f'^"{name}" .*{cause}') as raised:
        documents.read(*stored(name, data))
    assert str(tmp_path) not in raised.value.message


def half_scanned():
    document = pypdfium2.PdfDocument(pdf("Cover letter"))
    document.import_pages(pypdfium2.PdfDocument(picture("PDF")))
    document.save(data := io.BytesIO())
    return data.getvalue()


@without_ocr
def test_a_scanned_page_among_others_is_marked_as_unread(stored):
    document = documents.read(*stored("a.pdf", half_scanned()))
    assert (document.pages, document.unread_pages) == (
        ["Cover letter", "[Page 2 is a picture, and was not read.]"],
        [2],
    )


def test_a_scan_is_read_with_the_ocr_extra(stored):
    pytest.importorskip("rapidocr")
    progress = []
    document = documents.read(*stored("a.pdf", half_scanned()), lambda *told: progress.append(told))
    assert (document.pages, progress) == (["Cover letter", "Total 317.50"], [(0, 1)])


def test_a_parser_that_dies_fails_one_file_only(stored, monkeypatch):
    read_message = processes._next_message

    def die(process):
        process.kill()
        return read_message(process)

    processes.end_idle_processes()
    with monkeypatch.context() as patched, pytest.raises(Failure, match="crashed its parser"):
        patched.setattr(processes, "_next_message", die)
        documents.read(*stored("a.pdf", pdf("text")))
    assert documents.read(*stored("a.pdf", pdf("text"))).text == "text"


def test_a_parser_that_is_ended_from_outside_costs_no_file(stored, monkeypatch):
    read_message = processes._next_message

    def die_once(process):
        monkeypatch.setattr(processes, "_next_message", read_message)
        process.kill()
        return read_message(process)

    processes.end_idle_processes()
    monkeypatch.setattr(processes, "_next_message", die_once)
    assert documents.read(*stored("a.pdf", pdf("text"))).text == "text"


def test_a_word_file_with_a_vast_header_is_refused(stored):
    with pytest.raises(Failure, match="bytes of headers; the limit is 10,000,000"):
        documents.read(*stored("a.docx", docx("Hi", header1="<w:t/>" * 2_000_000)))


def cells(table):
    return [table.header, *(line.cells for line in table.rows("", ""))]


def test_a_workbook_gives_its_cells_as_they_read(stored):
    row = ["007", 2, 0.1 + 0.2, True, datetime.date(2026, 3, 1), "two\nlines"]
    table = documents.read_table(
        *stored("a.xlsx", workbook(Empty=[], Orders=[["Orders"], [], list("abcdef"), row], More=[["x"]]))
    )
    assert cells(table) == [list("abcdef"), ["007", "2", "0.3", "true", "2026-03-01", "two\nlines"]]
    assert (table.place(4), table.other_sheets) == ('"a.xlsx", sheet "Orders", row 4', ["More"])


def test_a_sheet_is_chosen_by_name(stored):
    file = stored("a.xlsx", workbook(One=[["a"], [1]], Two=[["b"], [2]]))
    assert cells(documents.read_table(*file, sheet="two")) == [["b"], ["2"]]
    with pytest.raises(Failure, match="Its sheets are: One, Two"):
        documents.read_table(*file, sheet="Three")


def test_a_workbook_with_a_cell_far_away_is_refused(stored):
    with pytest.raises(Failure, match="Cell limit exceeded"):
        documents.read_table(*stored("a.xlsx", workbook(Wide={0: ["a"] * 16_000, 1_000_000: ["b"]})))


@pytest.mark.parametrize("data", [b"a\tb\r\n1\t2\r\n", b"<html><table><tr><th>a<th>b<tr><td>1<td>2</table></html>"])
def test_an_xls_that_is_really_text_or_a_page_is_read_as_that(stored, data):
    assert [[cell.strip() for cell in row if cell] for row in cells(documents.read_table(*stored("a.xls", data)))] == [
        ["a", "b"],
        ["1", "2"],
    ]


def test_a_picture_that_fits_is_unchanged_and_another_is_shrunk_and_turned_upright(stored):
    assert documents.picture(*stored("a.png", small := picture())) == (small, "image/png", 600, 200)
    (sideways := Image.Exif())[0x0112] = 6
    assert documents.picture(*stored("a.jpg", picture("JPEG", exif=sideways)), longest=300)[1:] == (
        "image/jpeg",
        100,
        300,
    )


def test_a_picture_with_too_many_pixels_is_refused_unopened(stored):
    data = bytearray(picture("BMP"))
    struct.pack_into("<ii", data, 18, 60_000, 60_000)
    with pytest.raises(Failure, match="3,600,000,000 pixels"):
        documents.picture(*stored("a.bmp", bytes(data)))


def test_a_page_is_drawn(stored):
    file = stored("a.pdf", pdf("One", "Two"))
    drawn = documents.picture(*file, page=2, longest=400)
    assert (documents.page_count(*file), drawn.height, Image.open(io.BytesIO(drawn.data)).height) == (2, 400, 400)
    with pytest.raises(Failure, match="has no page 3"):
        documents.picture(*file, page=3)
