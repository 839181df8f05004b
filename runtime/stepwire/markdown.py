"""Reads Markdown from anyone into a tree, within a limit of work, and without losing any of its words.

It is CommonMark with tables and strike-through, except that HTML and link definitions stay text, since they would
otherwise vanish from a page that a person may be about to approve.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.rules_inline import StateInline
    from markdown_it.tree import SyntaxTreeNode

_MOST_TOKENS = 8000
_MOST_BOXES = 200
_BOXES = ("fence", "code_block", "hr", "blockquote_open", "table_open")
"""These take far longer to lay out than text."""
_DEEPEST = 24
_BARE = re.compile(r"https?://[^\s<>\"`，。）]*[^\s<>\"`，。）.,:;!?'\])]")
_FENCE = re.compile(r" *(`{3,}|~{3,})(.*)")


class _TooIntricateError(Exception):
    pass


def parse(text: str, seconds: float) -> SyntaxTreeNode | None:
    """None if the text has too many parts, nests too deeply, or takes more processor time than `seconds`."""
    from markdown_it.tree import SyntaxTreeNode

    parser = _parser()
    try:
        tokens = parser.parse(text, {"deadline": time.thread_time() + seconds})
    except _TooIntricateError:
        return None
    every = [*tokens, *(child for token in tokens for child in token.children or ())]
    if len(every) > _MOST_TOKENS or any(token.level >= _DEEPEST for token in every):
        return None
    return SyntaxTreeNode(tokens) if sum(token.type in _BOXES for token in tokens) <= _MOST_BOXES else None


def stretches_of(text: str, size: int) -> list[str]:
    """The text, cut between blocks once a stretch has that size. Adding to the text changes only the last one."""
    stretches, start, offset, fence, after_blank = [], 0, 0, "", False
    for line in text.splitlines(keepends=True):
        if after_blank and not fence and not line[0].isspace() and offset - start >= size:
            stretches.append(text[start:offset])
            start = offset
        if found := _FENCE.match(line):
            if not fence:
                fence = found[1]
            elif found[1].startswith(fence) and not found[2].strip():
                fence = ""
        offset, after_blank = offset + len(line), line.isspace()
    return [*stretches, text[start:]]


def cells_of(line: str) -> list[str]:
    """All the cells in a table's line. The parser drops those that have no heading."""
    from markdown_it.rules_block.table import escapedSplit

    return escapedSplit(line.lstrip("> \t").strip().removeprefix("|"))


def bare_links(text: str) -> Iterator[tuple[int, int]]:
    """Where each web address in plain text starts and ends."""
    for found in _BARE.finditer(text):
        closes_bracket = found[0].count("(") > found[0].count(")") and text.startswith(")", found.end())
        yield found.start(), found.end() + closes_bracket


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            return True  # Every address is shown. `links` decides which can be opened.

        def normalizeLink(self, url: str) -> str:
            return url

    parser = Parser("commonmark", {"html": False, "maxNesting": _DEEPEST + 1})
    parser.enable(["table", "strikethrough"]).disable("reference")
    parser.block.ruler.before("table", "limit", _check_limits, {"alt": ["paragraph", "blockquote", "list"]})
    parser.inline.ruler.before("text", "limit", _check_limits)
    parser.inline.ruler.before("emphasis", "times", _keep_times_sign)
    return parser


def _check_limits(state: StateBlock | StateInline, *place: int) -> bool:
    """A rule that matches nothing. The parser tries it before each thing that it reads."""
    if len(state.tokens) > _MOST_TOKENS or time.thread_time() > state.env["deadline"]:
        raise _TooIntricateError
    return False


def _keep_times_sign(state: StateInline, silent: bool) -> bool:
    """Otherwise 2*3*4 would read as 234."""
    around = state.src[max(state.pos - 1, 0) : state.pos + 2]
    if not (state.pos and len(around) == 3 and around[1] == "*" and around[::2].isdigit()):
        return False
    if not silent:
        state.pending += "*"
    state.pos += 1
    return True
