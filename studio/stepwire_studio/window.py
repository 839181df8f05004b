"""The main window: a workbench with a welcome page, which opens graph files and asks about unsaved ones on closing."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QByteArray, QObject, QSize, Qt, Signal
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QApplication, QTabBar

from stepwire.graph.file import Document as GraphDocument
from stepwire_studio import theme, widgets
from stepwire_studio.document import Document
from stepwire_studio.shell.files import Files
from stepwire_studio.shell.welcome import Welcome
from stepwire_studio.shell.workbench import Workbench
from stepwire_studio.tab import GraphTab

Part = TypeVar("Part", bound=QObject)

_FIRST_SIZE, _FRAME = QSize(1520, 940), QSize(4, 30)

open_windows: list["MainWindow"] = []


class MainWindow(Workbench):
    closing = Signal()

    def __init__(self, parts: Sequence[Callable[["MainWindow"], None]]) -> None:
        """Each of `parts` installs one package's commands and panels in the window that it is given."""
        super().__init__()
        self.setAcceptDrops(True)
        self._parts, self._close_agreed = parts, False
        self.files = Files(self)
        self.welcome = self._add_welcome_page()
        self._pages.tabCloseRequested.connect(self._close_page)
        on_screen = QApplication.platformName() != "offscreen"  # The pretend screen of scripts is too small to use.
        self.resize(_FIRST_SIZE.boundedTo(self.screen().availableSize() - _FRAME) if on_screen else _FIRST_SIZE)
        self.restoreGeometry(self._remembered("geometry"))
        for install in parts:
            install(self)
        self.docks.settle(self._remembered("docks"))
        self._pages.currentChanged.connect(lambda: self.dismiss("success"))
        self._pages.currentChanged.connect(self.show_page)
        open_windows.append(self)

    def part(self, kind: type[Part]) -> Part:
        """The object that a package has installed."""
        found = self.findChild(kind, options=Qt.FindChildOption.FindDirectChildrenOnly)
        assert found
        return found

    def _remembered(self, key: str) -> QByteArray:
        return value if isinstance(value := self.memory.value(key), QByteArray) else QByteArray()

    def _add_welcome_page(self) -> Welcome:
        pages, welcome = self._pages, Welcome(self.files.recent)
        pages.addTab(welcome, theme.icon("home-outline", "muted"), "")
        pages.setTabToolTip(0, "Welcome")
        pages.tabBar().setAccessibleTabName(0, "Welcome")
        for side in QTabBar.ButtonPosition:
            pages.tabBar().setTabButton(0, side, None)
        welcome.new_wanted.connect(lambda: self.files.new())
        welcome.open_wanted.connect(lambda: self.spawn(self.files.choose_and_open()))
        welcome.file_wanted.connect(self.open)
        welcome.sample_wanted.connect(lambda path: self.commands.call(partial(self.files.open_sample, path)))
        return welcome

    def begin(self, path: Path | None = None) -> None:
        """Show the window. Without a path, only the first window opens again what was open last time."""
        self.files.begin(path, reopen=open_windows == [self])
        self.show()

    def open_another(self) -> None:
        window = MainWindow(self._parts)
        window.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        window.begin()

    def open(self, path: Path) -> GraphTab | None:
        return self.files.open(Path(path))

    def open_snapshot(self, data: GraphDocument, title: str, folder: Path) -> GraphTab:
        document = Document(data, folder=folder, read_only=True)
        document.untitled_name = title
        return self.files.add(document)

    async def save(self, tab: GraphTab) -> bool:
        return await self.files.save(tab)

    async def confirm_trust(self, tab: GraphTab) -> bool:
        return await self.files.confirm_trust(tab)

    def _close_page(self, index: int) -> None:
        if isinstance(page := self._pages.widget(index), GraphTab):
            self.spawn(self.files.close(page))
        elif page:
            page.close()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(widgets.local_paths(event.mimeData())))

    def dropEvent(self, event: QDropEvent) -> None:
        for path in widgets.local_paths(event.mimeData()):
            self.open(path)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.closed.is_set():
            return
        self.commit_typing()
        if not self._close_agreed and any(tab.document.modified for tab in self.tabs):
            event.ignore()
            if not QApplication.activeModalWidget():
                self.spawn(self._ask_then_close())
            return
        self.memory.setValue("geometry", self.saveGeometry())
        self.memory.setValue("docks", self.docks.state())
        self.files.end()
        self.statusBar().clearMessage()
        self.closing.emit()
        for tab in self.tabs:
            tab.storage.close()
        for task in self._tasks:
            task.cancel()
        self.memory.sync()
        open_windows.remove(self)
        self.closed.set()

    async def _ask_then_close(self) -> None:
        for tab in self.tabs.copy():
            if not await self.files.may_close(tab):
                return
        self.close_without_asking()

    def close_without_asking(self) -> None:
        self._close_agreed = True
        self.close()
