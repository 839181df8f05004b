"""Carries the keyboard from one question to the next, and keeps a held key from answering both."""

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

_ENTER = (Qt.Key.Key_Return, Qt.Key.Key_Enter)
_QUICKEST_FINGER = 15
"""Milliseconds from letting a key go to pressing it again."""


class HeldKeys(QObject):
    """Tells a key that is held from one that is pressed. What it guards gets no Enter from a held key."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self._released = 0, 0
        """The last key to be let go, and when."""

    def guard(self, widget: QWidget) -> None:
        widget.installEventFilter(self)

    def is_held(self, event: QKeyEvent) -> bool:
        """X11 repeats a key as a release and a press at one time, and Qt does not always mark those as repeats."""
        if event.type() == QEvent.Type.KeyRelease:
            self._released = event.key(), event.timestamp()
        key, when = self._released
        follows_at_once = key == event.key() and 0 < when <= event.timestamp() < when + _QUICKEST_FINGER
        return event.type() == QEvent.Type.KeyPress and (event.isAutoRepeat() or follows_at_once)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return isinstance(event, QKeyEvent) and self.is_held(event) and event.key() in _ENTER


class AnswerFocus(QWidget):
    """It has no size. Between two questions it holds the focus, so that keys reach nothing.

    If the user puts the focus elsewhere meanwhile, the next question does not take it back.
    """

    def __init__(self, parent: QWidget, home: QWidget) -> None:
        """`home` gets the focus when no more questions are coming."""
        super().__init__(parent)
        self.setFixedSize(0, 0)
        self.show()
        self._home, self._is_pressed_here = home, False
        self._is_unbidden = False
        """Whether a field took the focus from `home`. While it is empty, an Enter was not meant for it."""
        self._held_keys = HeldKeys(self)
        self.installEventFilter(self)

    def guard(self, control: QWidget) -> None:
        control.installEventFilter(self)

    def take_from(self, card: QWidget) -> None:
        self._is_pressed_here = self._is_unbidden = False
        if card.isAncestorOf(card.window().focusWidget() or self):
            self.setFocus()

    def draw_to(self, control: QWidget | None) -> None:
        """For a new question's field. Otherwise an answer typed at once would edit the graph, as shortcuts."""
        if isinstance(control, QLineEdit) and self.window().focusWidget() is self._home:
            self._is_unbidden = True
            control.setFocus()

    def pass_to(self, control: QWidget | None) -> None:
        if self.window().focusWidget() is self:
            (control or self._home).setFocus(Qt.FocusReason.TabFocusReason)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QKeyEvent):
            return False
        if self._held_keys.is_held(event):
            return event.key() in _ENTER or not self._is_pressed_here
        if event.type() != QEvent.Type.KeyPress:
            return False
        if self._is_unbidden and event.key() in _ENTER and isinstance(watched, QLineEdit) and not watched.text():
            return True
        self._is_pressed_here = watched is not self
        if event.key() in _ENTER and isinstance(watched, QPushButton):
            watched.click()
            return True
        return False
