"""HTTP, to the hosts that the graph names and no others."""

from __future__ import annotations

import logging
import zlib
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any

import httpx
from pydantic_core import from_json

from stepwire.errors import ErrorDetail, Failure
from stepwire.services.service import Attempt
from stepwire.services.tools import printing
from stepwire.services.tools.builtin.hosts import refusal
from stepwire.services.tools.faults import passing_status
from stepwire.values import Json

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 10

# httpx logs each address, and a tool's can hold a secret.
logging.getLogger("httpx").addFilter(lambda _: printing.current.get() is None)


def _new_client() -> httpx.AsyncClient:
    """Runs share it, so it keeps no cookies."""
    jar = CookieJar(DefaultCookiePolicy(allowed_domains=[]))
    return httpx.AsyncClient(cookies=jar, timeout=None, headers={"User-Agent": "Stepwire"})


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
    acted: ErrorDetail = {} if method == "GET" else {"may_have_acted": True}
    for redirects in range(MAX_REDIRECTS + 1):
        request.headers["Accept-Encoding"] = "gzip"
        if refused := refusal(request.url, attempt.call.program.access.hosts):
            if redirects:
                raise Failure("tool", f"The server answered with a redirect. {refused}", **acted)
            raise Failure("arguments", refused)
        try:
            response = await client.send(request, stream=True)
            try:
                if response.next_request is None:
                    return await _answer(response, attempt)
            except Failure as failure:
                failure.detail |= acted if response.is_success else {}
                raise
            finally:
                await response.aclose()
        except httpx.TransportError as error:
            passing = not isinstance(error, httpx.LocalProtocolError)
            reason = str(error) or type(error).__name__
            lost = Failure("tool", f"The request to {request.url.host} failed: {reason}", passing=passing)
            lost.detail |= acted if isinstance(error, httpx.ReadError | httpx.RemoteProtocolError) else {}
            raise lost from None
        following = response.next_request
        if following.url.netloc != request.url.netloc or following.url.scheme not in (request.url.scheme, "https"):
            for name in headers or ():  # They may hold a key that was meant for the first site alone.
                following.headers.pop(name, None)
        request = following
    raise Failure("tool", f"The address redirects more than {MAX_REDIRECTS} times.", **acted)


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


async def _answer(response: httpx.Response, attempt: Attempt) -> Json:
    text = (await _content(response)).decode(response.encoding or "utf-8", errors="replace").removeprefix("\ufeff")
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if not response.is_success:
        status, wait = response.status_code, response.headers.get("retry-after", "")
        said = attempt.services.secrets.hide(text)[:500].strip()
        message = f"{response.url.host} answered {status} {response.reason_phrase}. {said}".strip()
        retry_after = float(wait) if wait.isdecimal() else None
        raise Failure("tool", message, passing=passing_status(status), retry_after=retry_after, status=status)
    if "\0" in text:
        raise Failure("tool", f"The response is not text but {kind or 'binary data'}.")
    try:
        return from_json(text) if text and kind.endswith(("/json", "+json")) else text
    except ValueError as error:
        raise Failure("tool", f"The response says that it is JSON, but is not: {error}.") from None
