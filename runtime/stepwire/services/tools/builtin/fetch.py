"""HTTP, to the hosts that the graph names and no others."""

from __future__ import annotations

import logging
import re
import ssl
import time
import zlib
from contextlib import aclosing
from email.utils import parsedate_to_datetime
from functools import cache, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from pydantic_core import from_json

from stepwire.errors import Failure
from stepwire.services.rate_limits import within_rate_limit
from stepwire.services.service import Attempt
from stepwire.services.tools import printing
from stepwire.services.tools.builtin.hosts import refusal
from stepwire.services.tools.faults import passing_status
from stepwire.services.turns import TOOL_CONNECTIONS
from stepwire.values import Json

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10

# httpx logs each address, and a tool's can hold a secret.
logging.getLogger("httpx").addFilter(lambda _: printing.current.get() is None)


@cache
def _certificates() -> ssl.SSLContext:
    """Loading them holds up the event loop, so it is not done again for each run's client."""
    return httpx.create_ssl_context()


def _new_client() -> httpx.AsyncClient:
    """Runs share it, so it keeps no cookies. Its pool has no limit, because calls queue in `TOOL_CONNECTIONS`."""
    return httpx.AsyncClient(
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=None,
        headers={"User-Agent": "Stepwire"},
        limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        verify=_certificates(),
    )


async def fetch(
    attempt: Attempt, method: str, url: str, query: dict[str, Any] | None, headers: dict[str, str] | None, body: Any
) -> Json:
    client = attempt.services.resource(_new_client)
    if any(name.strip().lower() == "host" for name in headers or ()):
        raise Failure("arguments", "The Host header cannot be set: it would choose another site.")
    try:
        address = httpx.URL(url.strip())
        address = address.copy_merge_params(query) if query else address
        content: dict[str, Any] = {"content": body} if isinstance(body, str) else {"json": body}
        request = client.build_request(method, address, headers=headers, **content)
    except (httpx.InvalidURL, ValueError) as error:
        raise Failure("arguments", f"The request cannot be made: {error}") from None
    if refused := refusal(request.url, attempt.call.program.access.hosts):
        raise Failure("arguments", refused)

    async def notice_sending(event: str, info: dict[str, Any]) -> None:
        if event.endswith(".send_request_headers.started") and info["request"].method != b"CONNECT":  # To a proxy.
            attempt.waiting_for = ""

    request.extensions["trace"] = notice_sending
    send = partial(_send, client, request, list(headers or ()), attempt)
    return await within_rate_limit(request.url.netloc.decode(), attempt, send)


async def _send(client: httpx.AsyncClient, request: httpx.Request, own_headers: list[str], attempt: Attempt) -> Json:
    async with TOOL_CONNECTIONS.turn(attempt):
        attempt.waiting_for = f"a connection to {request.url.host}"
        try:
            return await _follow(client, request, own_headers, attempt)
        except Failure as failure:
            # An error status is the server's own word on the outcome. After any other fault, there is none.
            if request.method != "GET" and not attempt.waiting_for and "status" not in failure.detail:
                failure.detail["may_have_acted"] = True
            raise


async def _follow(client: httpx.AsyncClient, request: httpx.Request, own_headers: list[str], attempt: Attempt) -> Json:
    """Send the request, and those that it is redirected to as far as the graph's hosts allow."""
    method = request.method
    for _ in range(MAX_REDIRECTS + 1):
        request.headers["Accept-Encoding"] = "gzip"
        try:
            async with aclosing(await client.send(request, stream=True)) as response:
                if (following := response.next_request) is None:
                    return await _answer(response, attempt)
        except Failure as failure:
            if request.method != method:  # The server took the request, and it is the page after it that failed.
                failure.detail["may_have_acted"] = True
            raise
        except httpx.TransportError as error:
            passing = not isinstance(error, httpx.LocalProtocolError)
            if not passing:
                attempt.waiting_for = "headers that can be written"
            reason = str(error) or type(error).__name__
            raise Failure("tool", f"The request to {request.url.host} failed: {reason}", passing=passing) from None
        if refused := refusal(following.url, attempt.call.program.access.hosts):
            raise Failure("tool", f"The server answered with a redirect. {refused}")
        if following.url.netloc != request.url.netloc or following.url.scheme not in (request.url.scheme, "https"):
            for name in own_headers:  # They may hold a key that was meant for the first site alone.
                following.headers.pop(name, None)
        request = following
    raise Failure("tool", f"The address redirects more than {MAX_REDIRECTS} times.")


async def _content(response: httpx.Response) -> bytearray:
    """Unpacked here, because httpx unpacks each piece whole, however large it turns out."""
    data = bytearray()
    packed = any(name in response.headers.get("content-encoding", "").lower() for name in ("gzip", "deflate"))
    unpacker = zlib.decompressobj(zlib.MAX_WBITS + 32)  # With either header.
    async for piece in response.aiter_raw():
        try:
            data += unpacker.decompress(piece, MAX_BYTES + 1 - len(data)) if packed else piece
        except zlib.error as error:
            raise Failure("tool", f"The response says that it is compressed, but is not: {error}.") from None
        if max(len(data), response.num_bytes_downloaded) > MAX_BYTES:
            raise Failure("tool", f"The response is larger than {MAX_BYTES:,} bytes.")
    return data


def _seconds_until(retry_after: str) -> float | None:
    """The header holds seconds or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", retry_after):
        return float(retry_after)
    try:
        return max(parsedate_to_datetime(retry_after).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None


async def _answer(response: httpx.Response, attempt: Attempt) -> Json:
    text = (await _content(response)).decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not response.is_success:
        status = response.status_code
        said = attempt.services.secrets.hide(text)[:500].strip()
        message = f"{response.url.host} answered {status} {response.reason_phrase}. {said}".strip()
        retry_after = _seconds_until(response.headers.get("retry-after", ""))
        raise Failure("tool", message, passing=passing_status(status), retry_after=retry_after, status=status)
    if "\0" in text:
        raise Failure("tool", f"The response is not text but {kind or 'binary data'}.")
    try:
        return from_json(text) if text and kind.endswith(("/json", "+json")) else text
    except ValueError as error:
        raise Failure("tool", f"The response says that it is JSON, but is not: {error}.") from None
