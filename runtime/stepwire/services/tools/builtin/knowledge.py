"""The tool that searches the graph's folder."""

from __future__ import annotations

from functools import partial
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Literal

from stepwire.services.search.citations import Hit
from stepwire.services.service import Attempt
from stepwire.services.tools.builtin.files import Count
from stepwire.services.tools.builtin.folder import folder_of, matching_files
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.threads import in_thread

if TYPE_CHECKING:
    from stepwire.services.knowledge.base import KnowledgeBase

_MOST_OF_EARLIER = 2000


@idempotent
async def search_files(
    attempt: Attempt,
    query: str,
    pattern: str = "*",
    limit: Count = 5,
    by: Literal["both", "words"] = "both",
    earlier: str = "",
) -> list[Hit]:
    """Search the folder's documents by words and meaning, and give the best passages, each with a link that cites it.

    Args:
        query: Words or a question.
        pattern: Only paths like this, such as *.md or reports/*.
        limit: The most passages to give.
        by: With words, only passages that share a word with the query are found.
        earlier: What was said just before, for a query that may not name its subject.
    """
    with attempt.untimed():
        base = await in_thread(partial(_knowledge_base, attempt)).result()
    search = partial(base.search, partial(matching_files, base.root, pattern))
    hits = await search(query, limit, by == "both", attempt)
    if not earlier.strip():
        return hits
    # Searched together, a new subject would be drowned by the old one. So each search fills every other place.
    in_context = await search(f"{earlier[-_MOST_OF_EARLIER:]}\n{query}", limit, by == "both", attempt)
    return _in_turns(hits, in_context)[:limit]


def _in_turns(*rankings: list[Hit]) -> list[Hit]:
    passages: dict[tuple[str, str], Hit] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*rankings))):
        passages.setdefault((hit["citation"], hit["text"]), hit)
    return list(passages.values())


def _knowledge_base(attempt: Attempt) -> KnowledgeBase:
    # Not at the top, since merely listing the tools should not load numpy.
    from stepwire.services.knowledge.base import knowledge_base

    return knowledge_base(folder_of(attempt))
