"""The README, the pages under docs/, and their examples."""

import re
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]


class Block(NamedTuple):
    language: str
    title: str
    body: str


def blocks(page):
    text = page.read_text(encoding="utf-8")
    found = re.findall(r'^ *```(\w+)(?: title="(.+?)")?\n(.*?)^ *```', text, re.MULTILINE | re.DOTALL)
    return [Block(language, title, textwrap.dedent(body)) for language, title, body in found]
