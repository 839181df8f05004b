"""The inspector: shows the page for whatever is selected, and keeps it in step with the document."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QApplication, QWidget

from stepwire.graph.editing.index import GraphIndex
from stepwire_studio import theme
from stepwire_studio.document import Change
from stepwire_studio.forms.base import column
from stepwire_studio.forms.simple import NameField
from stepwire_studio.inspector.checker import Checker
from stepwire_studio.inspector.graph_page import GraphPage, SeveralPage, WirePage
from stepwire_studio.inspector.page import Page
from stepwire_studio.inspector.subject import Subject
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow


class Inspector(QWidget):
    def __init__(self, window: MainWindow, checker: Checker) -> None:
        super().__init__()
        self._window, self._checker = window, checker
        self.subject = Subject(window)
        self.subject.setParent(self)
        self.page: Page | None = None
        self._pages: dict[str, Page] = {}
        self._showing: object = None
        self._graph: GraphIndex | None = None
        self._column = column(self)
        self.setMinimumWidth(280)
        self.setAccessibleName("Inspector")
        window.tab_opened.connect(self._watch)
        window.tab_changed.connect(self._switched)
        checker.changed.connect(self._show_problems)
        self.subject.stale.connect(self.reread)
        self.subject.focus_wanted.connect(self.focus)
        self.subject.files_changed.connect(self.reread)
        theme.current_application().focusChanged.connect(self._focus_moved)

    def sizeHint(self) -> QSize:
        return QSize(340, 600)

    def _watch(self, tab: GraphTab) -> None:
        tab.document.changed.connect(self._edited)
        tab.document.selection_changed.connect(self.refresh)
        tab.canvas.node_placed.connect(self._come_forward)

    def _switched(self, tab: GraphTab | None) -> None:
        self.refresh()
        if tab and self.page:
            self.page.verticalScrollBar().setValue(0)
            if len(tab.document.graph.nodes) <= 1:
                self._come_forward()
                self._window.docks.by_id["problems"].raise_()

    def _come_forward(self) -> None:
        """Someone is drawing, so the last run's panels must not cover it. If it was closed, it stays so."""
        self._window.docks.by_id["inspector"].raise_()
        if self.page:
            self.page.verticalScrollBar().setValue(0)

    def _edited(self, change: Change) -> None:
        if change.affects_run:
            if change.nodes != {self.subject.node} or change.edges or change.settings:
                self.subject.forget()
            self.refresh()

    def _focus_moved(self) -> None:
        """Typing in another field is another undo step."""
        if self._window.tab and not QApplication.activePopupWidget():
            self._window.tab.document.end_merge()

    def reread(self) -> None:
        self.subject.forget()
        self.refresh()

    def refresh(self) -> None:
        if (tab := self._window.tab) is None:
            self._showing = None
            return
        document, subject = tab.document, self.subject
        nodes, edges = document.selection.nodes, document.selection.edges
        node = nodes[0] if len(nodes) == 1 else ""
        showing = id(tab), document.scope, node or edges[:2]
        if moved := showing != self._showing:
            if document.graph is self._graph and self._has_focus():
                # Something else changed the selection: apply a half-typed name, and let no key reach another node.
                self._graph = None
                self.setFocus()
                self.refresh()
                return
            for field in self.page.findChildren(NameField) if self.page else ():
                field.revert()
            subject.forget()
        subject.tab, subject.node, self._showing, self._graph = tab, node, showing, document.graph
        make: Callable[[Subject], Page]
        if subject.node:
            from stepwire_studio.inspector.node_page import NodePage  # Its editors load the tool service.

            kind = document.graph.kind(subject.node)
            name, make = f"node {kind.type}" if kind.known else "unknown", partial(NodePage, kind=kind)
        elif not nodes and len(edges) == 1:
            name, make = "wire", WirePage
        else:
            name, make = ("several", SeveralPage) if document.selection else ("graph", GraphPage)
        page = self._pages.get(name) or self._pages.setdefault(name, make(subject))
        page.refresh()
        page.lock(not document.editable)
        if page is not self.page:
            self._turn_to(page)
        if moved:
            self._show_problems()
            subject.preview_changed.emit()

    def _has_focus(self) -> bool:
        return self.page is not None and self.page.isAncestorOf(QApplication.focusWidget() or self)

    def _turn_to(self, page: Page) -> None:
        if self._has_focus():
            self.setFocus()
        if self.page:
            self.page.hide()
        if not page.parentWidget():
            self._column.addWidget(page)
        self.page = page
        page.show()

    def _show_problems(self) -> None:
        if self.page and self._window.tab is not None and self._window.tab is self.subject.tab:
            address = self.subject.document.address(self.subject.node)
            self.page.show_problems(self._checker.by_address.get(address, []))

    def focus(self, setting: str | None = None) -> None:
        self._window.show_dock("inspector")
        if self.page:
            self.page.focus(setting)

    def show_top(self) -> None:
        """Where the problems stand that belong to no field."""
        self._window.show_dock("inspector")
        if self.page:
            self.page.verticalScrollBar().setValue(0)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape and self._window.tab:
            self._window.tab.canvas.setFocus()
        else:
            super().keyPressEvent(event)
