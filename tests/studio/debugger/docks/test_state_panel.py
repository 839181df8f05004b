from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QTableView

from stepwire.debug.breakpoints import Breakpoint
from stepwire.services.documents import as_workbook
from stepwire_studio.richtext import Page
from support.debugging import LEFT, LOOP, NO_KEYS, Debugging
from support.graphs import NUMBER, document, finish, required, value
from support.made_documents import picture


def test_search_and_watch(studio):
    d = Debugging(studio, LOOP)
    d.do()
    field = d.panel("state").field
    studio.call(field.setText, "<B>2")
    assert list(d.state()) == ["seen[1]"]
    studio.call(field.setText, "seen | length * 10")
    field.setFocus()
    studio.key(Qt.Key.Key_Return)
    d.click_step("log#1")
    assert d.rows()["watch", "seen | length * 10"].row.value == 10


def test_an_edit_at_an_item_shows_at_once(studio):
    d = Debugging(studio, document("start-a-done", {"n": NUMBER}, a=value("{{ item + n }}", for_each=[1])))
    d.view.setup.breakpoints = [Breakpoint(at="a", condition="item")]
    d.do()
    d.click_row(d.rows()["state", "n"], double=True)
    d.fill("5", "Set")
    studio.wait(lambda: d.view.state["n"] == 5)


def click_button(d, item):
    tree = item.treeWidget()
    tree.scrollToItem(item)
    at = QPoint(tree.viewport().width() - 16, tree.visualItemRect(item).center().y())
    d.studio.call(QTest.mouseClick, tree.viewport(), LEFT, NO_KEYS, at)
    return d.studio.dialog()


def test_a_value_can_be_seen_as_a_table_or_as_markdown(studio):
    rows = [{"a": 1}, None, {"b": "x", "a": [2]}]
    d = Debugging(studio, document("start-rows-text-done", rows=value(rows), text=value("# **Hi**")))
    d.do()
    model = click_button(d, d.rows()["state", "rows"]).findChild(QTableView).model()
    cells = [[model.index(row, column).data() for column in range(2)] for row in range(3)]
    assert cells == [["1", ""], ["null", None], ["[2]", "x"]]
    studio.press("Close")
    assert click_button(d, d.rows()["state", "text"]).findChild(Page).toPlainText() == "Hi"


def test_a_workbook_is_shown_as_its_cells(studio):
    (path := studio.folder / "sums.xlsx").write_bytes(as_workbook([["number", "total"], ["007", 4.5]]))
    d = Debugging(studio, document("start-done", {"sums": required("file")}, done=finish("sums")))
    d.view.setup.inputs = {"sums": str(path)}
    d.do(then=lambda: studio.press("Run") if studio.dialog() else None)
    viewer = click_button(d, d.rows()["output", "sums"])
    model = studio.wait(lambda: viewer.findChild(QTableView), 30).model()
    cells = [[model.index(row, column).data() for column in range(2)] for row in range(2)]
    assert cells == [["number", "total"], ["007", "4.5"]]


def test_a_file_is_named_previewed_and_saved(studio):
    (path := studio.folder / "scan.png").write_bytes(picture())
    d = Debugging(studio, document("start-done", {"scan": required("file")}, done=finish("scan")))
    d.view.setup.inputs = {"scan": str(path)}
    d.do(then=lambda: studio.press("Run") if studio.dialog() else None)
    item = d.rows()["output", "scan"]
    assert item.shown.startswith("scan.png (") and item.shown.endswith("kB)")
    assert studio.wait(lambda: d.parts.hub.previews.of(item.row.value)).width() == 320
    click_button(d, item)
    studio.press("Save As…")
    studio.choose(copy := studio.folder / "copy.png")
    studio.wait(copy.exists)
    assert copy.read_bytes() == path.read_bytes()
