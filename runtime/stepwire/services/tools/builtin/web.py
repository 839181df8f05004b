"""The HTTP tools as a picker or a model sees them. httpx is imported only for a real call."""

from __future__ import annotations

from typing import Any, Literal

from stepwire.services.service import Attempt
from stepwire.services.tools.declare import idempotent
from stepwire.values import Json


@idempotent
async def http_get(
    attempt: Attempt, url: str, query: dict[str, Any] | None = None, headers: dict[str, str] | None = None
) -> Json:
    """Fetch a web address, and give its JSON or its text.

    Args:
        url: The address, beginning with https:// or http://.
        query: Parameters to add to the address.
        headers: Headers to send.
    """
    return await http_request(attempt, "GET", url, query, headers)


async def http_request(
    attempt: Attempt,
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    url: str,
    query: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    body: Any = None,
) -> Json:
    """Send an HTTP request, and give the JSON or the text of the response.

    Args:
        method: The HTTP method.
        url: The address, beginning with https:// or http://.
        query: Parameters to add to the address.
        headers: Headers to send.
        body: Text is sent as it is, and any other value as JSON.
    """
    from stepwire.services.tools.builtin.fetch import fetch

    return await fetch(attempt, method, url, query, headers, body)
