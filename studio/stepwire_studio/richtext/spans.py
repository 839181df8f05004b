"""A span is a run of plain text with one look, and perhaps something that a click on it does."""

from collections.abc import Callable
from typing import NamedTuple

from PySide6.QtGui import QFont, QTextCharFormat

from stepwire_studio import theme, widgets


class Span(NamedTuple):
    text: str
    color: str = "text"
    strong: bool = False
    small: bool = False
    mono: bool = False
    wash: str = ""
    """The colour behind it."""
    link: Callable[[], object] | None = None
    address: str = ""
    """In place of `link`: a place outside, which a click opens in the user's browser."""
    tip: str = ""
    italic: bool = False
    struck: bool = False
    scale: float = 1.0


def link(text: str, follow: Callable[[], object], *, small: bool = False, strong: bool = False) -> Span:
    return Span(text, "link", strong, small, link=follow)


def aside(text: str, color: str = "muted") -> Span:
    return Span(text, color, small=True)


def look_of(span: Span, base: QFont) -> QTextCharFormat:
    style, font = QTextCharFormat(), QFont(theme.mono_font() if span.mono else base)
    if (scale := span.scale * (0.88 if span.small or span.mono else 1)) != 1:
        size = base.pointSizeF()
        font.setPointSizeF(size * scale) if size > 0 else font.setPixelSize(round(base.pixelSize() * scale))
    font.setWeight(QFont.Weight.DemiBold if span.strong else QFont.Weight.Normal)
    font.setItalic(span.italic)
    font.setStrikeOut(span.struck)
    style.setFont(font)
    style.setForeground(theme.named(span.color))
    if span.wash:
        style.setBackground(theme.tint(theme.named(span.wash), 0.26))
    if span.tip:
        style.setToolTip(widgets.tooltip(span.tip))
    return style
