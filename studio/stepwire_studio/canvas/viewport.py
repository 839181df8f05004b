"""The canvas as a window onto the scene: painting, zooming and panning. `view.py` adds the editing."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, QTimer, Signal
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
from PySide6.QtWidgets import QApplication, QGraphicsView, QWidget

from stepwire.graph.editing.card_size import COLUMN
from stepwire.graph.editing.index import FARTHEST
from stepwire_studio import theme
from stepwire_studio.canvas.backing import Backing
from stepwire_studio.canvas.covers import Covers, clearings, shortest_way
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.minimap import Minimap
from stepwire_studio.canvas.renderer import DETAILED_ZOOM, Renderer
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.canvas.shapes import touching
from stepwire_studio.document import Document

ZOOM_STEP = 1.2
_ZOOM_RANGE = (0.002, 3.0)
_FIT_MARGIN = 12
_READABLE = 0.7
_LEAST_MAKING_WAY = 0.45
"""The graph shrinks no further than this to make way for a cover. Titles can still be read."""
_MOST_CARDS_READ = 40
"""A graph with more opens whole, as a map to zoom into."""


class _Outlook(NamedTuple):
    zoom: float
    centre: QPointF
    framing: Callable[[], None] | None


class Viewport(QGraphicsView):
    zoom_changed = Signal(float)

    def __init__(self, document: Document, marks: Marks) -> None:
        super().__init__()
        self.document = document
        self.graph_scene = GraphScene(document, marks, self)
        self._renderer = Renderer(self.graph_scene)
        self._backing = Backing(self._renderer)
        self.minimap = Minimap(self.graph_scene, self)
        self._covers = Covers(self.viewport())
        self._framing: Callable[[], None] | None = self._open
        """Until the user looks elsewhere, this shows the graph again in a new size of window."""
        self._attended: str | None = None
        """The node that is kept in view until then, such as the one at which a run has paused."""
        self._displaced_from: _Outlook | None = None
        """Where the view was before it made way for a cover. Until then too, it goes back there afterwards."""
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
        self._covers.changed.connect(self._uncover)
        document.renamed.connect(self._follow_rename)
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
        self._framing = self._attended = self._displaced_from = None
        self._scroll(by)

    def _scroll(self, by: QPoint) -> None:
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
        """Show an area, or else the whole graph, as large as it can be beside whatever covers the canvas."""
        self._fit(self._whole() if area is None else area)
        self._framing = self.fit if area is None else None

    def _open(self) -> None:
        """As `fit`. But a small graph that would then be too small to read is shown from its start."""
        scene, whole = self.graph_scene, self._whole()
        room = self._fit(whole)
        if self.zoom < DETAILED_ZOOM and 0 < len(scene.cards) <= _MOST_CARDS_READ:
            first = scene.cards[next(iter(self.document.graph.with_role("start") or scene.cards))]
            seen = QRectF(QPointF(), room.size() / _READABLE)
            seen.moveCenter(whole.center())
            beginning = first.rect.adjusted(-30, -seen.height() / 4, 30, seen.height() / 4) & whole
            self.look_at(seen.center() - (shortest_way(beginning, [seen]) or QPointF()), _READABLE, room.center())
        self._framing = self._open

    def _whole(self) -> QRectF:
        area = self.graph_scene.bounds().adjusted(-16, -24, 16, 30)
        if len(self.graph_scene.cards) == 1 and not self.graph_scene.notes:
            area.setWidth(max(area.width(), self.viewport().width() - 2 * _FIT_MARGIN))  # Room to draw what follows.
        return area

    def _fit(self, area: QRectF) -> QRectF:
        """Gives the part of the view that it used."""
        zoom, room = self._best_room(area)
        self.look_at(area.center(), min(zoom, 1), room.center())
        return room

    def _best_room(self, area: QRectF) -> tuple[float, QRectF]:
        """The largest zoom at which an area can be seen uncovered, and where."""

        def zoom_in(room: QRectF) -> float:
            return min(max(room.width(), 40) / max(area.width(), 1), max(room.height(), 40) / max(area.height(), 1))

        rooms = (room.adjusted(_FIT_MARGIN, _FIT_MARGIN, -_FIT_MARGIN, -_FIT_MARGIN) for room in self._rooms())
        room = max(rooms, key=lambda room: (zoom_in(room), room.height()))
        return zoom_in(room), room

    def _rooms(self, *also_covered: QRectF) -> list[QRectF]:
        return clearings(QRectF(self.viewport().rect()), [*self._covers.areas(), *also_covered])

    def bring_into_view(self, area: QRectF, readable: bool = False) -> None:
        """Scroll no further than needed to show it uncovered; from far away, go to the middle."""
        if readable and self.zoom < 0.3:
            self.look_at(area.center(), 1)
        elif not self.in_view().adjusted(-COLUMN, -COLUMN, COLUMN, COLUMN).intersects(area):
            self.look_at(area.center())
        seen = self.viewportTransform().mapRect(area)
        may_show_map = self.minimap.wanted and not self.in_view().contains(self.graph_scene.bounds())
        rooms = self._rooms(QRectF(self.minimap.geometry())) if may_show_map else self._rooms()
        if any(room.contains(seen.adjusted(0, -10, 0, 0)) for room in rooms):  # Its status stands above it.
            return
        rooms = self._rooms(QRectF(self.minimap.geometry()))
        ways = (shortest_way(seen.adjusted(-margin, -margin, margin, margin), rooms) for margin in (24, 8, 0))
        if (way := next((way for way in ways if way is not None), None)) is not None:
            self.pan(way.toPoint())
        else:
            self.fit(area)

    def show_added(self, area: QRectF) -> None:
        """For several new cards: with the rest of the graph, if all of it can then still be read."""
        zoom, centre = self.zoom, self.in_view().center()
        if not self.in_view().contains(area):
            self.fit()
            if self.zoom < min(zoom, DETAILED_ZOOM):
                self.look_at(centre, zoom)
        self.bring_into_view(area)

    def attend(self, node: str, readable: bool = False) -> None:
        """Show a node, and keep it in view and uncovered until the user looks elsewhere."""
        displaced_from = self._displaced_from
        self.bring_into_view(self.graph_scene.cards[node].rect, readable)
        self._attended, self._displaced_from = node, displaced_from

    def keep_clear_of(self, widget: QWidget) -> None:
        """For a widget that floats over the canvas: the graph moves out from under it, as far as there is room."""
        self._covers.add(widget)

    def _uncover(self) -> None:
        attended, origin = self._attended, self._displaced_from
        now = _Outlook(self.zoom, self.in_view().center(), self._framing)
        if areas := self._covers.areas():
            self._make_way(areas)
        elif origin:
            self.look_at(origin.centre, origin.zoom)
            self._framing = origin.framing
        self._attend_again(attended)
        if areas:
            self._displaced_from = origin or (now if now[:2] != (self.zoom, self.in_view().center()) else None)

    def _make_way(self, areas: list[QRectF]) -> None:
        """Shift or shrink the whole graph into the open, or else frame it anew, or at least uncover the selection."""
        scene, to_view = self.graph_scene, self.viewportTransform()
        covered = (to_view.inverted()[0].mapRect(area).adjusted(0, -8, 0, 12) for area in areas)
        hidden = [card.id for area in covered for card in touching(scene.cards.values(), area)]
        if not hidden or QApplication.mouseButtons():
            return
        whole, framing = self._whole(), self._framing
        if (way := shortest_way(to_view.mapRect(whole), self._rooms())) is not None:
            self._scroll(way.toPoint())
        elif self.in_view().contains(scene.bounds()) and self._best_room(whole)[0] >= _LEAST_MAKING_WAY:
            self._fit(whole)
            self._framing = framing
        elif self._framing:
            self._framing()
        elif len(scene.selected) == 1 and not scene.selected.isdisjoint(hidden):
            self.bring_into_view(scene.selection_bounds())

    def _attend_again(self, node: str | None) -> None:
        if node in self.graph_scene.cards and node is not None:
            self.attend(node)

    def _follow_rename(self, old: str, new: str) -> None:
        if self._attended and self.document.address(self._attended) == old:
            self._attended = new.rpartition("/")[2]

    def stay(self) -> None:
        self._framing = self._displaced_from = None

    def show_minimap(self, wanted: bool) -> None:
        self.minimap.wanted = wanted
        self._moved()

    def _enter_scope(self) -> None:
        if not self._framing:
            self._places[self._scope] = self.zoom, self.in_view().center()
        self._scope = self.document.scope
        if place := self._places.pop(self._scope, None):
            self.look_at(place[1], place[0])
        else:
            self._open()

    def _damage(self, area: QRectF) -> None:
        self._backing.damage(area)
        if area.isNull():
            self.viewport().update()
        else:
            on_screen = self.viewportTransform().mapRect(area).adjusted(-3, -3, 3, 3) & QRectF(self.viewport().rect())
            self.viewport().update(on_screen.toAlignedRect())

    def _moved(self) -> None:
        self.minimap.follow(self.in_view(), self.mapToScene(self.minimap.geometry()).boundingRect())
        self.viewport().update()

    def _animate(self) -> None:
        """Whatever is still running when it is painted again asks for the next frame."""
        animated, self._renderer.animated = self._renderer.animated, set()
        self._renderer.phase += 1
        for shape in animated:
            self._damage(shape.extent())

    def draw_overlay(self, painter: QPainter, area: QRect) -> None:
        """Whatever lies over the scene and is not worth keeping, in the view's coordinates. Only `area` will show."""

    def paintEvent(self, event: QPaintEvent) -> None:
        viewport = self.viewport()
        with QPainter(viewport) as painter:
            self._backing.draw(painter, self.viewportTransform(), viewport.size(), viewport.devicePixelRatioF())
            self.draw_overlay(painter, event.rect())
        if self._renderer.animated and not self._animation.isActive():
            self._animation.start()

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        super().scrollContentsBy(dx, dy)
        self._moved()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self.minimap.move(self.width() - self.minimap.width() - 12, self.height() - self.minimap.height() - 12)
        attended = self._attended
        if self._framing:
            self._framing()
        self._attend_again(attended)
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
