"""The panels around the canvas, and the memory of how they were arranged."""

from functools import partial

from PySide6.QtCore import QByteArray, QObject, QSize, Qt, QTimer, Slot
from PySide6.QtWidgets import QDockWidget, QFrame, QHBoxLayout, QMainWindow, QTabBar, QTabWidget, QWidget

from stepwire_studio import widgets

_Area = Qt.DockWidgetArea
_AREAS = {"left": _Area.LeftDockWidgetArea, "right": _Area.RightDockWidgetArea, "bottom": _Area.BottomDockWidgetArea}
_LEAST_HEIGHT = 60


class _Heading(QFrame):
    def __init__(self, title: str) -> None:
        super().__init__()
        self.setObjectName("dock_title")
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(widgets.label(title))

    def sizeHint(self) -> QSize:
        return QSize(0, self.minimumHeight())  # A dock goes by this alone, whatever the fixed height.


class Docks(QObject):
    def __init__(self, window: QMainWindow) -> None:
        super().__init__(window)
        self._window = window
        self.by_id: dict[str, QDockWidget] = {}
        self._leaders: dict[str, list[QDockWidget]] = {area: [] for area in _AREAS}
        """The first dock of each group of tabs."""
        self._default = QByteArray()
        self._put_away: QByteArray | None = None
        self._tidy_timer = QTimer(self, singleShot=True, interval=0)
        self._tidy_timer.timeout.connect(self._tidy)
        option = QMainWindow.DockOption
        window.setDockOptions(option.AllowTabbedDocks | option.AllowNestedDocks | option.GroupedDragging)
        window.setTabPosition(_Area.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        window.setCorner(Qt.Corner.BottomRightCorner, _Area.RightDockWidgetArea)
        window.setDocumentMode(True)

    def add(self, dock_id: str, title: str, widget: QWidget, area: str, beside: bool) -> QDockWidget:
        dock = self.by_id[dock_id] = QDockWidget(title, self._window)
        dock.setObjectName(f"dock.{dock_id}")
        dock.setFeatures(
            QDockWidget.DockWidgetFeature.DockWidgetMovable | QDockWidget.DockWidgetFeature.DockWidgetClosable
        )
        dock.setWidget(widget)
        if area == "bottom":  # Otherwise a panel whose content needs more would take it from the canvas.
            widget.setMinimumHeight(_LEAST_HEIGHT)
        dock.setTitleBarWidget(_Heading(title))
        dock.visibilityChanged.connect(self._changed)
        dock.dockLocationChanged.connect(self._changed)
        leaders = self._leaders[area]
        if leaders and not beside:
            self._window.tabifyDockWidget(leaders[-1], dock)
        else:
            along = Qt.Orientation.Horizontal if area == "bottom" else Qt.Orientation.Vertical
            self._window.addDockWidget(_AREAS[area], dock, along)
            leaders.append(dock)
        return dock

    def settle(self, remembered: QByteArray | None) -> None:
        """Once all are added: give them their first sizes, then those of last time."""
        window, across = self._window, Qt.Orientation.Horizontal
        for leaders in self._leaders.values():
            for dock in leaders:
                dock.raise_()
        left, right, bottom = self._leaders.values()
        window.resizeDocks(
            left + right, [184] * len(left) + [min(max(window.width() // 4, 330), 380)] * len(right), across
        )
        window.resizeDocks(bottom, [window.height() // 4] * len(bottom), Qt.Orientation.Vertical)
        window.resizeDocks(bottom, [window.width() // (2 + number) for number in range(len(bottom))], across)
        self._default = window.saveState()
        if remembered:
            window.restoreState(remembered, self._version())
        self._tidy()

    def state(self) -> QByteArray:
        return self._put_away or self._window.saveState(self._version())

    def _version(self) -> int:
        """A layout remembered with other panels is not used."""
        return len(self.by_id)

    def reset(self) -> None:
        self._window.restoreState(self._default)

    def put_away(self, away: bool) -> None:
        """The welcome page has the window to itself."""
        if away and self._put_away is None:
            self._put_away = self.state()
            for dock in self.by_id.values():
                dock.hide()
        elif not away and self._put_away is not None:
            self._window.restoreState(self._put_away, self._version())
            self._put_away = None
        self._tidy()

    def show(self, dock_id: str) -> None:
        if self._put_away is None:
            self.by_id[dock_id].show()
            self.by_id[dock_id].raise_()

    def _changed(self) -> None:
        self._tidy_timer.start()

    @Slot(int)
    def _focus_clicked(self, index: int) -> None:
        """Otherwise what is typed next, as after a click on Chat, would reach the canvas as shortcuts."""
        bar = self.sender()
        title = bar.tabText(index) if isinstance(bar, QTabBar) else None
        for dock in self.by_id.values():
            if dock.windowTitle() == title:
                QTimer.singleShot(0, dock, partial(_focus_main_control, dock))  # By then it is shown, and built.

    def _tidy(self) -> None:
        """A tab already says a panel's name, so only a lone panel shows a title."""
        for dock in self.by_id.values():
            tabbed = any(not other.isHidden() for other in self._window.tabifiedDockWidgets(dock))
            dock.titleBarWidget().setFixedHeight(1 if tabbed else dock.fontMetrics().height() + 18)
        for bar in self._window.findChildren(QTabBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
            bar.tabBarClicked.connect(self._focus_clicked, Qt.ConnectionType.UniqueConnection)
            bar.setExpanding(False)
            bar.setElideMode(Qt.TextElideMode.ElideNone)
            bar.setUsesScrollButtons(True)
            bar.setAccessibleName("Panels")


def _focus_main_control(dock: QDockWidget) -> None:
    if (panel := dock.widget()) and (control := panel.focusProxy()) and control.isVisible():
        control.setFocus()
