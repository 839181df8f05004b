from PySide6.QtCore import Qt
from PySide6.QtWidgets import QAbstractButton

from stepwire_studio import theme
from support.editor import pick, picture

Key, Keys = Qt.Key, Qt.KeyboardModifier


def test_the_command_palette_runs_commands_and_the_theme_reaches_the_canvas(studio, window):
    studio.key(Key.Key_K, Keys.ControlModifier)
    pick(studio, "theme dark")
    assert picture(studio).pixelColor(3, 3).lightness() < 60
    studio.trigger("view.theme_system")
    assert not theme.tokens().dark


def test_actions_have_dotted_ids_and_their_own_keys_and_buttons_have_names(studio, window):
    studio.click("fetch")
    actions = [action for _, action in window.commands.records.values()]
    keys = [keys.toString() for action in actions if action.isEnabled() for keys in action.shortcuts()]
    assert all("." in action.objectName() for action in actions)
    assert sorted(keys) == sorted(set(keys))
    buttons = [button for button in window.findChildren(QAbstractButton) if button.isVisible()]
    assert not [b for b in buttons if not (b.text() or b.accessibleName() or b.toolTip())]
