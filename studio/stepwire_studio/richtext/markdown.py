"""Writes Markdown on a page. Pictures are shown as links, so nothing is fetched or read from disk."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt

from stepwire.markdown import cells_of, parse
from stepwire_studio.richtext import links
from stepwire_studio.richtext.page import Page
from stepwire_studio.richtext.spans import Span, aside

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode as Node

LONGEST_MARKDOWN = 20_000
"""Characters. A longer text is written as it is."""
_SECONDS = 0.15
"""Of processor time, for all the Markdown in one spell of writing."""
_INDENT, _GAP, _NARROWEST_COLUMN = 20, 7, 52
_HEADING_SCALES = {"h1": 1.35, "h2": 1.2, "h3": 1.08}
_PLAIN = Span("")
_BULLETS = "•◦"
_BOXES = {"[ ] ": "☐", "[x] ": "☑", "[X] ": "☑"}
_ALIGNMENTS = {"text-align:right": Qt.AlignmentFlag.AlignRight, "text-align:center": Qt.AlignmentFlag.AlignHCenter}

Resolve = Callable[[str], Callable[[], object] | None]
"""What a click does on a link whose address is not on the web, if anything."""


def write_markdown(page: Page, text: str, resolve: Resolve | None = None) -> None:
    """Text that is too long or too intricate to format at once is written as it is, so all of it is always there."""
    seconds = _SECONDS - (time.thread_time() - page.writing_began)
    if len(text) <= LONGEST_MARKDOWN and (tree := parse(text, seconds)) and tree.children:
        _Writer(page, text, resolve).blocks(tree.children)
    else:
        page.say(Span(text))


class _Writer:
    def __init__(self, page: Page, text: str, resolve: Resolve | None) -> None:
        self._page, self._resolve = page, resolve
        self._lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
        self._is_first = True

    def blocks(self, nodes: Sequence[Node], left: int = 0, style: Span = _PLAIN) -> None:
        for node in nodes:
            match node.type:
                case "paragraph":
                    self._say(self._spans(node, style), 2 if node.hidden else _GAP, left)
                case "heading":
                    large = style._replace(strong=True, scale=_HEADING_SCALES.get(node.tag, 1))
                    self._say(self._spans(node, large), _GAP + 4, left)
                case "bullet_list" | "ordered_list":
                    self._list(node, left, style)
                case "fence" | "code_block":
                    self._code(node, left)
                case "blockquote":
                    with self._page.quote(left):
                        self._is_first = True
                        self.blocks(node.children, style=style._replace(color="muted"))
                case "table":
                    self._table(node, style)
                case "hr":
                    self._page.rule()
            self._is_first = False

    def _say(self, spans: Iterable[Span], above: int, left: int, hanging: int = 0) -> None:
        self._page.say(*spans, above=2 if self._is_first else above, left=left, hanging=hanging)
        self._is_first = False

    def _list(self, node: Node, left: int, style: Span) -> None:
        markers = _markers(node, left)
        width = max(_INDENT, self._page.fontMetrics().horizontalAdvance(max(markers, key=len)) + 7)
        for number, (item, marker) in enumerate(zip(node.children, markers, strict=True)):
            rest, spans, above = item.children, [], _GAP
            if rest and rest[0].type == "paragraph":
                above = 3 if rest[0].hidden and (number or left) else _GAP
                spans, rest = list(self._spans(rest[0], style)), rest[1:]
            if spans and node.type == "bullet_list" and (box := _BOXES.get(spans[0].text[:4])):
                marker, spans[0] = box, spans[0]._replace(text=spans[0].text[4:])
            self._say([Span(f"{marker}\t", "muted"), *spans], above, left + width, width)
            self.blocks(rest, left + width, style)

    def _code(self, node: Node, left: int) -> None:
        with self._page.card("slate", left):
            if node.info.strip():
                self._page.say(aside(node.info.strip()), above=0)
            self._page.say(Span(node.content.removesuffix("\n").expandtabs(4), mono=True))

    def _table(self, node: Node, style: Span) -> None:
        lines = [row for group in node.children for row in group.children]
        rows = [[list(self._spans(cell, style)) for cell in line.children] for line in lines]
        for line, row in zip(lines[1:], rows[1:], strict=True):
            surplus = cells_of(self._lines[line.map[0]])[len(row) :] if line.map else []
            row[-1] += [style._replace(text=f" | {cell.strip()}") for cell in surplus if cell.strip()]
        if len(rows) > 1 and len(rows[0]) * _NARROWEST_COLUMN > max(self._page.width() - 60, 270):
            for row in rows[1:]:  # Too wide to read, so each row becomes a small table of its own.
                named = [[span._replace(color="muted") for span in name] for name in rows[0]]
                self._page.table(list(zip(named, row, strict=True)), headed=False, first_width=100)
                self._page.say(Span(" ", scale=0.4))
        else:
            sides = (str(cell.attrs.get("style")) for cell in lines[0].children)
            self._page.table(rows, alignments=[_ALIGNMENTS.get(side, Qt.AlignmentFlag.AlignLeft) for side in sides])

    def _spans(self, parent: Node, style: Span, in_link: bool = False) -> Iterator[Span]:
        for node in parent.children:
            match node.type:
                case "text" | "text_special":
                    span = style._replace(text=node.content)
                    yield from [span] if in_link else links.with_bare_links(span)
                case "softbreak" | "hardbreak":
                    yield style._replace(text="\n")
                case "code_inline":
                    yield style._replace(text=node.content, mono=True, wash="wire")
                case "link" | "image":
                    yield from self._link(node, style)
                case "strong":
                    yield from self._spans(node, style._replace(strong=True), in_link)
                case "em":
                    yield from self._spans(node, style._replace(italic=True), in_link)
                case "s":
                    yield from self._spans(node, style._replace(struck=True), in_link)
                case _:
                    yield from self._spans(node, style, in_link)

    def _link(self, node: Node, style: Span) -> list[Span]:
        address = str(node.attrs.get("href") or node.attrs.get("src") or "")
        label = list(self._spans(node, style, in_link=True))
        if node.type == "image":
            label.insert(0, style._replace(text="Picture: " if label else "Picture"))
        if title := node.attrs.get("title"):
            label.append(style._replace(text=f" “{title}”"))
        label = label or [style._replace(text=address)]
        if self._resolve and (follow := self._resolve(address)):
            return links.cited(label, address, follow)
        return links.linked(label, address)


def _markers(node: Node, left: int) -> list[str]:
    """Numbers stay as they were written, unless they are all the same."""
    if node.type == "bullet_list":
        return [_BULLETS[bool(left)]] * len(node.children)
    numbers = [int(item.info) for item in node.children]
    counting = range(numbers[0], numbers[0] + len(numbers))
    return [f"{number}." for number in (counting if len(set(numbers)) == 1 else numbers)]
