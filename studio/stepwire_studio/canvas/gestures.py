"""Drags. Each shows its effect as it goes and edits the document once, at its end, so it is one undo step."""

from __future__ import annotations

import math
from collections.abc import Callable

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPen

from stepwire.graph.editing import edits, wiring
from stepwire.graph.editing.card_size import snapped
from stepwire.graph.editing.index import EdgeId
from stepwire.values.updates import EditError
from stepwire_studio import theme
from stepwire_studio.canvas import text
from stepwire_studio.canvas.renderer import draw_wires
from stepwire_studio.canvas.routing import curve
from stepwire_studio.canvas.scene import Hit
from stepwire_studio.canvas.shapes import Card, touching
from stepwire_studio.canvas.viewport import Viewport
from stepwire_studio.document import Selection

Keys = Qt.KeyboardModifier
ADDING = Keys.ShiftModifier | Keys.ControlModifier
_SMALLEST_ANNOTATION = (100, 60)


class Gesture:
    """Points are in the scene. A press that never moves ends in `click`, any other in `finish` or `cancel`."""

    scrolls_at_edges = True

    def __init__(self, canvas: Viewport, start: QPointF) -> None:
        self.canvas, self.scene, self.document, self.start = canvas, canvas.graph_scene, canvas.document, start

    def drag(self, at: QPointF, keys: Keys) -> None: ...

    def click(self) -> None: ...

    def finish(self) -> None: ...

    def cancel(self) -> None: ...

    def draw(self, painter: QPainter) -> None:
        """The painter is in the view's coordinates."""


class Pan(Gesture):
    scrolls_at_edges = False

    def drag(self, at: QPointF, keys: Keys) -> None:
        self.canvas.viewport().setCursor(Qt.CursorShape.ClosedHandCursor)
        self.canvas.pan(((at - self.start) * self.canvas.zoom).toPoint())


class PanOrMenu(Pan):
    def __init__(self, canvas: Viewport, start: QPointF, show_menu: Callable[[QPointF], None]) -> None:
        super().__init__(canvas, start)
        self._show_menu = show_menu

    def click(self) -> None:
        self._show_menu(self.start)


class BoxSelect(Gesture):
    def __init__(self, canvas: Viewport, start: QPointF, keys: Keys) -> None:
        super().__init__(canvas, start)
        self._before = self.document.selection
        self._kept = self._before if keys & ADDING else Selection()
        self._box = QRectF()

    def drag(self, at: QPointF, keys: Keys) -> None:
        self._box = QRectF(self.start, at).normalized()
        nodes = [card.id for card in touching(self.scene.cards.values(), self._box)]
        notes = [number for number, note in self.scene.notes.items() if self._box.contains(QRectF(*note["rect"]))]
        kept = self._kept
        self.document.select(dict.fromkeys([*kept.nodes, *nodes]), kept.edges, {*kept.annotations, *notes})
        self.canvas.viewport().update()

    def click(self) -> None:
        self.document.select(self._kept.nodes, self._kept.edges, self._kept.annotations)

    def cancel(self) -> None:
        self.document.select(self._before.nodes, self._before.edges, self._before.annotations)

    def draw(self, painter: QPainter) -> None:
        painter.setPen(theme.tokens().accent)
        painter.setBrush(theme.tint(theme.tokens().accent, 0.08))
        painter.drawRect(self.canvas.viewportTransform().mapRect(self._box).toRect())


class Move(Gesture):
    """Moves the selection, and whatever lies in a selected frame. A lone unwired node can be dropped on a wire."""

    def __init__(self, canvas: Viewport, start: QPointF, hit: Hit, keys: Keys) -> None:
        super().__init__(canvas, start)
        self._hit, self._adding = hit, bool(keys & ADDING)
        self._item = Selection((hit.card.id,)) if hit.card else Selection(annotations=(hit.annotation,))
        old = self.document.selection
        self._was_selected = hit.card.id in self.scene.selected if hit.card else hit.annotation in old.annotations
        if not self._was_selected:
            kept = old if self._adding else Selection()
            self.document.select(kept.nodes + self._item.nodes, kept.edges, kept.annotations + self._item.annotations)
        self._nodes, self._notes = self.scene.carried()
        self._by = 0, 0
        self._wire: EdgeId | None = None

    def drag(self, at: QPointF, keys: Keys) -> None:
        if not self.document.editable:
            return
        graph, card = self.document.graph, self._hit.card
        x, y = graph.positions[card.id] if card else graph.annotations[self._hit.annotation]["rect"][:2]
        to_x, to_y = x + at.x() - self.start.x(), y + at.y() - self.start.y()
        if not keys & Keys.AltModifier:
            to_x, to_y = snapped(to_x), self._level_with_neighbour(to_y)
        by = round(to_x - x), round(to_y - y)
        if by != self._by:
            self._by = by
            self.scene.preview(*edits.shifted(graph, self._nodes, self._notes, by))
            if card and len(self._nodes) == 1 and wiring.can_insert(graph, card.id):
                self._wire = self.scene.wire_under(card.rect)
                self.scene.set_hover(Hit("wire", edge=self._wire) if self._wire else Hit())

    def _level_with_neighbour(self, y: float) -> float:
        """A straight wire is worth more than the grid."""
        cards = (end for wire in (self._hit.card.wires if self._hit.card else ()) for end in (wire.source, wire.target))
        levels = [card.top for card in cards if card and card.id not in self.scene.selected and abs(card.top - y) < 12]
        return min(levels, default=snapped(y))

    def click(self) -> None:
        old, item = self.document.selection, self._item
        if not self._adding:
            self.document.select(item.nodes, (), item.annotations)
        elif self._was_selected:
            nodes = [node for node in old.nodes if node not in item.nodes]
            self.document.select(nodes, old.edges, set(old.annotations) - set(item.annotations))

    def finish(self) -> None:
        if not self.document.editable:
            return
        wire, nodes = self._wire, self._nodes
        try:
            with self.document.gesture("Insert node" if wire else "Move"):
                self.document.edit("", lambda graph: edits.shift(graph, nodes, self._notes, self._by))
                if wire:
                    self.document.edit("", lambda graph: wiring.insert(graph, nodes[0], wire))
        finally:
            self.cancel()

    def cancel(self) -> None:
        self.scene.end_preview()


class Resize(Gesture):
    def __init__(self, canvas: Viewport, start: QPointF, number: int) -> None:
        super().__init__(canvas, start)
        self._number, self._rect = number, self.scene.notes[number]["rect"]
        self.document.select(annotations=[number])

    def drag(self, at: QPointF, keys: Keys) -> None:
        (x, y), (width, height) = self._rect[:2], _SMALLEST_ANNOTATION
        self._rect = [x, y, max(snapped(at.x() - x), width), max(snapped(at.y() - y), height)]
        self.scene.preview({}, {self._number: self._rect})

    def finish(self) -> None:
        self.document.edit("Resize", lambda graph: edits.annotate(graph, {self._number: {"rect": self._rect}}))

    def cancel(self) -> None:
        self.scene.end_preview()


class Connect(Gesture):
    """Draws a wire from an output (`port` is given) or back from an input. With `moving`, it replaces that wire."""

    def __init__(self, canvas: Viewport, start: QPointF, card: Card, port: str | None, moving: EdgeId | None = None):
        super().__init__(canvas, start)
        self._card, self._port, self._moving = card, port, moving
        self._at, self._over = start, Hit()
        self._edge: EdgeId | None = None
        self._refusal: str | None = None

    def drag(self, at: QPointF, keys: Keys) -> None:
        if self._moving != self.scene.lifted:
            self.scene.lift(self._moving)
        self._at, self._over = at, self.scene.hit(at, self.canvas.zoom)
        self._edge, self._refusal = self._proposal(self._over)
        if self._edge and self._edge != self._moving:
            self._refusal = self._refusal or edits.refusal(self.document.graph, self._edge)
        other = self._over.card if self._edge and not self._refusal else None
        if other and self._edge:
            self.scene.set_hover(Hit("input", other) if self._port else Hit("output", other, self._edge.port))
        else:
            self.scene.set_hover(Hit())
        self.canvas.viewport().update()

    def _proposal(self, over: Hit) -> tuple[EdgeId | None, str | None]:
        other, far_side = over.card, "input" if self._port else "output"
        if other is None or (other is self._card and over.part != far_side):
            return None, None
        if self._port:
            wrong = "That is an output too. Drop the wire on the node itself." if over.port in other.offsets else None
            return EdgeId(self._card.id, self._port, other.id), wrong
        ports = other.own_ports or ("next",)
        port = over.port or min(ports, key=lambda name: abs(other.output_point(name).y() - self._at.y()))
        wrong = "That is an input too. Drop the wire on the node itself." if over.part == "input" else None
        return EdgeId(other.id, port, self._card.id), wrong

    def click(self) -> None:
        if self._moving:
            self.document.select(edges=[self._moving])
        else:
            self.document.select([self._card.id])

    def finish(self) -> None:
        self.cancel()
        edge, moving = self._edge, self._moving
        if self._refusal:
            raise EditError(self._refusal)
        if edge and moving:
            self.document.edit("Move wire", lambda graph: wiring.reconnect(graph, moving, edge))
        elif edge:
            self.document.add_edge(edge)
        elif self._over.card is None:
            self.scene.wire_dropped.emit(self._at, wiring.Loose(self._card.id, self._port, moving))

    def cancel(self) -> None:
        self.scene.lift(None)
        self.scene.set_hover(Hit())

    def draw(self, painter: QPainter) -> None:
        tokens, other, loose = theme.tokens(), self._over.card, self._at
        if other and self._edge and not self._refusal:
            loose = other.input_point() if self._port else other.output_point(self._edge.port)
        start, end = (self._card.output_point(self._port), loose) if self._port else (loose, self._card.input_point())
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setTransform(to_view := self.canvas.viewportTransform())
        pen = QPen(tokens.danger if self._refusal else tokens.accent, 2.2)
        draw_wires(painter, [curve(start.x(), start.y(), end.x(), end.y())], pen)
        painter.resetTransform()
        if self._refusal:
            at = to_view.map(self._at) + QPointF(14, 26)
            at.setX(max(4, min(at.x(), self.canvas.width() - text.pill_width(self._refusal, "cancel") - 4)))
            text.draw_pill(painter, at, self._refusal, tokens.danger, "cancel", True)


def gesture_for(canvas: Viewport, hit: Hit, at: QPointF, keys: Keys) -> Gesture:
    """The gesture that a press of the left button begins."""
    document, card = canvas.document, hit.card
    if hit.edge:
        old = document.selection if keys & ADDING else Selection()
        document.select(old.nodes, dict.fromkeys([*old.edges, hit.edge]), old.annotations)
        movable = document.editable and not keys & ADDING
        return _grab_wire(canvas, hit.edge, at) if movable else Gesture(canvas, at)
    if card and hit.part == "output" and document.editable:
        return Connect(canvas, at, card, hit.port)
    if card and hit.part == "input" and document.editable:
        incoming = document.graph.incoming(card.id)
        chosen = [edge for edge in incoming if edge in document.selection.edges] or incoming
        return _grab_wire(canvas, chosen[-1], at) if chosen else Connect(canvas, at, card, None)
    if hit.part == "grip" and document.editable:
        return Resize(canvas, at, hit.annotation)
    return BoxSelect(canvas, at, keys) if hit.part == "nothing" else Move(canvas, at, hit, keys)


def _grab_wire(canvas: Viewport, edge: EdgeId, at: QPointF) -> Gesture:
    """Take the nearer end, or the loose one."""
    wire = canvas.graph_scene.wires[edge]
    nearer_the_target = math.dist(wire.ends[2:], point := (at.x(), at.y())) <= math.dist(wire.ends[:2], point)
    if wire.source and (nearer_the_target or not wire.target):
        return Connect(canvas, at, wire.source, edge.port, edge)
    assert wire.target
    return Connect(canvas, at, wire.target, None, edge)
