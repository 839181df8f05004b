"""Streams a reply from a server that speaks OpenAI's chat completions."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from functools import cache
from typing import TYPE_CHECKING

from stepwire.services.models.reply import MAX_REPLY_CHARACTERS
from stepwire.values import Json, as_text

if TYPE_CHECKING:
    import ssl

    import httpx

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
_LONGEST_EVENT = 8 * MAX_REPLY_CHARACTERS
_MOST_IDLE = 100


class ServerError(Exception):
    """It has the attributes of LiteLLM's errors. Without a status, the connection failed."""

    def __init__(self, error: Json, status: int | None = None, headers: Mapping[str, str] | None = None) -> None:
        self.details = error if isinstance(error, dict) else {}
        self.message, self.status_code, self.headers = as_text(self.details.get("message", error)), status, headers


class Completions:
    def __init__(self, *, own_server: bool = False) -> None:
        """`own_server` is llama.cpp: no proxy stands before it, and it closes a connection without saying so."""
        self._own_server = own_server
        # A client for each call under way: one pool's work for a request grows with its number of connections.
        self._idle: list[httpx.AsyncClient] = []

    async def stream(self, base: str, key: str, body: Json, take: Callable[[Json], None]) -> None:
        import httpx

        client = self._idle.pop() if self._idle else self._new_client()
        url, headers = f"{base.rstrip('/')}/chat/completions", {"Authorization": f"Bearer {key}"}
        try:
            async with client.stream("POST", url, json=body | STREAMED, headers=headers) as response:
                if response.is_error:
                    raise ServerError(await _refusal(response), response.status_code, response.headers)
                async with aclosing(_events(response)) as events:
                    async for data in events:
                        if data and not data.startswith(b"[DONE]"):
                            take(_chunk(data))
        except (httpx.ConnectError, httpx.UnsupportedProtocol, httpx.InvalidURL):
            raise ServerError("Cannot connect") from None
        except httpx.RequestError as error:
            raise ServerError(f"The connection was lost ({type(error).__name__}).") from None
        finally:
            if self._own_server or len(self._idle) >= _MOST_IDLE:
                await client.aclose()
            else:
                self._idle.append(client)

    async def aclose(self) -> None:
        while self._idle:
            await self._idle.pop().aclose()

    def _new_client(self) -> httpx.AsyncClient:
        import httpx

        if self._own_server:
            return httpx.AsyncClient(timeout=None, trust_env=False, verify=False)  # It speaks plain HTTP.
        return httpx.AsyncClient(timeout=None, verify=certificates(), follow_redirects=True)


@cache
def certificates() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


async def _refusal(response: httpx.Response) -> Json:
    await response.aread()
    try:
        return response.json()["error"]
    except (ValueError, LookupError, TypeError):
        return response.text or f"{response.status_code} {response.reason_phrase}"


async def _events(response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """The data of each server-sent event. httpx's own lines also end at U+2028, which JSON may hold."""
    data, rest = bytearray(), bytearray()
    async for piece in response.aiter_bytes():
        *lines, last = piece.split(b"\n")
        for line in lines:
            rest += line
            if rest.startswith(b"data:"):
                data += rest[5:].strip()
            elif not rest.strip():
                yield bytes(data)
                data.clear()
            rest.clear()
        rest += last
        if len(data) + len(rest) > _LONGEST_EVENT:
            raise ServerError(f"One piece of the reply ran past {_LONGEST_EVENT:,} bytes.", 400)
    yield bytes(data)


def _chunk(data: bytes) -> Json:
    try:
        chunk = json.loads(data)
        error = chunk.get("error")
    except (ValueError, AttributeError):
        raise ServerError(f"A piece of the reply is not a JSON object: {data[:200]!r}", 502) from None
    if error:
        code = error.get("code") if isinstance(error, dict) else None
        raise ServerError(error, code if type(code) is int and code >= 400 else 500)
    return chunk
