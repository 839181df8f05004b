from PySide6.QtCore import Qt

from stepwire.debug.breakpoints import Breakpoint
from support.debugging import LOOP, Debugging
from support.graphs import NUMBER, document, value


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
