from collections import Counter

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction

from support.graphs import document


def test_no_key_has_two_commands(studio):
    actions = studio.open(document("start-done")).findChildren(QAction)
    uses = Counter(keys.toString() for action in actions for keys in action.shortcuts())
    assert uses["F5"] and [keys for keys, count in uses.items() if count > 1] == []


def test_the_key_for_the_previous_tab_is_named_as_on_a_keyboard(studio):
    window = studio.open(document("start-done"))
    assert window.action("view.previous_tab").shortcut()[0].key() != Qt.Key.Key_Backtab


def test_every_menu_fits_a_small_screen(studio):
    menus = [entry.menu() for entry in studio.open(document("start-done")).menuBar().actions()]
    assert max(sum(not entry.isSeparator() for entry in menu.actions()) for menu in menus) <= 23
