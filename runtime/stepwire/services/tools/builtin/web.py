"""The HTTP tools as a picker or a model sees them. httpx is imported only for a real call."""

from __future__ import annotations

from typing import Any, Literal

from stepwire.services.service import Attempt
from stepwire.services.tools.declare import idempotent
from stepwire.values import Json


@idempotent
async def http_get(
    attempt: Attempt,
    url: str,
    query: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    read_as: Literal["text", "file"] | None = None,
    full: bool = False,
) -> Json:
    """Fetch a web address, and give its JSON, its text or the file.

    Args:
        url: The address, beginning with https:// or http://.
        query: Parameters to add to the address.
        headers: Headers to send.
        read_as: With text, a web page or a document comes as clean text. With file, any reply comes as a file.
        full: Give status, url, headers and body, also for a status such as 404.
    """
    return await http_request(attempt, "GET", url, query, headers, read_as=read_as, full=full)


async def http_request(
    attempt: Attempt,
    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"],
    url: str,
    query: dict[str, Any] | None = None,
    headers: dict[str, str] | None = None,
    body: Any = None,
    send_as: Literal["json", "form", "multipart"] | None = None,
    read_as: Literal["text", "file"] | None = None,
    full: bool = False,
) -> Json:
    """Send an HTTP request, and give the response's JSON, text or file.

    Args:
        method: The HTTP method.
        url: The address, beginning with https:// or http://.
        query: Parameters to add to the address.
        headers: Headers to send.
        body: Text or a file is sent as it is, and any other value as JSON, or as multipart if it holds files.
        send_as: How to send an object's fields. A Content-Type header can say so too.
        read_as: With text, a web page or a document comes as clean text. With file, any reply comes as a file.
        full: Give status, url, headers and body, also for a status such as 404.
    """
    from stepwire.services.tools.builtin.fetch import fetch
    from stepwire.services.tools.builtin.http_replies import Wanted

    return await fetch(attempt, method, url, query, headers, body, send_as, Wanted(read_as, full))
