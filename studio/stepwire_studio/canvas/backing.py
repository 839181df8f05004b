"""The last picture of the view. Panning shifts it and paints the strips that come in; an edit paints its own area."""

import math
from functools import lru_cache

from PySide6.QtCore import QPoint, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QImage, QPainter, QPixmap, QRegion, QTransform

from stepwire_studio import theme
from stepwire_studio.canvas.renderer import Renderer
from stepwire_studio.document.metrics import GRID

_MOST_PATCHES = 4
_CLOSEST_DOTS = 15
_DOTS_A_TILE = 8


class Backing:
    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._pixmap = QPixmap()
        self._made_for: object = None
        self._origin = QPoint()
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

    def picture(self, to_view: QTransform, size: QSize, ratio: float) -> QPixmap:
        zoom, pixels = to_view.m11(), QSize(math.ceil(size.width() * ratio), math.ceil(size.height() * ratio))
        origin = QPoint(round(to_view.dx() * ratio), round(to_view.dy() * ratio))
        to_pixels = QTransform(zoom * ratio, 0, 0, zoom * ratio, origin.x(), origin.y())
        whole = QRect(QPoint(), pixels)
        if self._pixmap.size() != pixels:
            self._pixmap = QPixmap(pixels)
        self._pixmap.setDevicePixelRatio(1)
        stale = QRegion(whole)
        if self._made_for == (made_for := (zoom, ratio, pixels, theme.tokens().dark)):
            shift = origin - self._origin
            if not shift.isNull():
                self._pixmap.scroll(shift.x(), shift.y(), whole)
            stale -= QRegion(whole.translated(shift))
            for area in self._damage if len(self._damage) <= _MOST_PATCHES else [_united(self._damage)]:
                stale += (to_pixels.mapRect(area).adjusted(-2, -2, 2, 2) & QRectF(whole)).toAlignedRect()
        self._made_for, self._origin, self._damage = made_for, origin, []
        if not stale.isEmpty():
            patches: list[QRect] = list(stale)  # type: ignore[call-overload]
            scrolled_only = sum(p.width() * p.height() for p in patches) < pixels.width() * pixels.height() / 3
            few = len(patches) <= _MOST_PATCHES and scrolled_only
            with QPainter(self._pixmap) as painter:
                for patch in patches if few else [stale.boundingRect()]:
                    self._paint(painter, patch, to_pixels, zoom, ratio)
        self._pixmap.setDevicePixelRatio(ratio)
        return self._pixmap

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
