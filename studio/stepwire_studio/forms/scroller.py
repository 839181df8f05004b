"""A scrolling column of fields."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLineEdit,
    QPlainTextEdit,
    QScrollArea,
    QWidget,
)

from stepwire_studio import theme
from stepwire_studio.forms.base import column

_CONTROLS = QAbstractButton | QComboBox | QLineEdit | QPlainTextEdit
_SAME_LINE = 14
"""Pixels by which the tops of controls may differ in one line."""
COMES_LAST = "comesLast"
"""A property of a control that Tab reaches after all else in its parent."""


def _in_reading_order(content: QWidget) -> list[QWidget]:
    """By their places on the screen.

    Walking the layouts would be simpler, but PySide keeps the wrapper of a layout's item after Qt has deleted the item,
    and then hands it out for whatever new object gets that address.
    """
    places: dict[QWidget, QPoint] = {
        control: _place_of(control, content)
        for control in content.findChildren(QWidget)
        if isinstance(control, _CONTROLS) and _takes_tab(control) and content.isAncestorOf(control)
    }
    lines: list[list[QWidget]] = []
    for control in sorted(places, key=lambda control: places[control].y()):
        if not lines or places[control].y() - places[lines[-1][0]].y() > _SAME_LINE:
            lines.append([])
        lines[-1].append(control)
    return [control for line in lines for control in sorted(line, key=lambda control: places[control].x())]


def _place_of(control: QWidget, content: QWidget) -> QPoint:
    if control.property(COMES_LAST) and (parent := control.parentWidget()):
        return parent.mapTo(content, QPoint(control.x(), parent.height() - _SAME_LINE))
    return control.mapTo(content, QPoint())


def _takes_tab(widget: QWidget) -> bool:
    return bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus) and widget.isVisible() and widget.isEnabled()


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
        outer.addStretch(1)
        self.setWidget(self.content)
        self._settling = QTimer(self, singleShot=True, interval=30)  # A new row has no place until it is laid out.
        self._settling.timeout.connect(self._follow_focus)
        theme.current_application().focusChanged.connect(self._focus_moved)

    def _focus_moved(self) -> None:
        if self.isVisible():
            self._settling.start()

    def focusNextPrevChild(self, next: bool) -> bool:
        stops, focus = _in_reading_order(self.content), QApplication.focusWidget()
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
        return _takes_tab(widget) and not self.isAncestorOf(widget.focusProxy() or widget)

    def _follow_focus(self) -> None:
        """Not under a pressed mouse button, which would then be let go over something else."""
        focus = QApplication.focusWidget()
        if focus and self.isAncestorOf(focus) and not QApplication.mouseButtons():
            self.ensureWidgetVisible(focus, 0, 70)
