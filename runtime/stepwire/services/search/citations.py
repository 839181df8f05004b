"""How an answer cites a passage: a Markdown link to a path in the graph's folder, with `#page=3` or `#line=12`."""

from __future__ import annotations

import re
from typing import NamedTuple, NotRequired
from urllib.parse import quote, unquote

from typing_extensions import TypedDict

_TARGET = re.compile(r"(?![/\\])(?P<path>[^#:]+)(?:#(?P<unit>page|line)=(?P<number>[1-9][0-9]{0,8}))?")
_MARKDOWN_SIGN = re.compile(r"[\\`*_\[\]<>&]")


class Hit(TypedDict):
    """A passage as a search gives it: with a `page` if its file has pages, and otherwise a `line`."""

    path: str
    page: NotRequired[int]
    line: NotRequired[int]
    text: str
    score: float
    citation: str


class Citation(NamedTuple):
    path: str
    page: int | None = None
    line: int | None = None

    def link(self) -> str:
        label, target = _MARKDOWN_SIGN.sub(r"\\\g<0>", " ".join(self.path.split())), quote(self.path, errors="replace")
        unit, number = ("page", self.page) if self.page else ("line", self.line)
        return f"[{label}, {unit} {number}]({target}#{unit}={number})" if number else f"[{label}]({target})"


def cited(target: str) -> Citation | None:
    """What a link's target cites, or None for a web address and the like.

    A model may have written it, so whoever opens the path must still keep it inside the folder.
    """
    if not (found := _TARGET.fullmatch(target)):
        return None
    path, number = unquote(found["path"]), int(found["number"]) if found["number"] else None
    return Citation(path, page=number) if found["unit"] == "page" else Citation(path, line=number)
