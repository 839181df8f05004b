"""The toolbar's sign that the run in view holds values which the user set, and so is not what the graph gives alone."""

from functools import partial

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QMenu, QToolButton

from stepwire.debug.forks import SetValue, set_values
from stepwire.errors import counted
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.forms.base import menu_under

_MOST_LISTED = 20


class SetValuesButton(QObject):
    def __init__(self, hub: Hub) -> None:
        """Goes at the end of the toolbar as it is now."""
        super().__init__(hub)
        self._hub = hub
        self._button = button = QToolButton(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        button.setIcon(theme.icon("pencil", "violet"))
        button.setToolTip("You set values in this run, and Rerun keeps them. Click to see them, or to drop them.")
        button.clicked.connect(lambda: menu_under(button, self._fill_menu))
        self._place = hub.window.toolbar.addWidget(button)
        self._place.setVisible(False)
        hub.changed.connect(self._update)

    def _values(self) -> list[SetValue]:
        view = self._hub.view
        return set_values(view.run) if view and view.run and view.run is view.base else []

    def _update(self) -> None:
        count = len(self._values())
        self._button.setText(f"{counted(count, 'value')} set by you")
        self._place.setVisible(bool(count))

    def _fill_menu(self, menu: QMenu) -> None:
        view = self._hub.front
        for one in self._values()[:_MOST_LISTED]:
            place, value = wording.step_path(one.step), wording.one_line(one.value, 50)
            text = f"Result of {place}: {value}" if one.key is None else f"{one.key} before {place}: {value}"
            if step := view.run and view.run.trace.by_id.get(one.step):
                menu.addAction(widgets.literal(text), partial(self._hub.show_step, view, step))
            else:
                menu.addAction(widgets.literal(f"{text} (not reached)")).setEnabled(False)
        menu.addSeparator()
        self._hub.window.refresh_actions()
        menu.addAction(self._hub.window.action("debug.rerun_without_set_values"))
