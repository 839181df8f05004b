"""Shows, for the one selected node, the nodes that it reads from and those that read it."""

from typing import NamedTuple

from PySide6.QtCore import QObject, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QPainter, QPainterPath, QPen

from stepwire.graph.editing.data_flow import DataFlow, Links
from stepwire_studio import theme
from stepwire_studio.canvas import text
from stepwire_studio.canvas.card_painter import RADIUS
from stepwire_studio.canvas.scene import GraphScene
from stepwire_studio.canvas.shapes import Card
from stepwire_studio.document import Change

_MOST_ARCS = 8
"""In each direction, to the nearest nodes. The others have only their tint and label."""
_SMALLEST_ZOOM = 0.3
_LABEL_ABOVE, _LONGEST_LABEL = 22, 150


class _Side(NamedTuple):
    verb: str
    icon: str
    hue: str
    inset: int
    """How far from a card's left edge its arcs end."""


_SOURCE, _READER = _Side("gives", "export", "teal", 28), _Side("reads", "import", "violet", 52)


class DataLinks(QObject):
    changed = Signal()

    def __init__(self, scene: GraphScene) -> None:
        super().__init__(scene)
        self._scene, self._document = scene, scene.document
        self._flow: DataFlow | None = None
        """Made at the first selection, so that opening a graph does not wait for it."""
        self.links = Links({}, {})
        self._selected: tuple[str, ...] = ()
        self._document.changed.connect(self._follow)
        self._document.selection_changed.connect(self._find)

    def _follow(self, change: Change) -> None:
        if change.reset:
            self._flow = None
        elif self._flow:
            self._flow.follow(self._document.graph, change.nodes)
        if change.affects_run:
            self._find()

    def _find(self) -> None:
        before, self.links = self.links, Links({}, {})
        if len(selected := self._document.selection.nodes) == 1:
            self._flow = self._flow or DataFlow(self._document.graph)
            self.links = self._flow.links(selected[0])
        if self.links != before or (any(before) and self._document.selection.nodes != self._selected):
            self.changed.emit()
        self._selected = self._document.selection.nodes

    def draw(self, painter: QPainter, area: QRectF) -> None:
        """The painter's transform is from the scene to the view."""
        if not any(self.links) or painter.transform().m11() < _SMALLEST_ZOOM:
            return
        cards = self._scene.cards
        selected, labels = cards[self._document.selection.nodes[0]], []
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for side, linked in zip((_SOURCE, _READER), self.links, strict=True):
            pen = QPen(theme.hue(side.hue), 0, Qt.PenStyle.DashLine)  # A hairline is many times quicker to draw.
            others = sorted(map(cards.__getitem__, linked), key=lambda other: _distance(selected, other))
            for other in others[:_MOST_ARCS]:
                painter.strokePath(_arc(selected, other, side.inset), pen)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(theme.tint(theme.hue(side.hue), 0.13))
            for other in others:
                if other.rect.adjusted(0, -3 * _LABEL_ABOVE, 0, 0).intersects(area):
                    painter.drawRoundedRect(other.rect, RADIUS, RADIUS)
                    labels.append((other, side, ", ".join(linked[other.id]) or "the result"))
        for card, side, keys in labels:
            row = 2 if side is _READER and card.id in self.links.sources else 1
            label = text.one_line(f"{side.verb} {keys}", _LONGEST_LABEL, 10, True)
            at = QPointF(card.left + 12, card.top - row * _LABEL_ABOVE)
            text.draw_pill(painter, at, label, theme.hue(side.hue), side.icon, True)


def _distance(one: Card, other: Card) -> float:
    return abs(one.left - other.left) + abs(one.top - other.top)


def _arc(selected: Card, other: Card, inset: int) -> QPainterPath:
    """Between the edges that face each other; for cards in one row, over the top."""
    is_above, is_below = other.bottom < selected.top, other.top - _LABEL_ABOVE > selected.bottom
    start = QPointF(selected.left + inset, selected.bottom if is_below else selected.top)
    end = QPointF(other.left + inset, other.bottom if is_above else other.top - _LABEL_ABOVE)
    rise = QPointF(0, min(30 + _distance(selected, other) / 16, 90))
    path = QPainterPath(start)
    path.cubicTo(start + rise if is_below else start - rise, end + rise if is_above else end - rise / 2, end)
    return path
