"""Every colour that the studio shows. Read them when painting, so that a change of theme reaches everything."""

from dataclasses import dataclass

from PySide6.QtGui import QColor

from stepwire.colors import HUES, TOKENS


@dataclass(frozen=True)
class Tokens:
    dark: bool
    window: QColor
    panel: QColor
    canvas: QColor
    card: QColor
    field: QColor
    hover: QColor
    border: QColor
    outline: QColor
    grid: QColor
    wire: QColor
    text: QColor
    muted: QColor
    faint: QColor
    accent: QColor
    accent_hover: QColor
    on_accent: QColor
    link: QColor
    selection: QColor
    success: QColor
    warning: QColor
    danger: QColor
    info: QColor


HUE_NAMES = tuple(HUES)

_THEMES = {dark: Tokens(dark, **{name: QColor(pair[dark]) for name, pair in TOKENS.items()}) for dark in (False, True)}
_current = _THEMES[False]


def switch(dark: bool) -> None:
    global _current
    _current = _THEMES[dark]


def tokens() -> Tokens:
    return _current


def hue(name: str) -> QColor:
    return QColor(HUES.get(name, HUES["slate"])[_current.dark])


def named(name: str) -> QColor:
    """A token or a hue."""
    return getattr(_current, name) if name in TOKENS else hue(name)


def tint(color: QColor, alpha: float) -> QColor:
    """The colour made see-through; `alpha` runs from 0 to 1."""
    return QColor(color.red(), color.green(), color.blue(), round(alpha * 255))
