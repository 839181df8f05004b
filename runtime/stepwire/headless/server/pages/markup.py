"""Markdown as a tree that a page builds its elements from, so that no HTML is ever made of someone's text.

A node is a text, or a list of a tag, its attributes and its nodes. A picture becomes a link, since loading it would
tell another site whatever a model put in its address. A link to a path becomes `cite`.
"""

from __future__ import annotations

import asyncio
import re
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

from pydantic import Field
from starlette.requests import Request
from starlette.responses import Response
from typing_extensions import TypedDict

from stepwire.graph.settings import Settings
from stepwire.headless.server.web import json_response, read_body
from stepwire.markdown import bare_links, cells_of, parse, stretches_of
from stepwire.services.search.citations import cited

if TYPE_CHECKING:
    from markdown_it.tree import SyntaxTreeNode

Node: TypeAlias = "str | list[str | dict[str, str] | Node]"

_MOST_BYTES = 2_500_000
_STRETCH = 1000
_SECONDS = 1.0
"""Of processor time, for one request. What is left after that is shown plain."""
_HEADINGS = {"h1": "h3", "h2": "h4", "h3": "h5", "h4": "h6", "h5": "h6"}
"""They come below the page's own."""
# An address with a user's name is refused, as that can pass for its host. So is a mail's query, which can attach files.
_SAFE_ADDRESS = re.compile(r"https?://(?P<host>[^\s/\\?#@%]+)([/?#]\S*)?|mailto:(?P<mail>[^\s?]+)", re.IGNORECASE)


class Texts(Settings):
    texts: list[str] = Field(max_length=10_000)


class Stretch(TypedDict):
    text: str
    nodes: list[Node] | None
    """None if it is too long or too intricate to format."""


async def texts_in(request: Request) -> list[str]:
    return (await read_body(request, Texts, _MOST_BYTES)).texts


async def formatted(texts: list[str]) -> Response:
    return json_response({"texts": await asyncio.to_thread(stretches, texts)})


def stretches(texts: list[str]) -> list[list[Stretch]]:
    deadline = time.thread_time() + _SECONDS

    def read(text: str) -> Stretch:
        tree = parse(text, deadline - time.thread_time())
        lines = re.split(r"\r\n?|\n", text)
        return {"text": text, "nodes": list(_nodes(tree, lines)) if tree else None}

    return [[read(stretch) for stretch in stretches_of(text, _STRETCH)] for text in texts]


def _nodes(parent: SyntaxTreeNode, lines: list[str], in_link: bool = False) -> Iterator[Node]:
    for node in parent.children:
        inner = _nodes(node, lines, in_link or node.type in ("link", "image"))
        match node.type:
            case "text" | "text_special":
                yield from [node.content] if in_link else _with_bare_links(node.content)
            case "softbreak" | "hardbreak":
                yield ["br", {}]
            case "code_inline":
                yield ["code", {}, node.content]
            case "fence" | "code_block":
                yield ["pre", {}, node.content.removesuffix("\n")]
            case "link":
                yield from _link(str(node.attrs["href"]), list(inner))
            case "image":
                label = list(inner)
                yield from _link(str(node.attrs["src"]), ["Picture: " if label else "Picture", *label])
            case "ordered_list":
                yield ["ol", {"start": str(node.attrs.get("start", 1))}, *inner]
            case "th" | "td":
                yield [node.tag, {"class": str(node.attrs.get("style", "")).removeprefix("text-align:")}, *inner]
            case "tr":  # The parser drops the cells that have no heading.
                surplus = cells_of(lines[node.map[0]])[len(node.children) :] if node.map else []
                cells: list[Node] = [["td", {}, cell.strip()] for cell in surplus if cell.strip()]
                yield ["tr", {}, *inner, *cells]
            case _ if node.type == "inline" or node.hidden:
                yield from inner
            case _:
                yield [_HEADINGS.get(node.tag, node.tag), {}, *inner]


def _link(address: str, label: list[Node]) -> Iterator[Node]:
    """A link says where it leads, unless its label is that. One that cannot be followed is text."""
    label = label or [address]
    if safe := _SAFE_ADDRESS.fullmatch(address):
        yield ["a", {"href": address}, *label]
        place = safe["mail"] or safe["host"]
        if label not in ([address], [place]):
            yield ["span", {"class": "muted"}, f" ({place})"]
    elif cited(address):
        yield ["cite", {"target": address}, *label]
    else:
        yield from label if label == [address] or not address else [*label, f" ({address})"]


def _with_bare_links(text: str) -> Iterator[Node]:
    done = 0
    for start, end in bare_links(text):
        yield text[done:start]
        yield from _link(text[start:end], [])
        done = end
    yield text[done:]
