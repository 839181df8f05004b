"""A scrolling column of fields."""

from collections.abc import Iterator

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLayout,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QWidget,
)

from stepwire_studio import theme
from stepwire_studio.forms.base import column


def _in_reading_order(layout: QLayout | None) -> Iterator[QWidget]:
    for number in range(layout.count()) if layout else ():
        item = layout.itemAt(number) if layout else None
        widget = item.widget() if item else None
        if item and widget is None:
            yield from _in_reading_order(item.layout())
        elif widget and widget.isVisible() and widget.isEnabled():
            if isinstance(widget, QAbstractButton | QComboBox | QLineEdit | QPlainTextEdit):
                yield widget
            else:
                yield from _in_reading_order(widget.layout())


class Scroller(QScrollArea):
    """A column that never scrolls sideways, and in which Tab goes down the screen, whenever a field was made."""

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.content = QWidget()
        self.content.setMinimumWidth(1)
        outer = column(self.content)
        outer.setContentsMargins(14, 10, 14, 16)
        self.column = column(spacing=14)
        outer.addLayout(self.column)
        outer.addStretch()
        self.setWidget(self.content)
        self._settling = QTimer(self, singleShot=True, interval=30)  # A new row has no place until it is laid out.
        self._settling.timeout.connect(self._follow_focus)
        theme.current_application().focusChanged.connect(self._focus_moved)

    def _focus_moved(self) -> None:
        if self.isVisible():
            self._settling.start()

    def focusNextPrevChild(self, next: bool) -> bool:
        stops, focus = list(_in_reading_order(self.column)), QApplication.focusWidget()
        if focus not in stops:
            return super().focusNextPrevChild(next)
        place = stops.index(focus) + (1 if next else -1)
        if 0 <= place < len(stops):
            stops[place].setFocus(Qt.FocusReason.TabFocusReason if next else Qt.FocusReason.BacktabFocusReason)
            return True
        outside = focus.nextInFocusChain()
        while outside and outside is not focus and not self._is_way_out(outside):
            outside = outside.nextInFocusChain()
        (outside or focus).setFocus()
        return True

    def _is_way_out(self, widget: QWidget) -> bool:
        takes_tab = widget.focusPolicy() & Qt.FocusPolicy.TabFocus and widget.isVisible() and widget.isEnabled()
        return bool(takes_tab) and not self.isAncestorOf(widget.focusProxy() or widget)

    def _follow_focus(self) -> None:
        """Not under a pressed mouse button, which would then be let go over something else."""
        focus = QApplication.focusWidget()
        if focus and self.isAncestorOf(focus) and not QApplication.mouseButtons():
            self.ensureWidgetVisible(focus, 0, 70)
