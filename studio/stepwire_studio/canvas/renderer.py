"""Paints an area of the scene, with as much detail as the zoom lets one see."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPen, QPolygonF, QTextOption, QTransform

from stepwire.graph.editing.card_size import CARD_HEIGHT, FRAME_TITLE
from stepwire.graph.editing.triggers import start_summary
from stepwire.values import Json
from stepwire.values.updates import joined_lines
from stepwire_studio import theme
from stepwire_studio.canvas import card_painter, text
from stepwire_studio.canvas.marks import Status, WireMark, WireState
from stepwire_studio.canvas.routing import ARROW_LENGTH
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.canvas.shapes import CARD_MARGINS, Card, Route, Wire, touching
from stepwire_studio.canvas.sprites import Sprites

DETAILED_ZOOM = 0.6
_CROWD = 250
_LONG_WIRES_FROM_AFAR = 300
_ARROW = QPolygonF([QPointF(0, 0), QPointF(-ARROW_LENGTH, -4), QPointF(-ARROW_LENGTH, 4)])


def draw_wires(painter: QPainter, routes: Sequence[Route], pen: QPen, area: QRectF | None = None) -> None:
    for route in routes:
        painter.strokePath(route.path, pen)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(pen.color())
    reach = area and area.adjusted(-1, -5, ARROW_LENGTH + 1, 5)
    for route in routes:
        if not reach or reach.contains(route.tip):
            painter.drawConvexPolygon(_ARROW.translated(route.tip))


def draw_blocks(painter: QPainter, cards: Sequence[Card], colors: Mapping[str, str] = {}) -> None:
    """Cards as blocks, in a few batched calls. Those that are not among `colors` have the colour of their type."""
    groups = defaultdict(list)
    for card in cards:
        groups[colors.get(card.id) or card.kind.hue].append(card.rect)
    vanishing = painter.transform().m11() * CARD_HEIGHT < 1.2
    for color, rects in groups.items():
        painter.setBrush(theme.tint(theme.named(color), 0.8 if color == "text" else 0.55))
        painter.setPen(QPen(painter.brush(), 0) if vanishing else QPen(Qt.PenStyle.NoPen))
        painter.drawRects(rects)


class _Afar(NamedTuple):
    colors: dict[str, str]
    """By node."""
    ringed: dict[str, list[str]]
    """By colour."""


class Renderer:
    def __init__(self, scene: GraphScene, *, for_export: bool = False) -> None:
        """An export is all vectors, and leaves out the selection and the pointer."""
        self._scene, self._for_export = scene, for_export
        self._sprites = Sprites()
        self._afar: tuple[object, _Afar] = None, _Afar({}, {})
        self.phase = 0
        """Counts the frames of whatever is animated."""
        self.animated: set[Card | Wire] = set()

    def release(self) -> None:
        self._sprites = Sprites()

    def draw(self, painter: QPainter, area: QRectF, zoom: float, view: QRectF | None = None) -> None:
        """The painter's transform is from the scene to the device. `view` holds the area, and is soon drawn again."""
        scene, (left, top, right, bottom) = self._scene, CARD_MARGINS
        overview = zoom < (0.36 if len(scene.cards) > _CROWD else 0.14)
        near = scene.near(view.adjusted(-right, -bottom, left, top)) if view and not overview else None
        cards = touching(near[0] if near else scene.cards.values(), area.adjusted(-right, -bottom, left, top))
        wires = scene.wires_in(near[1], area) if near else touching(scene.wires.values(), area)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._draw_annotations(painter, area, "frame", zoom)
        self._draw_annotations(painter, area, "note", zoom)
        if overview:
            self._draw_overview(painter, cards, wires)
        else:
            self._draw_wires(painter, wires, area, zoom)
            self._draw_cards(painter, cards, zoom)

    def _draw_overview(self, painter: QPainter, cards: list[Card], wires: list[Wire]) -> None:
        scene, tokens = self._scene, theme.tokens()
        painter.setPen(QPen(tokens.wire, 0))
        if (one_in := scene.long_wires // _LONG_WIRES_FROM_AFAR) > 1:  # All of them would be one blot over the cards.
            wires = [wire for wire in wires if not (wire.is_long and hash(wire.id) % one_in)]
        painter.drawLines([wire.line or wire.from_afar() for wire in wires])
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        colors, ringed = self._marks_from_afar()
        draw_blocks(painter, cards, colors | dict.fromkeys(scene.selected, "text") if scene.selected else colors)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        for color, nodes in ringed.items():
            painter.setPen(QPen(theme.named(color), 0))
            painter.drawRects([scene.cards[node].rect.adjusted(-8, -8, 8, 8) for node in nodes if node in scene.cards])

    def _marks_from_afar(self) -> _Afar:
        """A run colours the cards that it reached, and rings those that want attention. It is kept between frames."""
        marks, prefix = self._scene.marks, self._scene.prefix
        if self._afar[0] != (made_for := (marks.version, prefix)):
            afar = _Afar({}, defaultdict(list))
            for address, mark in marks.nodes.items():
                if address.startswith(prefix) and (look := card_painter.look_of(mark)):
                    afar.colors[node := address[len(prefix) :]] = look.color
                    if look.urgent or mark.status is Status.WAITING:
                        afar.ringed[look.color].append(node)
            afar.ringed["danger"] += [one[len(prefix) :] for one in marks.breakpoints if one.startswith(prefix)]
            self._afar = made_for, afar
        return self._afar[1]

    def _draw_annotations(self, painter: QPainter, area: QRectF, kind: str, zoom: float) -> None:
        selected = () if self._for_export else self._scene.document.selection.annotations
        for number, note in self._scene.notes.items():
            rect = QRectF(*note["rect"])
            if (note.get("kind") == "frame") == (kind == "frame") and rect.adjusted(-4, -4, 4, 4).intersects(area):
                _draw_annotation(painter, note, rect, number in selected, zoom)

    def _draw_wires(self, painter: QPainter, wires: list[Wire], area: QRectF, zoom: float) -> None:
        scene, tokens = self._scene, theme.tokens()
        # A line of one device pixel is many times quicker to draw, above all a long one.
        all_thin, crowded = painter.transform().m11() < 0.7, len(scene.wires) > _CROWD
        edges, marked, labels = scene.document.graph.edges, scene.marks.wires, []
        chosen = frozenset() if self._for_export else scene.selected_wires | {scene.hover.edge}
        thin: list[Route] = []
        plain: list[Route] = []
        special = []
        for wire in wires:
            if (edge := wire.id) == scene.lifted:
                continue
            route, color = wire.route or scene.route(wire), tokens.muted
            mark = marked.get((scene.prefix + edge[0], edge[1], edge[2])) if marked else None
            if edge in chosen:
                pen: QPen | None = QPen(tokens.accent, 2.6 if edge in scene.selected_wires else 2)
            else:
                pen = self._pen(wire, mark) if mark or wire.broken or edge[1] == "error" else None
            if pen:
                special.append((route, pen))
                color = pen.color()
            else:
                (thin if all_thin or (crowded and wire.is_long) else plain).append(route)
            most = edges[edge].get("max", scene.rounds.get(edge))
            if most is not None or (mark and mark.times > 1) or not (wire.source and wire.target):
                labels.append((wire, route, most, mark.times if mark else 0, color))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, not (all_thin and scene.tangled))
        draw_wires(painter, thin, QPen(tokens.wire, 0), area)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        draw_wires(painter, plain, QPen(tokens.wire, 1.5), area)
        for route, pen in special:
            draw_wires(painter, [route], pen)
        for label in labels if zoom >= 0.3 else ():
            _draw_wire_label(painter, *label)

    def _pen(self, wire: Wire, mark: WireMark | None) -> QPen | None:
        """For a wire that stands out."""
        tokens, weight = theme.tokens(), not (wire.is_long and self._scene.tangled)
        if mark and mark.state is WireState.ACTIVE:
            pen = QPen(tokens.info, 2.6)
            pen.setDashPattern([2.5, 2.5])
            pen.setDashOffset(-self.phase % 5)
            self.animated.add(wire)
            return pen
        if mark and mark.state is WireState.TAKEN:
            return QPen(tokens.success, 2.4 * weight)
        if wire.broken or wire.id.port == "error":
            color = tokens.danger if wire.broken else theme.tint(tokens.danger, 0.6)
            return QPen(color, 1.5 * weight, Qt.PenStyle.DashLine)
        return None

    def _draw_cards(self, painter: QPainter, cards: list[Card], zoom: float) -> None:
        scene, marks, live = self._scene, self._scene.marks, not self._for_export
        base, at_start = painter.transform(), start_summary(scene.document.graph)
        scale, dx, dy = base.m11(), base.dx(), base.dy()
        self._sprites.begin(scale, zoom, detailed := zoom >= DETAILED_ZOOM)
        for card in sorted(cards, key=lambda card: card.id in scene.selected):
            x, y = math.floor(card.left * scale + 0.5 + dx), math.floor(card.top * scale + 0.5 + dy)
            address, selected = scene.prefix + card.id, live and card.id in scene.selected
            mark, local = marks.get(address), QTransform(scale, 0, 0, scale, x, y)
            face = card_painter.face_of(card, mark, at_start)
            if live:
                self._sprites.draw(painter, card, local, selected, face)
            else:
                painter.setTransform(local)
                card_painter.draw_chassis(painter, card, detailed, selected, face.color)
                card_painter.draw_text(painter, card, detailed, face)
            if mark.status is not Status.NONE or address in marks.nodes:
                card_painter.draw_state(painter, card, mark, selected, detailed, self.phase)
            if detailed and (needs := scene.join_rule(card)):
                painter.setTransform(QTransform.fromTranslate(0, card.rect.height()) * local)
                card_painter.draw_join_rule(painter, needs)
                painter.setTransform(local)
            if mark.status is Status.RUNNING:
                self.animated.add(card)
            if live:
                card_painter.draw_badges(painter, address, scene)
            if live and card is scene.hover.card:
                editable = scene.document.editable
                card_painter.draw_handles(painter, card, scene.hover, address in marks.breakpoints, editable)
        painter.setTransform(base)


def _draw_wire_label(painter: QPainter, wire: Wire, route: Route, most: object, times: int, color: QColor) -> None:
    icon = None
    if not (wire.source and wire.target):
        label = text.one_line(wire.id.target if wire.source else wire.id.source, 60, 10, True) + "?"
    elif most is None:
        label = f"×{times:,}"
    else:
        label, icon = text.one_line(f"{times} of {most}" if times else f"max {most}", 70, 10, True), "repeat"
    text.draw_pill(painter, route.label_at - QPointF(text.pill_width(label, icon) / 2, 0), label, color, icon, False)


def _draw_annotation(painter: QPainter, note: dict[str, Json], rect: QRectF, selected: bool, zoom: float) -> None:
    tokens, is_frame = theme.tokens(), note.get("kind") == "frame"
    color = theme.hue(str(note.get("color", "blue" if is_frame else "amber")))
    painter.setPen(QPen(tokens.accent, 2) if selected else QPen(theme.tint(color, 0.35), 1))
    radius = 14 if is_frame else 8
    if not is_frame:
        painter.setBrush(tokens.panel)
        painter.drawRoundedRect(rect, radius, radius)
    painter.setBrush(theme.tint(color, 0.05 if is_frame else 0.11))
    painter.drawRoundedRect(rect, radius, radius)
    if zoom < 0.2:
        return
    words, size = (
        joined_lines(note.get("text")),
        min(max(13, round(11.5 / zoom)), 22),
    )  # Larger from afar, to stay legible.
    if is_frame:
        painter.setPen(color)
        painter.setFont(text.font(size, True))
        painter.drawText(
            rect.topLeft() + QPointF(16, (FRAME_TITLE + size) / 2), text.one_line(words, rect.width() - 32, size, True)
        )
    else:
        option = QTextOption()
        option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        painter.setPen(tokens.text if words else tokens.muted)
        inner = rect.adjusted(12, 9, -12, -4)
        painter.setFont(text.font(text.size_that_fits(words[:4000], inner.width(), inner.height() - 2, size)))
        painter.save()
        painter.setClipRect(inner, Qt.ClipOperation.IntersectClip)
        painter.drawText(inner, words[:4000] or "Double-click to write", option)
        painter.restore()
    if selected:
        painter.setPen(QPen(tokens.muted, 1.2))
        x, y = rect.right() - 5, rect.bottom() - 5
        painter.drawLines([QLineF(x - 9, y, x, y - 9), QLineF(x - 4, y, x, y - 4)])
