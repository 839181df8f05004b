"""What every group of commands shares: the tab in front, and the usual reasons to be enabled."""

from PySide6.QtCore import QObject

from stepwire.values.updates import EditError
from stepwire_studio.actions import Action
from stepwire_studio.canvas.view import Canvas
from stepwire_studio.document import Document
from stepwire_studio.tab import GraphTab
from stepwire_studio.window import MainWindow


class Group(QObject):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        self.window = window

    def actions(self) -> list[Action]:
        raise NotImplementedError

    def attach(self, tab: GraphTab) -> None:
        """Connect to a tab that has just opened."""

    def install(self) -> None:
        for action in self.actions():
            self.window.add_action(action)
        self.window.tab_opened.connect(self.attach)

    @property
    def tab(self) -> GraphTab:
        if self.window.tab is None:
            raise EditError("Open a graph first.")
        return self.window.tab

    @property
    def document(self) -> Document:
        return self.tab.document

    @property
    def canvas(self) -> Canvas:
        return self.tab.canvas

    def has_tab(self) -> bool:
        return self.window.tab is not None

    def can_edit(self) -> bool:
        return self.has_tab() and self.document.editable

    def selected(self) -> tuple[str, ...]:
        return self.document.selection.nodes if self.has_tab() else ()

    def can_edit_selection(self) -> bool:
        return self.can_edit() and bool(self.document.selection)

    def can_edit_node(self) -> bool:
        return self.can_edit() and len(self.selected()) == 1
