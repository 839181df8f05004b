"""A document as *parts*: runs of its passages, each named by a digest of what it holds.

So a file that is renamed, copied, saved unchanged or added to keeps the parts that it had, and their vectors.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from stepwire.services.documents import Document
from stepwire.services.search.passages import Passage, passages
from stepwire.services.search.terms import packed

PART_SIZE = 64


class Placed(NamedTuple):
    page: int | None
    passage: Passage


class Part(NamedTuple):
    digest: str
    passages: bytes
    """For `placed_in`."""
    terms: list[bytes]


def parts_of(document: Document) -> Iterator[Part]:
    unread = set(document.unread_pages)
    found = (
        Placed(number if document.paged else None, passage)
        for number, page in enumerate(document.pages, 1)
        if number not in unread
        for passage in passages(page)
        if any(map(str.isalnum, passage.text))
    )
    while some := list(islice(found, PART_SIZE)):
        data = json.dumps(some, ensure_ascii=False).encode(errors="replace")
        yield Part(hashlib.sha256(data).hexdigest()[:32], data, [packed(one.passage.searched()) for one in some])


def placed_in(data: bytes) -> list[Placed]:
    return [Placed(page, Passage(*passage)) for page, passage in json.loads(data)]
