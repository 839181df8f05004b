"""Material Design icons, drawn as glyphs in the colour that the theme has at the time."""

import re
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontDatabase, QIcon, QIconEngine, QPainter, QPainterPath, QPixmap

from stepwire.home import shipped
from stepwire_studio.theme.colors import named, tint

_EM = 96


@cache
def _icon_font() -> tuple[QFont, str]:
    # Importing qtawesome loads all twelve of its fonts, which would take a third of the studio's start-up.
    package = find_spec("qtawesome")
    assert package and package.origin
    fonts = Path(package.origin).with_name("fonts")
    handle = QFontDatabase.addApplicationFont(str(next(fonts.glob("materialdesignicons6-webfont*.ttf"))))
    font = QFont(QFontDatabase.applicationFontFamilies(handle)[0])
    font.setPixelSize(_EM)
    return font, next(fonts.glob("materialdesignicons6-webfont-charmap*.json")).read_text(encoding="utf-8")


@cache
def _outline(name: str) -> QPainterPath:
    font, codes = _icon_font()
    # A search of the text, since the few icons in use do not repay a dict of seven thousand.
    code = re.search(rf'"{re.escape(name.removeprefix("mdi6."))}":\s*"(\w+)"', codes)
    if code is None:
        return _outline("shape-outline")
    path = QPainterPath()
    path.addText(0, _EM * 7 / 8, font, chr(int(code[1], 16)))  # The font's baseline is an eighth above its square.
    return path


def draw_glyph(painter: QPainter, name: str, square: QRectF, color: QColor) -> None:
    painter.save()
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.translate(square.topLeft())
    painter.scale(square.width() / _EM, square.height() / _EM)
    painter.fillPath(_outline(name), color)
    painter.restore()


def _square_in(rect: QRect) -> QRectF:
    square = QRectF(0, 0, side := min(rect.width(), rect.height()), side)
    square.moveCenter(QRectF(rect).center())
    return square


@lru_cache(maxsize=256)
def _pixmap(name: str, width: int, height: int, rgba: int) -> QPixmap:
    pixmap = QPixmap(width, height)
    pixmap.fill(Qt.GlobalColor.transparent)
    if not pixmap.isNull():
        with QPainter(pixmap) as painter:
            draw_glyph(painter, name, _square_in(pixmap.rect()), QColor.fromRgba(rgba))
    return pixmap


class _GlyphEngine(QIconEngine):
    def __init__(self, name: str, color: str) -> None:
        super().__init__()
        self._name, self._color = name, color

    def paint(self, painter: QPainter, rect: QRect, mode: QIcon.Mode, state: QIcon.State) -> None:
        draw_glyph(painter, self._name, _square_in(rect), self._ink(mode))

    def pixmap(self, size: QSize, mode: QIcon.Mode, state: QIcon.State) -> QPixmap:
        return QPixmap(_pixmap(self._name, size.width(), size.height(), self._ink(mode).rgba()))

    def _ink(self, mode: QIcon.Mode) -> QColor:
        return tint(named("faint"), 0.6) if mode == QIcon.Mode.Disabled else named(self._color)

    def clone(self) -> QIconEngine:
        return _GlyphEngine(self._name, self._color)


@cache
def icon(name: str, color: str = "text") -> QIcon:
    """`color` names a token or a hue."""
    return QIcon(_GlyphEngine(name, color))


def logo() -> QIcon:
    return QIcon(str(shipped("assets") / "stepwire.svg"))
