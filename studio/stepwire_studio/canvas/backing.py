"""A cached picture of the view and a margin around it, so that most frames only copy pixels.

The *fresh* region of the picture is up to date. An edit takes its damaged area out of that region, a pan shifts it, and
a new zoom, size or theme empties it. Each frame paints what is in view and not fresh.
"""

import math
from functools import lru_cache

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QImage, QPainter, QPixmap, QRegion, QTransform

from stepwire.graph.editing.card_size import GRID
from stepwire_studio import theme
from stepwire_studio.canvas.renderer import Renderer

_MOST_PATCHES = 4
_SLACK = 128
"""How far the view can be panned before the picture has to be shifted."""
_CLOSEST_DOTS = 15
_DOTS_A_TILE = 8


class Backing:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._pixmap = QPixmap()
        self._made_for: object = None
        self._origin, self._corner = QPoint(), QPoint()
        """Where in the picture the scene's origin and the view's top left corner lie."""
        self._fresh = QRegion()
        self._damage: list[QRectF] = []

    def damage(self, area: QRectF) -> None:
        if area.isNull():
            self._made_for, self._damage = None, []
        elif self._made_for is not None:
            self._damage.append(area)
            if len(self._damage) > 4 * _MOST_PATCHES:
                self._damage = [_united(self._damage)]

    def release(self) -> None:
        self._pixmap, self._made_for = QPixmap(), None
        self._renderer.release()

    def draw(self, painter: QPainter, to_view: QTransform, size: QSize, ratio: float) -> None:
        zoom, pixels = to_view.m11(), QSize(math.ceil(size.width() * ratio), math.ceil(size.height() * ratio))
        origin, slack = QPoint(round(to_view.dx() * ratio), round(to_view.dy() * ratio)), round(_SLACK * ratio)
        if self._pixmap.size() != (whole := pixels + QSize(slack, slack)):
            self._pixmap = QPixmap(whole)
        self._pixmap.setDevicePixelRatio(1)
        if self._made_for != (made_for := (zoom, ratio, pixels, theme.tokens().dark)):
            self._made_for, self._fresh, self._damage = made_for, QRegion(), []
            self._corner = QPoint(slack // 2, slack // 2)
            self._origin = origin + self._corner
        panned = self._follow(self._origin - origin, slack)
        to_pixels = QTransform(zoom * ratio, 0, 0, zoom * ratio, self._origin.x(), self._origin.y())
        for area in self._damage if len(self._damage) <= _MOST_PATCHES else [_united(self._damage)]:
            self._fresh -= (to_pixels.mapRect(area).adjusted(-2, -2, 2, 2) & self._pixmap.rect()).toAlignedRect()
        self._damage = []
        if not (stale := QRegion(QRect(self._corner, pixels)) - self._fresh).isEmpty():
            self._refresh(QRegion(self._pixmap.rect()) - self._fresh if panned else stale, to_pixels, zoom, ratio)
        self._pixmap.setDevicePixelRatio(ratio)
        painter.drawPixmap(-QPointF(self._corner) / ratio, self._pixmap)

    def _follow(self, corner: QPoint, slack: int) -> bool:
        """Whether the view has moved. If it has left the picture, that is shifted so that the slack lies ahead."""
        moved = corner != self._corner
        self._corner = QPoint(*(slack if at < 0 else 0 if at > slack else at for at in (corner.x(), corner.y())))
        if not (shift := self._corner - corner).isNull():
            self._pixmap.scroll(shift.x(), shift.y(), self._pixmap.rect())
            self._origin += shift
            self._fresh = self._fresh.translated(shift) & self._pixmap.rect()
        return moved

    def _refresh(self, stale: QRegion, to_pixels: QTransform, zoom: float, ratio: float) -> None:
        patches: list[QRect] = list(stale)  # type: ignore[call-overload]
        box = stale.boundingRect()
        sparse = sum(patch.width() * patch.height() for patch in patches) < box.width() * box.height() / 2
        with QPainter(self._pixmap) as painter:
            for patch in patches if sparse and len(patches) <= _MOST_PATCHES else [box]:
                self._paint(painter, patch, to_pixels, zoom, ratio)
                self._fresh += patch

    def _paint(self, painter: QPainter, patch: QRect, to_pixels: QTransform, zoom: float, ratio: float) -> None:
        painter.resetTransform()
        painter.setClipRect(patch)
        painter.setBrushOrigin(self._origin)
        painter.fillRect(patch, _ground(zoom, ratio, theme.tokens().dark))
        painter.setTransform(to_pixels)
        to_scene = to_pixels.inverted()[0]
        area, view = (to_scene.mapRect(QRectF(part).adjusted(-2, -2, 2, 2)) for part in (patch, self._pixmap.rect()))
        self._renderer.draw(painter, area, zoom, view)


def _united(areas: list[QRectF]) -> QRectF:
    whole = QRectF()
    for area in areas:
        whole |= area
    return whole


@lru_cache(maxsize=1)
def _ground(zoom: float, ratio: float, dark: bool) -> QBrush:
    """A tile of the dotted canvas, several dots wide so that rounding it to whole pixels does not show."""
    tokens, size = theme.tokens(), round(1.6 * ratio)
    if zoom < 0.2:
        return QBrush(tokens.canvas)
    step = GRID * zoom * ratio * 2 ** max(0, math.ceil(math.log2(_CLOSEST_DOTS / (GRID * zoom))))
    tile = QImage(side := round(_DOTS_A_TILE * step), side, QImage.Format.Format_RGB32)
    tile.fill(tokens.canvas)
    with QPainter(tile) as painter:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(theme.tint(tokens.grid, 0.8))
        stops = [round(number * step) for number in range(_DOTS_A_TILE)]
        painter.drawRects([QRect(x, y, size, size) for x in stops for y in stops])
    return QBrush(tile)
