"""The tool that searches the graph's folder."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Literal

from stepwire.services.search.citations import Hit
from stepwire.services.service import Attempt
from stepwire.services.tools.builtin.files import Count
from stepwire.services.tools.builtin.folder import folder_of, matching_files
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.threads import in_thread

if TYPE_CHECKING:
    from stepwire.services.knowledge.base import KnowledgeBase


@idempotent
async def search_files(
    attempt: Attempt, query: str, pattern: str = "*", limit: Count = 5, by: Literal["both", "words"] = "both"
) -> list[Hit]:
    """Search the folder's documents by words and meaning, and give the best passages, each with a link that cites it.

    Args:
        query: Words or a question.
        pattern: Only paths like this, such as *.md or reports/*.
        limit: The most passages to give.
        by: With words, only passages that share a word with the query are found.
    """
    with attempt.untimed():
        base = await in_thread(partial(_knowledge_base, attempt)).result()
    return await base.search(partial(matching_files, base.root, pattern), query, limit, by == "both", attempt)


def _knowledge_base(attempt: Attempt) -> KnowledgeBase:
    # Not at the top, since merely listing the tools should not load numpy.
    from stepwire.services.knowledge.base import knowledge_base

    return knowledge_base(folder_of(attempt))
