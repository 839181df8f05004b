from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QDropEvent
from PySide6.QtWidgets import QGraphicsView, QListWidget, QMenu

Key, Keys = Qt.Key, Qt.KeyboardModifier


EMPTY = QPointF(140, 420)


def test_scripts_find_and_select_nodes_through_the_named_view(studio, window):
    view = window.findChild(QGraphicsView, "canvas")
    item = next(item for item in view.items() if item.data(0) == "check")
    studio.click(item.sceneBoundingRect().center())
    assert item.isSelected()
    studio.call(view.scene().clearSelection)
    assert not studio.document.selection


def test_a_node_is_dropped_from_the_palette(studio, window):
    palette = window.findChild(QListWidget, "palette")
    data = palette.drag_data([entry.title for entry in palette.entries].index("Memory"))
    event = QDropEvent(studio.point(EMPTY), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Keys.NoModifier)
    studio.call(studio.canvas.dropEvent, event)
    assert studio.card("memory").rect.contains(EMPTY)


def test_the_dot_reports_a_breakpoint_click_and_the_menu_takes_contributions(studio, window):
    heard = []
    studio.canvas.breakpoint_clicked.connect(heard.append)
    window.context_menu_requested.connect(lambda menu, target: menu.addAction(f"About {target}"))
    studio.click(studio.card("check").rect.topLeft())
    studio.click("fetch", Qt.MouseButton.RightButton)
    menu = window.findChild(QMenu, "canvas_menu")
    assert (heard, menu.actions()[-1].text()) == (["check"], "About fetch")
    studio.call(menu.close)
