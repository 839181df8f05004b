"""Searching the web, through the search providers that LiteLLM knows."""

from __future__ import annotations

import asyncio
import os
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from stepwire.errors import Failure
from stepwire.services.rate_limits import within_rate_limit
from stepwire.services.service import Attempt
from stepwire.services.tools.declare import idempotent
from stepwire.services.tools.faults import passing_status
from stepwire.settings import stored_key

SEARCH_VARIABLES = {
    "searxng": "SEARXNG_API_BASE",
    "tavily": "TAVILY_API_KEY",
    "brave": "BRAVE_API_KEY",
    "exa_ai": "EXA_API_KEY",
    "serper": "SERPER_API_KEY",
    "linkup": "LINKUP_API_KEY",
}
"""The providers that are used as soon as they are set up, in this order."""


class Hit(TypedDict):
    title: str
    url: str
    text: str
    date: str | None


@idempotent
async def web_search(attempt: Attempt, query: str, limit: Annotated[int, Field(ge=1, le=20)] = 5) -> list[Hit]:
    """Search the web, and give the best pages, each with its title, its address and a passage.

    Args:
        query: Words or a question.
        limit: The most pages to give.
    """
    from stepwire.services.models.litellm_route import LITELLM
    from stepwire.services.models.shared_loop import submit

    provider, key = await asyncio.to_thread(_provider)
    for name, value in os.environ.items():  # A provider's error may quote its key.
        if name.startswith(provider.partition("_")[0].upper()) and name.endswith("_KEY") and value:
            attempt.services.secrets.conceal(value)
    if key:
        attempt.services.secrets.conceal(key)
    litellm = await LITELLM.result(attempt)

    async def search() -> list[Hit]:
        try:
            found = await asyncio.wrap_future(submit(litellm.asearch(query, provider, limit, api_key=key)))
        except Exception as error:
            status = getattr(error, "status_code", None)
            message = f"The search with {provider} failed: {str(error)[:500]}"
            raise Failure("tool", message, passing=passing_status(status), status=status) from None
        return [Hit(title=one.title, url=one.url, text=one.snippet, date=one.date) for one in found.results[:limit]]

    return await within_rate_limit(f"search {provider}", attempt, search)


def _provider() -> tuple[str, str | None]:
    """Its name, and its key if that is in the keyring rather than in a variable."""
    chosen = os.environ.get("STEPWIRE_SEARCH", "").strip()
    for name in [chosen] if chosen else SEARCH_VARIABLES:
        if os.environ.get(SEARCH_VARIABLES.get(name, "")):
            return name, None
        if (key := stored_key(name)) or chosen:
            return name, key
    variables = ", ".join(SEARCH_VARIABLES.values())
    remedy = f"Keep a key in the studio's settings or with `stepwire key tavily`, or set one of {variables}."
    raise Failure("tool", f"web_search has no search provider. {remedy}")
