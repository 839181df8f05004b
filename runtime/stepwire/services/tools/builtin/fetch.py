"""HTTP, to the hosts that the graph names and no others."""

from __future__ import annotations

import asyncio
import logging
import socket
import ssl
from contextlib import aclosing
from functools import cache, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from stepwire.errors import Failure
from stepwire.files import files_of
from stepwire.services.rate_limits import within_rate_limit
from stepwire.services.service import Attempt
from stepwire.services.tools import printing
from stepwire.services.tools.builtin.hosts import is_named, is_public, not_public, refusal
from stepwire.services.tools.builtin.http_bodies import SendAs, body_arguments, fields_of
from stepwire.services.tools.builtin.http_replies import Wanted, reply_of
from stepwire.services.tools.threads import in_thread
from stepwire.services.turns import TOOL_CONNECTIONS
from stepwire.values import Json
from stepwire.values.files import files_in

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
    attempt: Attempt,
    method: str,
    url: str,
    query: dict[str, Json] | None,
    headers: dict[str, str] | None,
    body: Json,
    send_as: SendAs | None,
    wanted: Wanted,
) -> Json:
    client = attempt.services.resource(_new_client)
    if any(name.strip().lower() == "host" for name in headers or ()):
        raise Failure("arguments", "The Host header cannot be set: it would choose another site.")

    def build() -> httpx.Request:
        sent = httpx.Headers(headers)
        content = body_arguments(body, send_as, sent, files_of(attempt.call))
        request = client.build_request(method, _with_query(httpx.URL(url.strip()), query), headers=sent, **content)
        request.read()  # So that it can be sent again, after a redirect or a rate limit.
        return request

    try:
        with attempt.not_yet_sent("its files"):
            request = await in_thread(build).result() if any(files_in(body)) else build()
    except (httpx.InvalidURL, ValueError) as error:
        raise Failure("arguments", f"The request cannot be made: {error}") from None
    if refused := refusal(request.url, attempt.call.program.access.hosts):
        raise Failure("arguments", refused)
    send = partial(_send, client, request, list(headers or ()), wanted, attempt)
    return await within_rate_limit(request.url.netloc.decode(), attempt, send)


def _with_query(url: httpx.URL, query: dict[str, Json] | None) -> httpx.URL:
    """The address keeps its own query as it is written, since that may be signed."""
    added = urlencode(fields_of(query or {}), doseq=True, quote_via=quote).encode()
    return url.copy_with(query=b"&".join(filter(None, (url.query, added)))) if added else url


async def _send(
    client: httpx.AsyncClient, request: httpx.Request, own_headers: list[str], wanted: Wanted, attempt: Attempt
) -> Json:
    async with TOOL_CONNECTIONS.turn(attempt):
        attempt.waiting_for = f"a connection to {request.url.host}"
        try:
            return await _follow(client, request, own_headers, wanted, attempt)
        except Failure as failure:
            # An error status is the server's own word on the outcome. After any other fault, there is none.
            if request.method != "GET" and not attempt.waiting_for and "status" not in failure.detail:
                failure.detail["may_have_acted"] = True
            raise


async def _follow(
    client: httpx.AsyncClient, request: httpx.Request, own_headers: list[str], wanted: Wanted, attempt: Attempt
) -> Json:
    """Send the request, and those that it is redirected to as far as the graph's hosts allow."""
    method, hosts = request.method, attempt.call.program.access.hosts
    for _ in range(MAX_REDIRECTS + 1):
        request.headers["Accept-Encoding"] = "gzip"
        must_be_public = not is_named(request.url, hosts)
        request.extensions["trace"] = _Watcher(request.url, must_be_public, attempt)
        try:
            if must_be_public:
                await _require_public(request.url)
            async with aclosing(await client.send(request, stream=True)) as response:
                if (following := response.next_request) is None:
                    return await reply_of(response, wanted, attempt)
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
        if refused := refusal(following.url, hosts):
            raise Failure("tool", f"The server answered with a redirect. {refused}")
        if following.url.netloc != request.url.netloc or following.url.scheme not in (request.url.scheme, "https"):
            for name in own_headers:  # They may hold a key that was meant for the first site alone.
                following.headers.pop(name, None)
        request = following
    raise Failure("tool", f"The address redirects more than {MAX_REDIRECTS} times.")


async def _require_public(url: httpx.URL) -> None:
    try:
        found = await asyncio.get_running_loop().getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise Failure("tool", f"The host {url.host} cannot be found: {error}", passing=True) from None
    if not all(is_public(str(address[0])) for *_, address in found):
        raise Failure("arguments", not_public(url))


class _Watcher:
    """Follows one request's connection, through httpx's trace of it."""

    def __init__(self, url: httpx.URL, must_be_public: bool, attempt: Attempt) -> None:
        self._url, self._must_be_public, self._attempt = url, must_be_public, attempt

    async def __call__(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith(".send_request_headers.started") and info["request"].method != b"CONNECT":  # To a proxy.
            self._attempt.waiting_for = ""
        elif event == "connection.connect_tcp.started" and info["host"] != self._url.raw_host.decode():
            self._must_be_public = False  # It is the user's own proxy.
        elif event == "connection.connect_tcp.complete" and self._must_be_public:
            # A name may point elsewhere now than when it was looked up. Nothing has been sent yet.
            stream = info["return_value"]
            if not is_public(stream.get_extra_info("server_addr")[0]):
                await stream.aclose()
                raise Failure("arguments", not_public(self._url))
