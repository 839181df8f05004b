"""Pictures of cards at the present zoom.

A *chassis* is a card without its text, and cards of one type and shape share one. While the zoom changes, text is
painted on top of the chassis. A card that is painted twice at one zoom, as in a pan, gets a picture of its own.
"""

import math

from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPixmap, QTransform

from stepwire.graph.editing.card_size import CARD_WIDTH
from stepwire_studio import theme
from stepwire_studio.canvas import card_painter
from stepwire_studio.canvas.shapes import Card

_SHADOW = 6
_KEPT_AT_FULL_SIZE = 44
"""As many as a usual window shows."""
_UNSCALED = QTransform()


class Sprites:
    def __init__(self) -> None:
        self._made_for: object = None
        self._scale, self._detailed, self._margin, self._room = 1.0, True, 0, 0
        self._chassis: dict[object, QPixmap] = {}
        self._cards: dict[Card, tuple[object, QPixmap | None]] = {}

    def begin(self, scale: float, zoom: float, detailed: bool) -> None:
        if self._made_for != (made_for := (scale, detailed, theme.tokens().dark)):
            self._made_for, self._scale, self._detailed = made_for, scale, detailed
            self._margin, self._chassis, self._cards = math.ceil(_SHADOW * scale), {}, {}
            self._room = math.ceil(_KEPT_AT_FULL_SIZE / zoom**2)

    def draw(self, painter: QPainter, card: Card, local: QTransform, selected: bool, face: card_painter.Face) -> None:
        """Leaves the painter with the `local` transform, the card's own."""
        look = (card.version, selected, face)
        seen, picture = self._cards.pop(card, (None, None))
        if seen != look:
            picture = None
        elif picture is None:
            picture = self._chassis_of(card, selected, face.color).copy()
            with self._painter_on(picture) as own:
                card_painter.draw_text(own, card, self._detailed, face)
        self._cards[card] = look, picture
        if len(self._cards) > self._room:
            del self._cards[next(iter(self._cards))]
        painter.setTransform(_UNSCALED)
        x, y = int(local.dx()) - self._margin, int(local.dy()) - self._margin
        painter.drawPixmap(x, y, picture or self._chassis_of(card, selected, face.color))
        painter.setTransform(local)
        if picture is None:
            card_painter.draw_text(painter, card, self._detailed, face)

    def _painter_on(self, picture: QPixmap) -> QPainter:
        painter = QPainter(picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setTransform(QTransform(self._scale, 0, 0, self._scale, self._margin, self._margin))
        return painter

    def _chassis_of(self, card: Card, selected: bool, box: str) -> QPixmap:
        key = (card.kind.type, selected, box, len(card.own_ports), *card.offsets)
        if key not in self._chassis:
            width, height = (
                math.ceil(side * self._scale) + 2 * self._margin for side in (CARD_WIDTH, card.rect.height())
            )
            picture = self._chassis[key] = QPixmap(width, height)
            picture.fill(Qt.GlobalColor.transparent)
            with self._painter_on(picture) as painter:
                card_painter.draw_chassis(painter, card, self._detailed, selected, box)
                card_painter.draw_empty_dot(painter, 4, theme.tokens().outline, 0.55)
        return self._chassis[key]
