"""Where cards and wires are. Nothing here paints, and whatever only painting needs is worked out when first asked."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainterPath
from PySide6.QtWidgets import QGraphicsItem, QGraphicsRectItem

from stepwire.graph.editing.card_size import CARD_WIDTH, COLUMN, HEADER_MIDDLE, Point, card_height, port_offsets
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.values import Json

CARD_MARGINS = (36, 22, 56, 24)
"""How far a card's badges and spare ports reach beyond its left, top, right and bottom."""
DETOUR_REACH = 420
"""How far below its ends a wire may go to get around cards."""
STUB = 70
_SPARE_PORTS = {"limit": 47, "error": 68}
_LONGEST_DETOUR = 6 * COLUMN
_HANDLE_FLAGS = QGraphicsItem.GraphicsItemFlag.ItemIsSelectable | QGraphicsItem.GraphicsItemFlag.ItemHasNoContents


class Box:
    __slots__ = ("bottom", "left", "right", "top")
    left: float
    top: float
    right: float
    bottom: float


Boxed = TypeVar("Boxed", bound=Box)


def touching(boxes: Iterable[Boxed], area: QRectF) -> list[Boxed]:
    """A plain scan takes a fraction of a millisecond at 5,000 nodes, and leaves no index to keep up to date."""
    left, top, right, bottom = area.left(), area.top(), area.right(), area.bottom()
    return [box for box in boxes if box.left < right and box.right > left and box.top < bottom and box.bottom > top]


def crossing(wires: Iterable[Wire], area: QRectF) -> list[Wire]:
    """For a tangle: a long wire is a straight line there, which misses most of the areas that its box meets."""
    x, y, wide, high = area.center().x(), area.center().y(), area.width() / 2 + STUB, area.height() / 2 + 16
    return [
        wire
        for wire in touching(wires, area)
        for x1, y1, x2, y2 in [wire.ends]
        if not wire.is_long
        or abs((y2 - y1) * (x - x1) - (x2 - x1) * (y - y1)) <= abs(y2 - y1) * wide + abs(x2 - x1) * high
    ]


def around(boxes: Iterable[Box]) -> QRectF:
    if not (found := list(boxes)):
        return QRectF()
    left, top = min([box.left for box in found]), min([box.top for box in found])
    return QRectF(left, top, max([box.right for box in found]) - left, max([box.bottom for box in found]) - top)


class Card(Box):
    __slots__ = (
        "handle",
        "id",
        "kind",
        "large_title",
        "node",
        "offsets",
        "own_ports",
        "rect",
        "text",
        "version",
        "wires",
    )

    def __init__(self, node_id: str) -> None:
        self.id, self.version = node_id, 0
        self.left = self.top = self.right = self.bottom = 0
        self.rect = QRectF()
        self.offsets: dict[str, int] = {}
        self.wires: set[Wire] = set()
        self.text: Any = None
        self.large_title: list[str] | None = None
        """The painter's laid-out lines, for near and for far."""
        self.handle = QGraphicsRectItem()
        """Stands for the node in the QGraphicsScene, where scripts and tests find and select it."""
        self.handle.setFlags(_HANDLE_FLAGS)
        self.handle.setData(0, node_id)

    def show(self, node: dict[str, Json], own_ports: tuple[str, ...]) -> None:
        self.node, self.kind, self.own_ports = node, kind_of(node.get("type")), own_ports
        self.text = self.large_title = None
        self.version += 1

    def set_ports(self, ports: tuple[str, ...]) -> bool:
        """Whether that changed the card's shape."""
        if self.bottom != self.top and tuple(self.offsets) == ports:
            return False
        self.offsets, self.text, self.version = port_offsets(ports), None, self.version + 1
        self.bottom = self.top + (height := card_height(ports))
        self.rect = QRectF(self.left, self.top, CARD_WIDTH, height)
        self.handle.setRect(0, 0, CARD_WIDTH, height)
        return True

    def move(self, at: Point) -> None:
        x, y = at
        self.left, self.top, self.right, self.bottom = x, y, x + CARD_WIDTH, y + self.bottom - self.top
        self.rect.moveTo(x, y)
        self.handle.setPos(x, y)

    def spare_ports(self) -> dict[str, int]:
        """`error` and `limit` show only under the pointer until they are wired, and then get a row."""
        if self.kind.role:
            return {}
        return {port: offset for port, offset in _SPARE_PORTS.items() if port not in self.offsets}

    def is_vanished(self, port: str) -> bool:
        return self.kind.known and port not in self.own_ports and port not in _SPARE_PORTS

    def input_point(self) -> QPointF:
        return QPointF(self.left, self.top + HEADER_MIDDLE)

    def output_point(self, port: str) -> QPointF:
        return QPointF(self.right, self.top + (self.offsets.get(port) or _SPARE_PORTS.get(port, HEADER_MIDDLE)))

    def extent(self) -> QRectF:
        return with_margins(self.rect)


def with_margins(rect: QRectF) -> QRectF:
    left, top, right, bottom = CARD_MARGINS
    return rect.adjusted(-left, -top, right, bottom)


class Route(NamedTuple):
    """The line along which a wire is drawn, as `routing` works it out."""

    path: QPainterPath
    tip: QPointF
    label_at: QPointF


class Wire(Box):
    """Its box holds every route that it might take. A wire with a missing end is a stub at the other."""

    __slots__ = ("ends", "id", "is_long", "line", "may_detour", "route", "source", "target")

    def __init__(self, edge: EdgeId, source: Card | None, target: Card | None) -> None:
        self.id, self.source, self.target = edge, source, target
        self.route: Route | None = None
        self.line: QLineF | None = None
        """These stand for it from near and from afar, once they have been needed."""

    def place(self) -> None:
        source, target = self.source, self.target
        if source:
            x1, y1 = source.right, source.top + source.offsets.get(self.id[1], HEADER_MIDDLE)
            x2, y2 = (target.left, target.top + HEADER_MIDDLE) if target else (x1 + STUB, y1 + 20)
        else:
            assert target
            x2, y2 = target.left, target.top + HEADER_MIDDLE
            x1, y1 = x2 - STUB, y2 + 20
        self.ends, self.line, self.route = (x1, y1, x2, y2), None, None
        self.left, self.right = (x1 - 50, x2 + 50) if x1 + 12 <= x2 else (x2 - 90, x1 + 90)
        self.top, self.bottom = (y1 - 16, y2 + 16) if y1 < y2 else (y2 - 16, y1 + 16)
        self.is_long = abs(x2 - x1) + abs(y2 - y1) > _LONGEST_DETOUR
        self.may_detour = x2 < x1 + 12 or (CARD_WIDTH < x2 - x1 < _LONGEST_DETOUR and abs(y2 - y1) < DETOUR_REACH)
        if self.may_detour and source and target:
            self.bottom = max(source.bottom, target.bottom) + DETOUR_REACH

    @property
    def broken(self) -> bool:
        source, target = self.source, self.target
        return not source or not target or source.is_vanished(self.id.port) or not target.kind.has_input

    def from_afar(self) -> QLineF:
        self.line = QLineF(*self.ends)
        return self.line

    def extent(self) -> QRectF:
        return QRectF(self.left, self.top, self.right - self.left, self.bottom - self.top)
