"""Messages that float over the canvas. The graph moves only if one would cover a node."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt, QTimer, Signal
from PySide6.QtGui import QAccessible, QAccessibleAnnouncementEvent
from PySide6.QtWidgets import QFrame, QHBoxLayout, QPushButton, QWidget

from stepwire_studio import widgets

_LOOKS = {
    "info": ("information", "info"),
    "busy": ("timer-sand", "info"),
    "success": ("check-circle", "success"),
    "warning": ("alert", "warning"),
    "error": ("alert-circle", "danger"),
}
_WIDEST, _MOST_CHARACTERS, _MOST_LINES, _MOST_SHOWN = 680, 700, 8, 4
_BESIDE_MINIMAP = 204

Buttons = Mapping[str, Callable[[], object]]


class Banners(QObject):
    added = Signal(QWidget)

    def __init__(self, over: QWidget, call: Callable[[Callable[[], object]], None]) -> None:
        super().__init__(over)
        self._over, self._call = over, call
        self.frames: dict[str, QFrame] = {}
        self.texts: dict[str, str] = {}
        over.installEventFilter(self)

    def show(self, text: str, level: str, buttons: Buttons, key: str) -> None:
        self.dismiss(key)
        frame = self.frames[key] = QFrame(self._over)
        self.texts[key] = text
        frame.setObjectName("banner")
        frame.setAccessibleName(text)
        widgets.set_role(frame, "floating")
        row = QHBoxLayout(frame)
        row.setContentsMargins(12, 6, 6, 6)
        row.setSpacing(8)
        row.addWidget(widgets.Glyph(*_LOOKS[level]))
        shown = "\n".join(text[:_MOST_CHARACTERS].splitlines()[:_MOST_LINES])
        message = widgets.label(shown + ("…" if len(shown) < len(text.rstrip()) else ""), wrap=True)
        message.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        message.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        row.addWidget(message, 1)
        for name, run in buttons.items():
            row.addWidget(button := QPushButton(widgets.literal(name)))
            button.clicked.connect(partial(self._press, key, run))
        row.addWidget(widgets.icon_button("close", "Dismiss", partial(self.dismiss, key)))
        frame.ensurePolished()
        unwrapped = frame.sizeHint().width() - message.sizeHint().width() + message.fontMetrics().size(0, shown).width()
        frame.setMaximumWidth(min(unwrapped + 24, _WIDEST))
        if level == "success" or (not buttons and (level == "info" or key == "refusal")):
            timer = QTimer(frame, singleShot=True, interval=(15_000 if buttons else 3500) + 45 * len(shown))
            timer.timeout.connect(partial(self.dismiss, key))
            timer.start()
        QAccessible.updateAccessibility(QAccessibleAnnouncementEvent(frame, text))
        self.added.emit(frame)
        self._arrange()

    def dismiss(self, key: str) -> None:
        if frame := self.frames.pop(key, None):
            del self.texts[key]
            frame.hide()
            frame.deleteLater()
            self._arrange()

    def _press(self, key: str, run: Callable[[], object]) -> None:
        self.dismiss(key)
        self._call(run)

    def _arrange(self) -> None:
        bottom = self._over.height() - 12
        for number, frame in enumerate(reversed(self.frames.values())):
            width = min(frame.maximumWidth(), max(self._over.width() - _BESIDE_MINIMAP, 440), self._over.width() - 24)
            height = frame.heightForWidth(width)
            frame.setGeometry(12, bottom - height, width, height)
            frame.setVisible(number < _MOST_SHOWN)
            frame.raise_()
            bottom -= height + 6

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._arrange()
        return False
