"""The path of a wire: one curve where the way is clear, else a lane below the cards in between."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from PySide6.QtCore import QLineF, QPointF, QRectF
from PySide6.QtGui import QPainterPath

from stepwire.graph.editing.card_size import CARD_HEIGHT, COLUMN, PORT_ROW
from stepwire_studio.canvas.shapes import Card, Route, Wire, touching

ARROW_LENGTH = 8
_TIP_GAP = 5
_CLEARANCE = 34
_FORWARD_CLEARANCE = 17
_CORNER = 14
_LEAD = 24
_MOST_CARDS_FOR_LONG_DETOURS = 400


def curve(x1: float, y1: float, x2: float, y2: float) -> Route:
    path = QPainterPath(QPointF(x1, y1))
    _bend(path, x1, y1, x2 - _TIP_GAP - ARROW_LENGTH + 1, y2)
    return Route(path, QPointF(x2 - _TIP_GAP, y2), QPointF((x1 + x2) / 2 - 4, (y1 + y2) / 2))


def straight(x1: float, y1: float, x2: float, y2: float) -> Route:
    """For the long wires of a tangle, where curves and lanes would be no easier to follow, and slow to draw."""
    path = QPainterPath(QPointF(x1, y1))
    path.lineTo(x1 + _LEAD, y1)
    path.lineTo(x2 - _LEAD, y2)
    path.lineTo(x2 - _TIP_GAP - ARROW_LENGTH + 1, y2)
    return Route(path, QPointF(x2 - _TIP_GAP, y2), QPointF((x1 + x2) / 2, (y1 + y2) / 2))


def _bend(path: QPainterPath, x1: float, y1: float, x2: float, y2: float) -> None:
    if y1 == y2 and x1 <= x2:
        path.lineTo(x2, y2)
    else:
        pull = max((x2 - x1) * 0.55, min((x1 - x2) * 0.5, 110), 26)
        path.cubicTo(x1 + pull, y1, x2 - pull, y2, x2, y2)


def route_of(wire: Wire, cards: Collection[Card]) -> Route:
    x1, y1, x2, y2 = wire.ends
    source, target = wire.source, wire.target
    if not wire.may_detour or not source or not target:
        return curve(*wire.ends)
    too_costly = wire.is_long and len(cards) > _MOST_CARDS_FOR_LONG_DETOURS
    near = [] if too_costly else touching(cards, wire.extent())
    if x2 < x1 + 12:
        return _backwards(wire, source, target, near)
    direct = curve(*wire.ends)
    between = [card for card in near if card.left > x1 + 20 and card.right < x2 - 20]
    blockers = [card for card in between if _crosses(wire, card)]
    if not blockers:
        return direct
    left, right = min(card.left for card in between), max(card.right for card in between)
    level = [y for y in (y2, y1) if _free_lane(y, between, left, right, wire) == y]
    lane = level[0] if level else _free_lane(min(card.bottom for card in blockers), between, left, right, wire)
    path = QPainterPath(QPointF(x1, y1))
    _bend(path, x1, y1, left - 4, lane)
    path.lineTo(right, lane)
    _bend(path, right, lane, x2 - _TIP_GAP - ARROW_LENGTH + 1, y2)
    return Route(path, direct.tip, QPointF((left + right) / 2, lane))


def _crosses(wire: Wire, card: Card) -> bool:
    x1, y1, x2, y2 = wire.ends
    shares = ((x - x1) / (x2 - x1) for x in (card.left, card.right))
    heights = [y1 + (y2 - y1) * share * share * (3 - 2 * share) for share in shares]  # Close to the curve's own.
    return min(heights) < card.bottom + 8 and max(heights) > card.top - 8


def _free_lane(
    y: float, cards: Iterable[Card], left: float, right: float, wire: Wire, gap: float = _FORWARD_CLEARANCE
) -> float:
    for card in sorted((card for card in cards if card.left < right and card.right > left), key=lambda card: card.top):
        if card.top - 12 < y < card.bottom + 12:
            y = card.bottom + gap
    return min(y, wire.bottom - 16)


def _backwards(wire: Wire, source: Card, target: Card, near: Sequence[Card]) -> Route:
    x1, y1, x2, y2 = wire.ends
    # Longer loops keep further out, and lower ports further in, so that nested wires do not share a line.
    nesting = min(int((x1 - x2) / COLUMN), 4)
    from_named_port = y1 - source.top > CARD_HEIGHT
    outward = min(int((source.bottom - y1) / PORT_ROW), 4) if from_named_port else 0
    right, left = x1 + 20 + 9 * outward, x2 - 30 - 3 * nesting
    upper, lower = sorted((source, target), key=lambda card: card.top)
    room = lower.top - upper.bottom
    gap = _CLEARANCE + 7 * nesting
    wanted = upper.bottom + min(gap, room / 2 - 4) if room >= 28 else max(source.bottom, target.bottom) + gap
    lane = _free_lane(wanted, near, left, right, wire, _CLEARANCE)
    lane = min(lane + 10 * outward, wire.bottom - 12)
    left -= 9 * outward if lane > y2 else 9 * max(2 - outward, 0) * from_named_port
    end = x2 - _TIP_GAP - ARROW_LENGTH + 1
    corners = [(x1, y1), (right, y1), (right, lane), (left, lane), (left, y2), (end, y2)]
    points = [QPointF(x, y) for x, y in corners]
    tip, middle = QPointF(x2 - _TIP_GAP, y2), QPointF((left + right) / 2, lane)
    return Route(_rounded(points), tip, middle)


def _rounded(points: Sequence[QPointF]) -> QPainterPath:
    path = QPainterPath(points[0])
    for before, after in pairwise(QLineF(a, b) for a, b in pairwise(points)):
        radius = min(_CORNER, before.length() / 2 + 6, after.length() / 2 + 6)
        path.lineTo(before.pointAt(max(0.0, 1 - radius / (before.length() or 1))))
        path.quadTo(before.p2(), after.pointAt(min(1.0, radius / (after.length() or 1))))
    path.lineTo(points[-1])
    return path


def passes_through(route: Route, area: QRectF) -> bool:
    """Whether the line itself does; a path's own test counts the space that it encloses."""
    if not area.intersects(route.path.controlPointRect().adjusted(-1, -1, 1, 1)):
        return False
    both_ways = QPainterPath(route.path)
    both_ways.connectPath(route.path.toReversed())
    return both_ways.intersects(area)
