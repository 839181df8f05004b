"""The one client for every endpoint that speaks chat completions, the embedded model among them.

A reply is always streamed, watched or not: only a stream tells a model that is at work from one that has gone silent.
What a token costs here is mostly the waking of the event loop, so a stream is read in batches.
"""

from __future__ import annotations

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic
from typing import NamedTuple
from urllib.parse import quote, urlsplit

import aiohttp
from pydantic_core import to_json

from stepwire.errors import Failure
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.event_stream import EventStream
from stepwire.services.models.failures import broke_off, provider_failure, unreachable
from stepwire.services.models.network import proxy_for, session, trust_for
from stepwire.services.models.reply import Take
from stepwire.values import Json

_AZURE_VERSION = "2025-02-01-preview"
_END_SECONDS = 0.25
_LONGEST_ERROR = 1 << 16
_PAUSE_SHARE, _SHORTEST_PAUSE, _LONGEST_PAUSE = 0.05, 0.002, 0.05
"""Between two reads, tokens gather for a twentieth of the time that the stream has taken, within these bounds."""

_answered: set[str] = set()
"""The addresses to which a connection may have been kept."""


class Address(NamedTuple):
    url: str
    key: str
    headers: Mapping[str, str]


def address_of(endpoint: Endpoint, key: str) -> Address:
    base, headers = endpoint.address, {"Authorization": f"Bearer {key}"}
    if endpoint.provider == "azure":
        return Address(_azure_url(endpoint), key, {"api-key": key})
    if endpoint.provider == "mistral" and not base.endswith("/v1"):
        base += "/v1"
    if endpoint.provider == "openai" and not endpoint.profile.api_base:
        organization = os.environ.get("OPENAI_ORGANIZATION") or os.environ.get("OPENAI_ORG_ID")
        chosen = {"OpenAI-Organization": organization, "OpenAI-Project": os.environ.get("OPENAI_PROJECT_ID")}
        headers |= {name: value for name, value in chosen.items() if value}
    path, mark, query = base.partition("?")
    return Address(f"{path.rstrip('/').removesuffix('/chat/completions')}/chat/completions{mark}{query}", key, headers)


def _azure_url(endpoint: Endpoint) -> str:
    """The address may be a resource's, or the whole one that Azure's portal shows for a deployment."""
    given = urlsplit(endpoint.address)
    root, _, rest = f"{given.scheme}://{given.netloc}{given.path}".partition("/openai/")
    root = root.rstrip("/").removesuffix("/openai")
    version = endpoint.profile.api_version or os.environ.get("AZURE_API_VERSION") or _AZURE_VERSION
    if rest.startswith("v1") or version in ("v1", "latest", "preview"):
        return f"{root}/openai/v1/chat/completions"
    deployment = rest.split("/")[1] if rest.startswith("deployments/") else quote(endpoint.model.rpartition("/")[2])
    return f"{root}/openai/deployments/{deployment}/chat/completions?{given.query or f'api-version={version}'}"


async def stream_chat(endpoint: Endpoint, address: Address, body: dict[str, Json], take: Take) -> None:
    """Besides the protocol's fields, `body` may have `extra_body` and `extra_headers`, as with LiteLLM."""
    body = dict(body)
    headers = {"Content-Type": "application/json", **address.headers, **body.pop("extra_headers", {})}
    body |= body.pop("extra_body", {})
    async with await _post(endpoint.name, address.url, to_json(body), headers) as response:
        try:
            if response.status >= 300:
                raise provider_failure(endpoint, address.key, response.status, await _text(response), response.headers)
            await _read(response, EventStream(endpoint.name), take)
        except (aiohttp.ClientError, OSError):
            raise broke_off(endpoint.name) from None


async def _post(name: str, url: str, data: bytes, headers: dict[str, str]) -> aiohttp.ClientResponse:
    connections = await session()
    follow = "api-key" not in headers  # On the way to another host, aiohttp leaves only `Authorization` behind.
    try:
        response = await connections.post(
            url, data=data, headers=headers, proxy=proxy_for(url), ssl=trust_for(url), allow_redirects=follow
        )
    except (aiohttp.ClientError, OSError) as error:
        dropped = isinstance(error, aiohttp.ServerDisconnectedError | ConnectionResetError)
        if (dropped or type(error) is aiohttp.ClientOSError) and url in _answered:
            _answered.discard(url)  # Some servers, such as llama.cpp, close a kept connection without saying so.
            return await _post(name, url, data, headers)
        raise connection_failure(name, error) from None
    _answered.add(url)
    return response


def connection_failure(name: str, error: Exception) -> Failure:
    """The library's own words are left out, since they hold the address, which is never recorded."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        remedy = "If your company signs its own, set SSL_CERT_FILE to the file with its certificate."
        return Failure("model", f"The certificate of {name} is not trusted. {remedy}")
    if isinstance(error, aiohttp.ClientHttpProxyError | aiohttp.ClientProxyConnectionError):
        return Failure("model", f"The proxy gave no way to {name}. Check HTTPS_PROXY and NO_PROXY.", passing=True)
    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return Failure("model", f"The endpoint of {name} is not an address such as https://example.com/v1.")
    return unreachable(name)


async def _text(response: aiohttp.ClientResponse) -> str:
    data = b""
    while len(data) < _LONGEST_ERROR and (piece := await response.content.read(_LONGEST_ERROR)):
        data += piece
    return data.decode(errors="replace")


async def _read(response: aiohttp.ClientResponse, events: EventStream, take: Take) -> None:
    began = 0.0
    while piece := await response.content.readany():
        take(events.feed(piece))
        if events.is_done:
            return await _read_to_end(response)
        began = began or monotonic()
        pause = min((monotonic() - began) * _PAUSE_SHARE, _LONGEST_PAUSE)
        if pause >= _SHORTEST_PAUSE and response.connection and (transport := response.connection.transport):
            transport.pause_reading()
            await asyncio.sleep(pause)
            transport.resume_reading()
    take(events.end())


async def _read_to_end(response: aiohttp.ClientResponse) -> None:
    """Only then can the connection serve another call. The reply is whole, whatever the server does now."""
    if not response.content.is_eof():
        with suppress(aiohttp.ClientError, OSError):  # TimeoutError is one too.
            async with asyncio.timeout(_END_SECONDS):
                await response.content.wait_eof()
