"""The colours of the studio, the web pages and reports. Each entry is (light, dark)."""

TOKENS = {
    "window": ("#f5f6f8", "#181a20"),
    "panel": ("#ffffff", "#1c1f26"),
    "canvas": ("#f7f8fa", "#131519"),
    "card": ("#ffffff", "#242831"),
    "field": ("#ffffff", "#16181e"),
    "hover": ("#eceef2", "#2b303a"),
    "border": ("#e3e6eb", "#2b2f39"),
    "outline": ("#d0d5de", "#3b414e"),
    "grid": ("#d3d8e0", "#2b2f39"),
    "wire": ("#939cac", "#667083"),
    "text": ("#1b1f29", "#e6e8ee"),
    "muted": ("#5d6677", "#9ca4b4"),
    "faint": ("#939baa", "#6b7485"),
    "accent": ("#5558e3", "#6165ec"),
    "accent_hover": ("#474ad0", "#767af5"),
    "on_accent": ("#ffffff", "#ffffff"),
    "link": ("#4a4dd6", "#a0a4ff"),
    "selection": ("#e8e9fd", "#2f3357"),
    "success": ("#15884f", "#45c98a"),
    "warning": ("#b26a00", "#f0b13f"),
    "danger": ("#d92d3a", "#ff6b72"),
    "info": ("#1c6fdc", "#62a8ff"),
}
HUES = {
    "blue": ("#2272e5", "#5fa5ff"),
    "violet": ("#7c4ce6", "#ad8dff"),
    "green": ("#159455", "#4acb8c"),
    "amber": ("#c27a00", "#f0b544"),
    "teal": ("#0b9198", "#3fc9cf"),
    "pink": ("#d13c86", "#f782b9"),
    "orange": ("#dd5c17", "#fb9558"),
    "red": ("#d92d3a", "#ff6b72"),
    "slate": ("#62708a", "#9aa8c0"),
}


def css_variables() -> str:
    """A style sheet that defines `--text`, `--accent-hover` and the rest, following the system's light or dark."""
    light, dark = (
        "".join(f"--{name.replace('_', '-')}:{pair[is_dark]};" for name, pair in (TOKENS | HUES).items())
        for is_dark in (False, True)
    )
    return f":root{{color-scheme:light dark;{light}}}\n@media (prefers-color-scheme:dark){{:root{{{dark}}}}}\n"
