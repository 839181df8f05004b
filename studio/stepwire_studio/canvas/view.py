"""The canvas: turns the pointer and the keys into gestures and edits."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import (
    QContextMenuEvent,
    QCursor,
    QDragEnterEvent,
    QDragLeaveEvent,
    QDragMoveEvent,
    QDropEvent,
    QFocusEvent,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
)
from PySide6.QtWidgets import QApplication, QToolTip

from stepwire.graph.editing import edits, wiring
from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH, GRID, HEADER_MIDDLE, snapped
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.values.updates import EditError
from stepwire_studio import theme, widgets
from stepwire_studio.canvas import descriptions, gestures
from stepwire_studio.canvas.data_links import DataLinks
from stepwire_studio.canvas.marks import Marks
from stepwire_studio.canvas.note_editor import NoteEditor
from stepwire_studio.canvas.scene import Hit
from stepwire_studio.canvas.viewport import Viewport
from stepwire_studio.document import Document

OFFER_MIME = "application/x-stepwire-offer"
_EDGE_BAND = 24
_LONGEST_TOOLTIP = 6000
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_CURSORS = {
    "input": Qt.CursorShape.CrossCursor,
    "output": Qt.CursorShape.CrossCursor,
    "breakpoint": Qt.CursorShape.PointingHandCursor,
    "grip": Qt.CursorShape.SizeFDiagCursor,
}


class Canvas(Viewport):
    breakpoint_clicked = Signal(str)
    clicked = Signal()
    """Also when the click leaves the selection as it was."""
    activated = Signal()
    node_placed = Signal()
    menu_requested = Signal(QPoint, object)
    """Where on the screen, and the `Hit` there."""
    nodes_wanted = Signal(QPointF, object)
    """The node menu should open at this point of the scene, for a `wiring.Loose` wire end or None."""
    offer_dropped = Signal(str, QPointF)
    """The key of something from the palette, and the point of the scene."""
    files_dropped = Signal(list, QPointF)
    refused = Signal(str)

    def __init__(self, document: Document, marks: Marks) -> None:
        super().__init__(document, marks)
        self.setObjectName("canvas")
        self.setAccessibleName("Graph canvas")
        self.setAcceptDrops(True)
        self.setAttribute(Qt.WidgetAttribute.WA_InputMethodEnabled, False)
        self.viewport().setMouseTracking(True)
        self.menu_spot: QPointF | None = None
        self._gesture: gestures.Gesture | None = None
        self._pressed_at, self._pointer, self._keys = QPointF(), QPointF(), Qt.KeyboardModifier.NoModifier
        self._dragging = self._space_held = False
        self._edge_scroll = QTimer(self, interval=16)
        self._edge_scroll.timeout.connect(self._scroll_at_edge)
        self.graph_scene.wire_dropped.connect(self.offer_nodes)
        self.data_links = DataLinks(self.graph_scene)
        self.data_links.changed.connect(self.viewport().update)
        document.changed.connect(self._cancel_gesture)
        document.selection_changed.connect(self._describe_selection)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except EditError as error:
            self.refused.emit(str(error))

    def forget_menu_spot(self) -> None:
        self.menu_spot = None

    def spot(self) -> QPointF:
        """Where a command puts something: where its menu was opened, at the pointer, or else in the middle."""
        if self.menu_spot is not None:
            return self.menu_spot
        at = self.viewport().mapFromGlobal(QCursor.pos())
        return self.to_scene(at) if self.viewport().rect().contains(at) else self.in_view().center()

    def offer_nodes(self, at: QPointF, loose: wiring.Loose | None = None) -> None:
        self.nodes_wanted.emit(at, loose)

    def place_node(
        self, node_type: str, at: QPointF, loose: wiring.Loose | None = None, into_wires: bool = True, **settings: Any
    ) -> None:
        """Add a node under a point, into the wire there, or at the end of a loose wire."""
        x = at.x() - (CARD_WIDTH / 2 if loose is None else 0 if loose.port else CARD_WIDTH)
        if loose and loose.port and (source := self.graph_scene.cards[loose.node].rect).center().x() < x:
            x = max(x, source.right() + 48)  # Straight below its port, the wire would have to double back.
        corner = snapped(x), snapped(at.y() - HEADER_MIDDLE)
        wire = self.wire_near(at) if into_wires and not loose and kind_of(node_type).role is None else None
        self.stay()
        with self._reporting():
            with self.document.gesture(f"Add {kind_of(node_type).label}"):
                node = self.document.add_node(node_type, corner, **settings)
                if loose:
                    self.document.edit("", lambda graph: wiring.attach(graph, loose, node))
                elif wire:
                    self.document.edit("", lambda graph: wiring.insert(graph, node, wire))
            self.bring_into_view(self.graph_scene.cards[node].rect)
            self.node_placed.emit()
        self.setFocus()

    def wire_near(self, at: QPointF) -> EdgeId | None:
        """The wire into which a node would go if it were placed at this point."""
        wire = self.graph_scene.wire_through(QRectF(at.x() - 16, at.y() - 16, 32, 32))
        return wire.id if wire and not wire.broken else None

    def edit_annotation(self, number: int) -> None:
        if self.document.editable:
            self.document.select(annotations=[number])
            rect = QRectF(*self.graph_scene.notes[number]["rect"])
            NoteEditor(self, self.document, number, self.mapFromScene(rect).boundingRect() & self.rect())

    def request_menu(self, at: QPointF) -> None:
        hit, selection = self.graph_scene.hit(at, self.zoom), self.document.selection
        if hit.card and hit.card.id not in selection.nodes:
            self.document.select([hit.card.id])
        elif hit.edge:
            self.document.select(edges=[hit.edge])
        elif hit.annotation >= 0:
            self.document.select(annotations=[hit.annotation])
        self.menu_requested.emit(self.viewport().mapToGlobal(self.mapFromScene(at)), hit)

    def draw_overlay(self, painter: QPainter, area: QRect) -> None:
        is_dragging = self._gesture is not None and self._dragging
        if not is_dragging or isinstance(self._gesture, gestures.Pan):
            painter.save()
            painter.setTransform(self.viewportTransform())
            self.data_links.draw(painter, self.mapToScene(area).boundingRect())
            painter.restore()
        if self._gesture and is_dragging:
            self._gesture.draw(painter)
        elif len(self.graph_scene.cards) <= 1 and not self.graph_scene.notes and self.document.editable:
            below = self.viewport().rect().adjusted(20, self.height() // 2 + CARD_HEIGHT, -20, 0)
            painter.setPen(theme.tokens().muted)
            painter.drawText(below, Qt.AlignmentFlag.AlignHCenter | Qt.TextFlag.TextWordWrap, descriptions.FIRST_STEPS)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.setFocus()
        self.stay()
        if self._gesture:
            self._cancel_gesture()
            return
        at, button = self.to_scene(event.position()), event.button()
        self._pressed_at, self._dragging = event.position(), False
        hit = self.graph_scene.hit(at, self.zoom)
        if button == Qt.MouseButton.RightButton:
            self._gesture = gestures.PanOrMenu(self, at, self.request_menu)
        elif button == Qt.MouseButton.MiddleButton or self._space_held:
            self._gesture = gestures.Pan(self, at)
        elif hit.card and hit.part == "breakpoint":
            self.breakpoint_clicked.emit(self.document.address(hit.card.id))
        elif button == Qt.MouseButton.LeftButton:
            self._gesture = gestures.gesture_for(self, hit, at, event.modifiers())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._pointer, self._keys = event.position(), event.modifiers()
        if self._gesture is None:
            self._hover(self.graph_scene.hit(self.to_scene(self._pointer), self.zoom))
            return
        far = (self._pointer - self._pressed_at).manhattanLength() >= QApplication.startDragDistance() / 2
        if far and not self._dragging:
            self._dragging = True
            self.viewport().update()
            if self._gesture.scrolls_at_edges:
                self._edge_scroll.start()
        if self._dragging:
            self._gesture.drag(self.to_scene(self._pointer), self._keys)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._gesture:
            self.mouseMoveEvent(event)
        if gesture := self._take_gesture():
            with self._reporting():
                (gesture.finish if self._dragging else gesture.click)()
            if not self._dragging and event.button() == Qt.MouseButton.LeftButton:
                self.clicked.emit()
            self._hover(self.graph_scene.hit(self.to_scene(event.position()), self.zoom))

    def _is_on_limit(self, edge: EdgeId, at: QPointF) -> bool:
        scene, graph = self.graph_scene, self.document.graph
        near = (scene.route(scene.wires[edge]).label_at - at).manhattanLength() < 40
        return near and graph.is_on_loop(edge)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        at = self.to_scene(event.position())
        hit = self.graph_scene.hit(at, self.zoom)
        if event.button() != Qt.MouseButton.LeftButton or hit.part == "breakpoint":
            self.mousePressEvent(event)
        elif hit.card:
            self.document.select([hit.card.id])
            self.activated.emit()
        elif hit.edge and self._is_on_limit(hit.edge, at):
            self.document.select(edges=[hit.edge])
            self.activated.emit()
        elif hit.annotation >= 0:
            self.edit_annotation(hit.annotation)
        else:
            self.offer_nodes(at)

    def _hover(self, hit: Hit) -> None:
        self.graph_scene.set_hover(hit)
        usual = Qt.CursorShape.OpenHandCursor if self._space_held else Qt.CursorShape.ArrowCursor
        self.viewport().setCursor(_CURSORS.get(hit.part, usual))

    def _take_gesture(self) -> gestures.Gesture | None:
        gesture, self._gesture = self._gesture, None
        if gesture:
            self._edge_scroll.stop()
            self.viewport().update()
        return gesture

    def _cancel_gesture(self) -> None:
        if gesture := self._take_gesture():
            gesture.cancel()

    def _scroll_at_edge(self) -> None:
        inner = QRectF(self.viewport().rect()).adjusted(_EDGE_BAND, _EDGE_BAND, -_EDGE_BAND, -_EDGE_BAND)
        x, y = self._pointer.x(), self._pointer.y()
        beyond = (min(max(x, inner.left()), inner.right()) - x, min(max(y, inner.top()), inner.bottom()) - y)
        if any(beyond) and self._gesture:
            self.pan(QPoint(*(round(min(max(part / 3, -20), 20)) for part in beyond)))
            self._gesture.drag(self.to_scene(self._pointer), self._keys)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key(event.key())
        if key == Qt.Key.Key_Escape and self._gesture:
            self._cancel_gesture()
        elif key == Qt.Key.Key_Escape and self.document.selection:
            self.document.select()
        elif key == Qt.Key.Key_Escape:
            self.document.enter(self.document.scope[:-1])
        elif key == Qt.Key.Key_Space:
            self._space_held = True
            self._hover(Hit())
        elif key in _ARROWS and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self._nudge(*_ARROWS[key])
        elif key in _ARROWS:
            self._select_neighbour(*_ARROWS[key])
        else:
            event.ignore()

    def keyReleaseEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Space and not event.isAutoRepeat():
            self._space_held = False
            self._hover(Hit())

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._space_held = False
        if event.reason() in (Qt.FocusReason.ActiveWindowFocusReason, Qt.FocusReason.PopupFocusReason):
            self._cancel_gesture()  # The button's release would go elsewhere.

    def _nudge(self, dx: int, dy: int) -> None:
        (nodes, notes), by = self.graph_scene.carried(), (dx * GRID, dy * GRID)
        with self._reporting():
            self.document.edit("Move", lambda graph: edits.shift(graph, nodes, notes, by), "nudge")

    def _select_neighbour(self, dx: int, dy: int) -> None:
        scene = self.graph_scene
        origin = scene.selection_bounds().topLeft() if scene.selected else None

        def distance(node: str) -> float:
            offset = scene.cards[node].rect.topLeft() - (self.in_view().topLeft() if origin is None else origin)
            ahead, aside = offset.x() * dx + offset.y() * dy, abs(offset.x() * dy + offset.y() * dx)
            return offset.manhattanLength() if origin is None else ahead + 2 * aside if ahead > 0 else float("inf")

        nearest = min(scene.cards, key=distance, default=None)
        if nearest is not None and distance(nearest) < float("inf"):
            self.document.select([nearest])
            self.bring_into_view(scene.cards[nearest].rect)

    def _describe_selection(self) -> None:
        self.setAccessibleDescription(descriptions.of_selection(self.graph_scene, self.data_links.links))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        if event.reason() == QContextMenuEvent.Reason.Keyboard:
            area = self.graph_scene.selection_bounds()
            self.request_menu(self.in_view().center() if area.isNull() else area.center())
        elif not event.spontaneous():  # A real right button opens the menu on release, since a drag with it pans.
            self.request_menu(self.to_scene(event.pos()))

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.ToolTip and isinstance(event, QHelpEvent):
            hit = self.graph_scene.hit(self.to_scene(event.pos()), self.zoom)
            words = widgets.tooltip(descriptions.of_hit(self.graph_scene, hit), _LONGEST_TOOLTIP)
            QToolTip.showText(event.globalPos(), words, self)
            return True
        if event.type() == QEvent.Type.Leave:
            self.graph_scene.set_hover(Hit())
        return super().viewportEvent(event)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        wanted = event.mimeData().hasFormat(OFFER_MIME) or bool(widgets.local_paths(event.mimeData()))
        event.setAccepted(wanted and self.document.editable)

    def dragMoveEvent(self, event: QDragMoveEvent) -> None:
        wire = self.wire_near(self.to_scene(event.position()))
        self.graph_scene.set_hover(Hit("wire", edge=wire) if wire else Hit())
        event.setDropAction(Qt.DropAction.CopyAction)  # A file manager would delete a file that it saw moved.
        event.accept()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self.graph_scene.set_hover(Hit())

    def dropEvent(self, event: QDropEvent) -> None:
        data, at = event.mimeData(), self.to_scene(event.position())
        self.graph_scene.set_hover(Hit())
        if data.hasFormat(OFFER_MIME):
            self.offer_dropped.emit(bytes(data.data(OFFER_MIME).data()).decode(), at)
        else:
            self.files_dropped.emit(widgets.local_paths(data), at)
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
