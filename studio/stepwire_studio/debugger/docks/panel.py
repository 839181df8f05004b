"""What the debugger's panels share: they are built when first seen, and keep up only while they are in sight."""

from typing import ClassVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtWidgets import QStackedLayout, QTreeWidget, QVBoxLayout, QWidget

from stepwire_studio import widgets
from stepwire_studio.debugger.hub import Hub
from stepwire_studio.debugger.view import RunView
from stepwire_studio.forms.base import column


class Panel(QWidget):
    empty: ClassVar[tuple[str, str, str]]
    """The icon, title and hint for when there is nothing to show."""

    wanted_width: ClassVar[int] = 560

    def __init__(self, hub: Hub) -> None:
        super().__init__()
        self.hub, self.in_sight = hub, False
        self._pages = QStackedLayout(self)
        self._body: QWidget | None = None
        hub.changed.connect(self.refresh)

    def build(self, layout: QVBoxLayout) -> None:
        """Make the widgets. Called once, when there is first something to show."""
        raise NotImplementedError

    def has_content(self, view: RunView) -> bool:
        """Otherwise the panel shows `empty`."""
        return view.run is not None

    def fill(self, view: RunView) -> None:
        """Bring the widgets up to date. Called many times a second during a run, so skip what has not changed."""
        raise NotImplementedError

    def set_in_sight(self, in_sight: bool) -> None:
        self.in_sight = in_sight
        self.refresh()

    def refresh(self) -> None:
        if not (self.in_sight and (view := self.hub.view)):
            return
        if not self._pages.count():
            self._pages.addWidget(widgets.EmptyState(*self.empty))
        if has_content := self.has_content(view):
            if not self._body:
                self._body = QWidget()
                self.build(column(self._body, 0))
                self._pages.addWidget(self._body)
            self.fill(view)
        self._pages.setCurrentIndex(int(has_content))

    def minimumSizeHint(self) -> QSize:
        return QSize(220, 90)

    def sizeHint(self) -> QSize:
        return QSize(self.wanted_width, 170)


def plain_list(name: str, columns: int) -> QTreeWidget:
    rows = QTreeWidget(columnCount=columns)
    rows.setRootIsDecorated(False)
    rows.setUniformRowHeights(True)
    rows.setAccessibleName(name)
    rows.setHeaderHidden(True)
    rows.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    rows.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
    return rows
