from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QApplication

from support.graphs import document, value


def test_menus_close_when_another_tab_comes_to_the_front(studio):
    window = studio.open(document("start-a-done", a=value(1)))
    first = window.tab
    second = studio.call(window.files.new)
    studio.call(window.show_tab, first)
    picker = studio.call(window.pick, "Add a node", lambda query: [])
    closed = []
    picker.destroyed.connect(lambda: closed.append(True))
    at = studio.point("a")
    click = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, at, studio.canvas.viewport().mapToGlobal(at))
    studio.call(QApplication.sendEvent, studio.canvas.viewport(), click)
    assert QApplication.activePopupWidget()
    studio.call(window.show_tab, second)
    assert not QApplication.activePopupWidget()
    studio.wait(lambda: closed, 10)
