"""The canvas as a window onto the scene: painting, zooming and panning. `view.py` adds the editing."""

from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QHideEvent,
    QInputDevice,
    QNativeGestureEvent,
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTransform,
    QWheelEvent,
)
from PySide6.QtWidgets import QGraphicsView

from stepwire.graph.editing.card_size import COLUMN
from stepwire.graph.editing.index import FARTHEST
from stepwire_studio import theme
from stepwire_studio.canvas.backing import Backing
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.minimap import Minimap
from stepwire_studio.canvas.renderer import Renderer
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.document import Document

ZOOM_STEP = 1.2
_ZOOM_RANGE = (0.002, 3.0)
_FIT_MARGIN = 20


class Viewport(QGraphicsView):
    zoom_changed = Signal(float)

    def __init__(self, document: Document, marks: Marks) -> None:
        super().__init__()
        self.document = document
        self.graph_scene = GraphScene(document, marks, self)
        self._renderer = Renderer(self.graph_scene)
        self._backing = Backing(self._renderer)
        self.minimap = Minimap(self.graph_scene, self)
        self._keeps_fit = True
        """Until the user looks elsewhere, a new size of window shows the whole graph again."""
        self._scope = document.scope
        self._places: dict[tuple[str, ...], tuple[float, QPointF]] = {}
        self._animation = QTimer(self, singleShot=True, interval=90)
        self._animation.timeout.connect(self._animate)
        self.setScene(self.graph_scene)
        self.setSceneRect(-FARTHEST, -FARTHEST, 2 * FARTHEST, 2 * FARTHEST)
        self.setViewportUpdateMode(QGraphicsView.ViewportUpdateMode.NoViewportUpdate)
        self.setTransformationAnchor(QGraphicsView.ViewportAnchor.NoAnchor)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.viewport().setAutoFillBackground(False)
        self.graph_scene.damaged.connect(self._damage)
        self.minimap.pointed.connect(self.look_at)
        document.scope_changed.connect(self._enter_scope)
        theme.events.changed.connect(self.graph_scene.damage_all)

    @property
    def zoom(self) -> float:
        return self.transform().m11()

    def to_scene(self, at: QPointF | QPoint) -> QPointF:
        return self.viewportTransform().inverted()[0].map(QPointF(at))

    def in_view(self) -> QRectF:
        return self.viewportTransform().inverted()[0].mapRect(QRectF(self.viewport().rect()))

    def pan(self, by: QPoint) -> None:
        self._keeps_fit = False
        self.horizontalScrollBar().setValue(self.horizontalScrollBar().value() - by.x())
        self.verticalScrollBar().setValue(self.verticalScrollBar().value() - by.y())

    def look_at(self, point: QPointF, zoom: float | None = None, anchor: QPointF | None = None) -> None:
        """Bring a point of the scene to the middle of the view, or to `anchor`."""
        if zoom is not None:
            zoom = min(max(zoom, _ZOOM_RANGE[0]), _ZOOM_RANGE[1])
            self.setTransform(QTransform.fromScale(zoom, zoom))
            self.zoom_changed.emit(zoom)
        anchor = QRectF(self.viewport().rect()).center() if anchor is None else anchor
        self.pan((anchor - self.viewportTransform().map(point)).toPoint())
        self._moved()

    def zoom_to(self, zoom: float, anchor: QPointF | None = None) -> None:
        self.look_at(self.in_view().center() if anchor is None else self.to_scene(anchor), zoom, anchor)

    def actual_size(self) -> None:
        """At 100%, on the selection, or else where the view is, unless that would show no node at all."""
        scene, centre = self.graph_scene, self.in_view().center()
        self.look_at(scene.selection_bounds().center() if scene.selected else centre, 1)
        in_view = self.in_view()
        if scene.cards and not any(in_view.intersects(card.rect) for card in scene.cards.values()):
            points = (card.rect.center() for card in scene.cards.values())
            self.look_at(min(points, key=lambda point: (point - centre).manhattanLength()))

    def fit(self, area: QRectF | None = None) -> None:
        whole, size = area is None, self.viewport().size()
        area = self.graph_scene.bounds().adjusted(-30, -10, 30, 30) if area is None else area
        if whole and len(self.graph_scene.cards) == 1 and not self.graph_scene.notes:
            area.setWidth(max(area.width(), size.width() - 2 * _FIT_MARGIN))  # Leave room to draw what follows.
        width, height = max(size.width() - 2 * _FIT_MARGIN, 40), max(size.height() - 2 * _FIT_MARGIN, 40)
        self.look_at(area.center(), min(width / max(area.width(), 1), height / max(area.height(), 1), 1))
        self._keeps_fit = whole

    def bring_into_view(self, area: QRectF, readable: bool = False) -> None:
        """Scroll no further than needed; from far away, go to the middle."""
        in_view, padded = self.in_view(), area.adjusted(-24, -24, 24, 24)
        nearby = in_view.adjusted(-COLUMN, -COLUMN, COLUMN, COLUMN)
        if readable and self.zoom < 0.3:
            self.look_at(area.center(), 1)
        elif not nearby.intersects(padded) or padded.width() > in_view.width() or padded.height() > in_view.height():
            self.look_at(area.center())
        elif not in_view.contains(area):
            dx = min(padded.left() - in_view.left(), 0) + max(padded.right() - in_view.right(), 0)
            dy = min(padded.top() - in_view.top(), 0) + max(padded.bottom() - in_view.bottom(), 0)
            self.look_at(in_view.center() + QPointF(dx, dy))
        self._clear_of_minimap(area)

    def _clear_of_minimap(self, area: QRectF) -> None:
        seen, corner = self.mapFromScene(area).boundingRect().adjusted(-8, -8, 12, 8), self.minimap.geometry()
        if self.minimap.wanted and seen.intersects(corner) and not self.in_view().contains(self.graph_scene.bounds()):
            up, left = seen.bottom() - corner.top(), seen.right() - corner.left()
            if up <= min(seen.top(), left):
                self.pan(QPoint(0, -up))
            elif left <= seen.left():
                self.pan(QPoint(-left, 0))

    def stay(self) -> None:
        self._keeps_fit = False

    def show_minimap(self, wanted: bool) -> None:
        self.minimap.wanted = wanted
        self._moved()

    def _enter_scope(self) -> None:
        if not self._keeps_fit:
            self._places[self._scope] = self.zoom, self.in_view().center()
        self._scope = self.document.scope
        if place := self._places.pop(self._scope, None):
            self.look_at(place[1], place[0])
        else:
            self.fit()

    def _damage(self, area: QRectF) -> None:
        self._backing.damage(area)
        if area.isNull():
            self.viewport().update()
        else:
            on_screen = self.viewportTransform().mapRect(area).adjusted(-3, -3, 3, 3) & QRectF(self.viewport().rect())
            self.viewport().update(on_screen.toAlignedRect())

    def _moved(self) -> None:
        self.minimap.follow(self.in_view())
        self.viewport().update()

    def _animate(self) -> None:
        """Whatever is still running when it is painted again asks for the next frame."""
        animated, self._renderer.animated = self._renderer.animated, set()
        self._renderer.phase += 1
        for shape in animated:
            self._damage(shape.extent())

    def draw_overlay(self, painter: QPainter) -> None:
        """Whatever lies over the scene and is not worth keeping, in the view's coordinates."""

    def paintEvent(self, event: QPaintEvent) -> None:
        viewport = self.viewport()
        with QPainter(viewport) as painter:
            self._backing.draw(painter, self.viewportTransform(), viewport.size(), viewport.devicePixelRatioF())
            self.draw_overlay(painter)
        if self._renderer.animated and not self._animation.isActive():
            self._animation.start()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._moved()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.minimap.move(self.width() - self.minimap.width() - 12, self.height() - self.minimap.height() - 12)
        if self._keeps_fit:
            self.fit()
        self._moved()

    def hideEvent(self, event: QHideEvent) -> None:
        self._backing.release()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """A wheel zooms and two fingers pan; with Ctrl both zoom, and with Shift a wheel pans sideways."""
        angle, keys = event.angleDelta(), event.modifiers()
        fingers = (
            event.phase() != Qt.ScrollPhase.NoScrollPhase or event.deviceType() == QInputDevice.DeviceType.TouchPad
        )
        if keys & Qt.KeyboardModifier.ControlModifier or not (fingers or angle.x() or keys):
            self.zoom_to(self.zoom * ZOOM_STEP ** (angle.y() / 120), event.position())
        else:
            by = angle / 2 if event.pixelDelta().isNull() else event.pixelDelta()
            self.pan(by.transposed() if keys & Qt.KeyboardModifier.ShiftModifier and not by.x() else by)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QNativeGestureEvent) and event.gestureType() == Qt.NativeGestureType.ZoomNativeGesture:
            self.zoom_to(self.zoom * (1 + event.value()), event.position())
            return True
        return super().viewportEvent(event)
