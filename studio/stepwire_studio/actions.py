"""Commands as records. One gives a menu entry, a shortcut, a line of the command palette and a name to script."""

import inspect
import traceback
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu

from stepwire.errors import StepwireError
from stepwire_studio import theme

MENUS = {name: f"&{name}" for name in ("File", "Edit", "View", "Arrange", "Run", "Debug", "Test", "Help")}

Shortcut = str | QKeySequence.StandardKey


@dataclass(frozen=True)
class Action:
    id: str
    text: str
    run: Callable[[], object]
    """May be a coroutine function."""
    menu: str | None = None
    """One of MENUS, or a submenu such as `File/Export`."""
    shortcut: Shortcut | Sequence[Shortcut] | None = None
    icon: str | None = None
    enabled: Callable[[], object] | None = None
    checked: Callable[[], object] | None = None
    group: int = 0
    on_canvas: bool = False
    """Its shortcut works only while the canvas has the focus, so that lists and fields keep their own keys."""


class Actions:
    def __init__(
        self,
        window: QMainWindow,
        spawn: Callable[[Coroutine[Any, Any, Any]], object],
        report: Callable[[BaseException], None],
    ) -> None:
        self._window, self._spawn, self._report = window, spawn, report
        self.records: dict[str, tuple[Action, QAction]] = {}
        self._menus = {name: window.menuBar().addMenu(title) for name, title in MENUS.items()}
        self._entries: dict[str, list[tuple[int, QAction]]] = {name: [] for name in MENUS}
        for menu in self._menus.values():
            menu.aboutToShow.connect(self.refresh)
            menu.menuAction().setVisible(False)

    def __getitem__(self, action_id: str) -> QAction:
        return self.records[action_id][1]

    def add(self, record: Action) -> QAction:
        action = QAction(record.text, self._window, checkable=record.checked is not None)
        action.setObjectName(record.id)
        action.setShortcuts(_sequences(record.shortcut))
        keys = action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)
        action.setToolTip(f"{action.iconText()} ({keys})" if keys else action.iconText())
        if record.icon:
            action.setIcon(theme.icon(record.icon))
        action.triggered.connect(lambda: self.call(record.run))
        if record.on_canvas:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        else:
            self._window.addAction(action)
        self.records[record.id] = record, action
        if record.menu:
            self._place(action, record.menu, record.group)
        return action

    def call(self, run: Callable[[], object]) -> None:
        """Run a command, and tell the user if it is refused."""
        try:
            if inspect.iscoroutine(result := run()):
                self._spawn(result)
        except StepwireError as error:
            self._report(error)
        self.refresh()

    def submenu(self, path: str, group: int) -> QMenu:
        if path not in self._menus:
            parent, _, title = path.rpartition("/")
            self._menus[path], self._entries[path] = QMenu(title, self._menus[parent]), []
            self._place(self._menus[path].menuAction(), parent, group)
        return self._menus[path]

    def for_canvas(self) -> list[QAction]:
        return [action for record, action in self.records.values() if record.on_canvas]

    def refresh(self) -> None:
        for record, action in self.records.values():
            if record.enabled:
                action.setEnabled(bool(record.enabled()))
            if record.checked:
                action.setChecked(bool(record.checked()))

    def _place(self, action: QAction, path: str, group: int) -> None:
        menu, entries = self.submenu(path, group), self._entries[path]
        following = next((other for later, other in entries if later > group), None)
        new = [action]
        if all(group != present for present, _ in entries):  # Qt hides a separator that leads its menu.
            new.insert(0, QAction(menu))
            new[0].setSeparator(True)
        if following:
            menu.insertActions(following, new)
        else:
            menu.addActions(new)
        entries += [(group, one) for one in new]
        entries.sort(key=lambda entry: entry[0])
        menu.menuAction().setVisible(True)


def _sequences(shortcut: Shortcut | Sequence[Shortcut] | None) -> list[QKeySequence]:
    wanted = [shortcut] if isinstance(shortcut, Shortcut) else shortcut or []
    lists = ([QKeySequence(one)] if isinstance(one, str) else QKeySequence.keyBindings(one) for one in wanted)
    # A menu shows these names, and no keyboard has a key called Backtab.
    names = (keys.toString().replace("Shift+Backtab", "Shift+Tab") for found in lists for keys in found)
    return [QKeySequence(name) for name in dict.fromkeys(names)]


def describe(error: BaseException) -> str:
    """An error as a message. One that nobody foresaw also goes to the terminal, with its traceback."""
    if isinstance(error, StepwireError):
        return str(error)
    traceback.print_exception(error)
    return f"Something went wrong: {type(error).__name__}: {error}"
