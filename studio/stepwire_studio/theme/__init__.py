"""The studio's look: one set of tokens for light and dark, the style sheet made from it, fonts and icons."""

from stepwire_studio.theme.colors import HUE_NAMES, Tokens, hue, named, tint, tokens
from stepwire_studio.theme.icons import draw_glyph, icon, logo
from stepwire_studio.theme.style import current_application, events, mono_font, use

__all__ = [
    "HUE_NAMES",
    "Tokens",
    "current_application",
    "draw_glyph",
    "events",
    "hue",
    "icon",
    "logo",
    "mono_font",
    "named",
    "tint",
    "tokens",
    "use",
]
