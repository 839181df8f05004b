"""The canvas's fonts, and text cut to fit a card."""

import math
from functools import cache, lru_cache

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import (
    QColor,
    QFont,
    QFontMetricsF,
    QGuiApplication,
    QPaintEngine,
    QPainter,
    QPen,
    QPixmap,
    QTextLayout,
    QTextOption,
)

from stepwire_studio import theme

PILL_HEIGHT = 18
_PILL_MIDDLE = PILL_HEIGHT / 2 + 1
_MOST_CHARACTERS = 400
_SMALLEST_NOTE = 12


@cache
def font(size: int, strong: bool = False) -> QFont:
    made = QGuiApplication.font()
    made.setPixelSize(size)
    made.setWeight(QFont.Weight.DemiBold if strong else QFont.Weight.Normal)
    made.setHintingPreference(QFont.HintingPreference.PreferNoHinting)  # So that text keeps its width at any zoom.
    made.setStyleStrategy(QFont.StyleStrategy.NoSubpixelAntialias)
    return made


@cache
def metrics(size: int, strong: bool = False) -> QFontMetricsF:
    return QFontMetricsF(font(size, strong))


def one_line(text: str, width: float, size: int, strong: bool = False) -> str:
    return _elided(text[:_MOST_CHARACTERS], width, size, strong)


@lru_cache(maxsize=2048)
def _elided(text: str, width: float, size: int, strong: bool) -> str:
    flat = " ".join(text.split())
    return metrics(size, strong).elidedText(flat, Qt.TextElideMode.ElideRight, width)


def wrapped(text: str, width: float, size: int, strong: bool = False) -> list[str]:
    flat = " ".join(text[:_MOST_CHARACTERS].split())
    layout = QTextLayout(flat, font(size, strong))
    option = QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    units, lines = flat.encode("utf-16-le", "replace"), []  # Qt counts in these.
    layout.beginLayout()
    while (line := layout.createLine()).isValid():
        line.setLineWidth(width)
        lines.append(units[2 * line.textStart() : 2 * (line.textStart() + line.textLength())].decode("utf-16-le"))
    layout.endLayout()
    return lines


def two_lines(text: str, width: float, size: int, strong: bool = False) -> list[str]:
    lines = wrapped(text[:160], width, size, strong)
    return lines if len(lines) <= 2 else [lines[0], one_line("".join(lines[1:]), width, size, strong)]


@lru_cache(maxsize=1024)
def in_rows(text: str, width: float, size: int, rows: int, *, from_end: bool) -> list[str]:
    """As much of a text as fits in one row or two."""
    if from_end:
        return wrapped(text[-_MOST_CHARACTERS:], width, size)[-rows:]
    return two_lines(text, width, size) if rows > 1 else [one_line(text, width, size)]


@lru_cache(maxsize=512)
def size_that_fits(text: str, width: float, height: float, largest: int) -> int:
    box = QRectF(0, 0, width, height)
    sizes = range(largest, _SMALLEST_NOTE, -1)
    fitting = (
        size for size in sizes if metrics(size).boundingRect(box, Qt.TextFlag.TextWordWrap, text).height() <= height
    )
    return next(fitting, _SMALLEST_NOTE)


@lru_cache(maxsize=512)
def pill_width(text: str, icon: str | None) -> float:
    return metrics(10, True).horizontalAdvance(text) + (26 if icon else 14)


def draw_pill(painter: QPainter, left: QPointF, text: str, color: QColor, icon: str | None, filled: bool) -> None:
    """A small rounded label. `left` is the middle of its left end.

    Many cards bear the same one, so on a screen it is stamped from a picture.
    """
    if painter.paintEngine().type() != QPaintEngine.Type.Raster:
        return _paint_pill(painter, left, text, color, icon, filled)
    to_device, ratio = painter.transform(), painter.device().devicePixelRatioF()
    scale = to_device.m11()
    stamp = _pill_picture(text, color.rgba(), icon, filled, scale, ratio, theme.tokens().dark)
    at = to_device.map(left)
    painter.resetTransform()
    painter.drawPixmap(math.floor(at.x() - scale + 0.5), math.floor(at.y() - _PILL_MIDDLE * scale + 0.5), stamp)
    painter.setTransform(to_device)


@lru_cache(maxsize=128)
def _pill_picture(
    text: str, rgba: int, icon: str | None, filled: bool, scale: float, ratio: float, dark: bool
) -> QPixmap:
    width, height = pill_width(text, icon) + 2, 2 * _PILL_MIDDLE
    picture = QPixmap(math.ceil(width * scale * ratio), math.ceil(height * scale * ratio))
    picture.setDevicePixelRatio(ratio)
    picture.fill(Qt.GlobalColor.transparent)
    with QPainter(picture) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.scale(scale, scale)
        _paint_pill(painter, QPointF(1, _PILL_MIDDLE), text, QColor.fromRgba(rgba), icon, filled)
    return picture


def _paint_pill(painter: QPainter, left: QPointF, text: str, color: QColor, icon: str | None, filled: bool) -> None:
    card = theme.tokens().card
    rect = QRectF(left.x(), left.y() - PILL_HEIGHT / 2, pill_width(text, icon), PILL_HEIGHT)
    painter.setPen(QPen(color, 1))
    painter.setBrush(color if filled else card)
    painter.drawRoundedRect(rect, PILL_HEIGHT / 2, PILL_HEIGHT / 2)
    ink = card if filled else color
    if icon:
        theme.draw_glyph(painter, icon, QRectF(left.x() + 5, left.y() - 6, 12, 12), ink)
    painter.setPen(ink)
    painter.setFont(font(10, True))
    painter.drawText(QPointF(left.x() + (19 if icon else 7), left.y() + 3.6), text)
