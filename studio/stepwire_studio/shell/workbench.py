"""A window of tabs, with the places where the studio's parts plug in: commands, docks, banners and background tasks."""

import asyncio
from collections.abc import Coroutine
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QEvent, QPoint, QSettings, QSize, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QApplication, QDockWidget, QMainWindow, QMenu, QTabWidget, QToolBar, QWidget

from stepwire.home import config_folder
from stepwire.values.updates import EditError
from stepwire_studio import theme, widgets
from stepwire_studio.actions import Action, Actions, describe
from stepwire_studio.shell.banner import Banners, Buttons
from stepwire_studio.shell.docks import Docks
from stepwire_studio.shell.picker import Picker, Search
from stepwire_studio.tab import GraphTab

Result = TypeVar("Result")


class Workbench(QMainWindow):
    """It knows nothing of files. `MainWindow` adds opening, saving and closing them."""

    tab_changed = Signal(object)
    """Carries the tab in front, or None for the welcome page."""
    tab_opened = Signal(object)
    tab_closed = Signal(object)
    edit_requested = Signal(str)
    context_menu_requested = Signal(QMenu, object)
    """Carries a menu that is about to open on the canvas, and the node's address or the wire under the pointer."""

    def __init__(self) -> None:
        super().__init__()
        self.memory = QSettings(str(config_folder() / "studio-1.ini"), QSettings.Format.IniFormat, self)
        theme.use(str(self.memory.value("theme", "system")))
        self.setWindowIcon(theme.logo())
        self.closed = asyncio.Event()
        self.tab: GraphTab | None = None
        self.tabs: list[GraphTab] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self.commands, self.docks = Actions(self, self.spawn, self.report), Docks(self)
        self._pages = QTabWidget(tabsClosable=True, movable=True)
        self._pages.setObjectName("documents")
        self._pages.setElideMode(Qt.TextElideMode.ElideNone)
        self._pages.tabBar().setAccessibleName("Open graphs")
        self.setCentralWidget(self._pages)
        self.banners = Banners(self._pages, self.commands.call)
        self.toolbar = QToolBar("Toolbar")
        self.toolbar.setObjectName("toolbar")
        self.addToolBar(self.toolbar)
        self.toolbar.setMovable(False)
        self.toolbar.ensurePolished()
        QApplication.sendEvent(self.toolbar, QEvent(QEvent.Type.StyleChange))  # Only this makes it read its padding.
        self.toolbar.setIconSize(QSize(18, 18))
        self.statusBar().setSizeGripEnabled(False)
        self.statusBar().setContentsMargins(6, 0, 8, 0)

    def add_tab(self, tab: GraphTab) -> None:
        self.tabs.append(tab)
        document = tab.document
        document.status_changed.connect(self._show_titles)
        for signal in (document.undo_stack.indexChanged, document.selection_changed, document.scope_changed):
            signal.connect(self.refresh_actions)
        document.undo_stack.indexChanged.connect(lambda: self.dismiss("refusal"))
        tab.canvas.addActions(self.commands.for_canvas())
        tab.canvas.refused.connect(lambda reason: self.report(EditError(reason)))
        self.banners.added.connect(tab.canvas.keep_clear_of)
        for frame in self.banners.frames.values():
            tab.canvas.keep_clear_of(frame)
        self._pages.addTab(tab, "")
        self.tab_opened.emit(tab)
        self.show_tab(tab)

    def remove_tab(self, tab: GraphTab) -> None:
        self.tabs.remove(tab)
        self._pages.removeTab(self._pages.indexOf(tab))
        self.tab_closed.emit(tab)
        tab.storage.close()
        tab.deleteLater()

    def add_page(self, page: QWidget, title: str, icon: str) -> None:
        """A tab that is not a graph, and has the window to itself. Its close button calls `close`."""
        page.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._pages.addTab(page, theme.icon(icon, "muted"), widgets.literal(title))
        self.show_tab(page)

    def show_tab(self, tab: QWidget) -> None:
        self._pages.setCurrentWidget(tab)

    def cycle_tabs(self, step: int) -> None:
        self._pages.setCurrentIndex((self._pages.currentIndex() + step) % self._pages.count())

    def show_page(self) -> None:
        """Bring the rest of the window into line with the page in front."""
        page = self._pages.currentWidget()
        tab_before, self.tab = self.tab, page if isinstance(page, GraphTab) else None
        if self.tab is not tab_before:  # What an open menu offers was worked out for the other graph.
            for popup in (*self.findChildren(QMenu), *self.findChildren(Picker)):
                if popup.isVisible():
                    popup.close()
        for tab in self.tabs:
            tab.canvas.setObjectName("canvas" if tab is self.tab else "")
        if self.tab:
            self.tab.document.reread_subgraph()
        self.docks.put_away(self.tab is None)
        self._show_titles()
        self.tab_changed.emit(self.tab)
        self.refresh_actions()
        page.setFocus()

    def _show_titles(self) -> None:
        for tab in self.tabs:
            document, index = tab.document, self._pages.indexOf(tab)
            title = self.fontMetrics().elidedText(document.title, Qt.TextElideMode.ElideMiddle, 220)
            self._pages.setTabText(index, widgets.literal(title) + (" •" if document.modified else ""))
            self._pages.setTabToolTip(index, widgets.tooltip(str(document.path or document.title)))
        self.setWindowTitle(f"{self.tab.document.title}[*] – Stepwire" if self.tab else "Stepwire[*]")
        self.setWindowModified(self.tab is not None and self.tab.document.modified)

    def add_action(self, action: Action) -> QAction:
        return self.commands.add(action)

    def action(self, action_id: str) -> QAction:
        return self.commands[action_id]

    def refresh_actions(self) -> None:
        self.commands.refresh()

    def add_dock(self, dock_id: str, title: str, widget: QWidget, area: str, beside: bool = False) -> QDockWidget:
        dock = self.docks.add(dock_id, title, widget, area, beside)

        def toggle() -> None:
            if dock.isHidden() or dock.visibleRegion().isEmpty():
                self.show_dock(dock_id)
                widget.setFocus()
            else:
                dock.hide()

        action = partial(Action, menu="View/Panels", group=3, enabled=lambda: self.tab)
        self.add_action(action(f"view.{dock_id}", title, toggle, checked=lambda: not dock.isHidden()))
        return dock

    def show_dock(self, dock_id: str) -> None:
        self.docks.show(dock_id)

    def pick(self, prompt: str, search: Search, at: QPoint | None = None, two_lines: bool = True) -> Picker:
        return Picker(self, prompt, search, self.commands.call, at, two_lines)

    def commit_typing(self) -> None:
        """A field that applies its text on losing the focus does so now."""
        if (field := QApplication.focusWidget()) and self.isAncestorOf(field):
            field.clearFocus()
            field.setFocus()

    def notify(self, text: str, level: str = "info", buttons: Buttons | None = None, key: str | None = None) -> None:
        """Show a banner, in place of any with the same `key`. All `success` banners share one key."""
        self.banners.show(text, level, buttons or {}, "success" if level == "success" else key or text)

    def dismiss(self, key: str) -> None:
        self.banners.dismiss(key)

    def report(self, error: BaseException) -> None:
        refused = isinstance(error, EditError)
        self.notify(describe(error), "warning" if refused else "error", key="refusal" if refused else None)

    def spawn(self, coroutine: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.ensure_future(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._finish_task)
        return task

    def _finish_task(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and not self.closed.is_set():
            if error := task.exception():
                self.report(error)
            self.refresh_actions()

    def createPopupMenu(self) -> QMenu:
        menu = QMenu(self)
        menu.addActions([self.action(f"view.{dock_id}") for dock_id in self.docks.by_id])
        self.refresh_actions()
        return menu
