"""Puts the tokens on the application: palette, style sheet and fonts, following the system's light or dark."""

from functools import cache
from string import Template

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QPalette, QPixmapCache
from PySide6.QtWidgets import QApplication

from stepwire.home import shipped
from stepwire_studio.theme import colors

_PALETTE = {
    "panel": ("Window", "Base"),
    "window": ("AlternateBase",),
    "card": ("Button", "ToolTipBase"),
    "text": ("WindowText", "Text", "ButtonText", "ToolTipText", "HighlightedText", "BrightText"),
    "faint": ("PlaceholderText",),
    "selection": ("Highlight",),
    "accent": ("Accent",),
    "link": ("Link", "LinkVisited"),
    "border": ("Mid", "Midlight", "Light", "Dark"),
}


class _Events(QObject):
    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.choice = "system"
        self.applied: colors.Tokens | None = None


events = _Events()


def current_application() -> QApplication:
    application = QApplication.instance()
    assert isinstance(application, QApplication)
    return application


@cache
def _install() -> None:
    """Once per process, before the first window."""
    application = current_application()
    application.setStyle("Fusion")
    font = application.font()
    if font.family() == "Sans Serif":  # No desktop has chosen a font, and Qt's own choice is small and wide.
        font.setFamilies(["Inter", "Noto Sans", "Sans Serif"])
        font.setPointSizeF(9.75)
        application.setFont(font)
    application.styleHints().colorSchemeChanged.connect(lambda: use(events.choice))


def use(choice: str) -> None:
    """`light`, `dark` or `system`."""
    _install()
    application = current_application()
    events.choice = choice
    system_is_dark = application.styleHints().colorScheme() == Qt.ColorScheme.Dark
    colors.switch(system_is_dark if choice == "system" else choice == "dark")
    tokens = colors.tokens()
    if tokens is events.applied:
        return
    events.applied = tokens
    QPixmapCache.clear()
    application.setPalette(_palette())
    application.setStyleSheet(_style_sheet(tokens))
    events.changed.emit()


def _palette() -> QPalette:
    palette = QPalette()
    for token, roles in _PALETTE.items():
        for role in roles:
            palette.setColor(QPalette.ColorRole[role], colors.named(token))
    for role in _PALETTE["text"]:
        palette.setColor(QPalette.ColorGroup.Disabled, QPalette.ColorRole[role], colors.tokens().faint)
    return palette


def _style_sheet(tokens: colors.Tokens) -> str:
    assets = shipped("assets")
    names = {name: value.name() for name, value in vars(tokens).items() if isinstance(value, QColor)}
    sheet = Template((assets / "studio.qss").read_text(encoding="utf-8"))
    return sheet.substitute(names, icons=(assets / "icons").as_posix(), mono=mono_font().family())


def mono_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setPixelSize(12)
    return font
