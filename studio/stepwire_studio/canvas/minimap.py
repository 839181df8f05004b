"""The whole graph in a corner, with the part in view. It shows while some of the graph is out of sight.

Once the view has come to rest it gives way to any card under it, unless the graph is so large that one always would be.
"""

from PySide6.QtCore import QPointF, QRectF, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap, QTransform
from PySide6.QtWidgets import QWidget

from stepwire_studio import theme
from stepwire_studio.canvas.renderer import draw_blocks
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.canvas.shapes import touching

_SIZE = QSize(168, 104)
_PADDING = 9
_MOST_CARDS_GIVEN_WAY_TO = 100


class Minimap(QWidget):
    pointed = Signal(QPointF)

    def __init__(self, scene: GraphScene, parent: QWidget) -> None:
        super().__init__(parent)
        self.setAccessibleName("Minimap")
        self.setFixedSize(_SIZE)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.wanted = True
        self._scene, self._in_view, self._beneath = scene, QRectF(), QRectF()
        self._bounds, self._picture, self._to_map = scene.bounds(), QPixmap(), QTransform()
        self._timer = QTimer(self, singleShot=True, interval=150)
        self._timer.timeout.connect(self._redraw)
        self._rest = QTimer(self, singleShot=True, interval=900)
        self._rest.timeout.connect(self._give_way)
        scene.reshaped.connect(self._timer.start)
        theme.events.changed.connect(self._redraw)
        self.hide()

    def follow(self, in_view: QRectF, beneath: QRectF) -> None:
        """`beneath` is the part of the scene that it lies over."""
        self._in_view, self._beneath = in_view, beneath
        needed = self.wanted and not self._bounds.isNull() and not in_view.contains(self._bounds)
        if needed == self.isHidden():
            self.setVisible(needed)
        if needed and len(self._scene.cards) <= _MOST_CARDS_GIVEN_WAY_TO:
            self._rest.start()
        self.update()

    def _give_way(self) -> None:
        if self.underMouse():
            self._rest.start()
        elif touching(self._scene.cards.values(), self._beneath):
            self.hide()

    def _redraw(self) -> None:
        self._bounds, self._picture = self._scene.bounds(), QPixmap()
        self.follow(self._in_view, self._beneath)

    def _draw_picture(self) -> None:
        inner, bounds = QRectF(self.rect()).adjusted(_PADDING, _PADDING, -_PADDING, -_PADDING), self._bounds
        scale = min(inner.width() / max(bounds.width(), 900), inner.height() / max(bounds.height(), 1))
        offset = inner.center() - bounds.center() * scale
        self._to_map = QTransform(scale, 0, 0, scale, offset.x(), offset.y())
        self._picture = QPixmap(_SIZE * self.devicePixelRatioF())
        self._picture.setDevicePixelRatio(self.devicePixelRatioF())
        self._picture.fill(Qt.GlobalColor.transparent)
        with QPainter(self._picture) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.setPen(theme.tokens().outline)
            painter.setBrush(theme.tint(theme.tokens().panel, 0.94))
            painter.drawRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 8, 8)
            painter.setTransform(self._to_map)
            draw_blocks(painter, list(self._scene.cards.values()))

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._picture.isNull():
            self._draw_picture()
        with QPainter(self) as painter:
            painter.drawPixmap(0, 0, self._picture)
            painter.setPen(QPen(theme.tokens().accent, 1))
            painter.setBrush(theme.tint(theme.tokens().accent, 0.08))
            painter.drawRect(self._to_map.mapRect(self._in_view).toAlignedRect() & self.rect().adjusted(3, 3, -4, -4))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.pointed.emit(self._to_map.inverted()[0].map(event.position()))
