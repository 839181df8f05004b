"""What floats over the canvas, such as notices and questions, and the room that is left around it."""

from collections.abc import Iterable

from PySide6.QtCore import QEvent, QObject, QPoint, QPointF, QRectF, QTimer, Signal
from PySide6.QtWidgets import QWidget
from shiboken6 import isValid

_GAP = 4


class Covers(QObject):
    changed = Signal()
    """One has appeared, moved, grown or gone."""

    def __init__(self, under: QWidget) -> None:
        super().__init__(under)
        self._under = under
        self._widgets: list[QWidget] = []
        self._settling = QTimer(self, singleShot=True, interval=0)
        self._settling.timeout.connect(self.changed)

    def add(self, widget: QWidget) -> None:
        self._widgets = [*filter(isValid, self._widgets), widget]
        widget.installEventFilter(self)
        self._settling.start()

    def areas(self) -> list[QRectF]:
        """Those of the visible ones, in the coordinates of the widget under them."""
        shown = [widget for widget in self._widgets if isValid(widget) and widget.isVisible()]
        return [QRectF(self._under.mapFromGlobal(one.mapToGlobal(QPoint())), one.size()) for one in shown]

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Show, QEvent.Type.Hide, QEvent.Type.Move, QEvent.Type.Resize):
            self._settling.start()
        return False


def clearings(view: QRectF, covered: Iterable[QRectF]) -> list[QRectF]:
    """The largest rectangles of a view that nothing covers. They may overlap. If none is left, the view itself."""
    free = [view]
    for area in covered:
        cover = area.adjusted(-_GAP, -_GAP, _GAP, _GAP)
        free = [part for room in free for part in (_sides(room, cover) if room.intersects(cover) else [room])]
    return free or [view]


def _sides(room: QRectF, cover: QRectF) -> list[QRectF]:
    sides = (
        QRectF(room.topLeft(), QPointF(room.right(), cover.top())),
        QRectF(room.topLeft(), QPointF(cover.left(), room.bottom())),
        QRectF(QPointF(room.left(), cover.bottom()), room.bottomRight()),
        QRectF(QPointF(cover.right(), room.top()), room.bottomRight()),
    )
    return [side for side in sides if side.isValid()]


def shortest_way(area: QRectF, rooms: Iterable[QRectF]) -> QPointF | None:
    """The least shift that puts an area inside one of the rooms. None if it fits in none."""
    shifts = [
        QPointF(
            max(room.left() - area.left(), 0) + min(room.right() - area.right(), 0),
            max(room.top() - area.top(), 0) + min(room.bottom() - area.bottom(), 0),
        )
        for room in rooms
        if room.width() >= area.width() and room.height() >= area.height()
    ]
    return min(shifts, key=QPointF.manhattanLength, default=None)
