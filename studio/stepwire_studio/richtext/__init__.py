"""Read-only formatted text: pages built from spans, cards and tables, and Markdown written on them."""

from stepwire_studio.richtext.markdown import write_markdown
from stepwire_studio.richtext.page import Page
from stepwire_studio.richtext.spans import Span, aside, link

__all__ = ["Page", "Span", "aside", "link", "write_markdown"]
