"""Listening to what a provider really sends while LiteLLM translates it.

LiteLLM drops keep-alives, reports several error endings as a plain stop, and rewrites error replies. It has no hook for
the bytes that works for every provider, so its one transport is wrapped. A request that was made with no tap
`listening`, such as the user's own, passes through untouched. Tokens that arrive together reach LiteLLM as one.
"""

from __future__ import annotations

import json
import re
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from typing import Any

import httpx

from stepwire.services.models.token_runs import TokenRuns

_ENDING_FIELDS = ("finishReason", "done_reason", "stopReason", "finish_reason", "stop_reason")
"""Gemini's, Ollama's, Bedrock's, OpenAI's and Claude's. The first that is there counts, as vLLM has the last two."""
_REFUSAL = re.compile(rb'"type": ?"refusal", ?"refusal": ?("(?:[^"\\]|\\.)++")')
_KEPT_BYTES = 1 << 14

listening: ContextVar[Tap | None] = ContextVar("listening", default=None)


class Tap:
    """What was heard of the latest reply to one call."""

    def __init__(self, hear: Callable[[bytes], None]) -> None:
        self._hear = hear
        self.streaming = False
        """The reply has begun, so any further request is a callback's."""
        self.path = ""
        self.status: int | None = None
        self.headers: Mapping[str, str] = {}
        self.tail = bytearray()

    def begin(self, request: httpx.Request, response: httpx.Response) -> None:
        self.path, self.status, self.headers = request.url.path, response.status_code, response.headers
        self.tail.clear()

    def add(self, piece: bytes) -> None:
        del self.tail[:-_KEPT_BYTES]
        self.tail += piece
        self._hear(piece)

    def ending(self) -> str | None:
        """The provider's word for why the reply ended. A model's text cannot pass for it, as its quotes are escaped."""
        for field in _ENDING_FIELDS:
            if found := re.findall(rb'"%b": ?"([^"\\]+)"' % field.encode(), self.tail):
                return str(found[-1].decode(errors="replace"))
        return None

    def refusal(self) -> str:
        """From OpenAI's Responses API, whose refusals LiteLLM does not pass on as such."""
        found = self.path.endswith("/responses") and _REFUSAL.search(self.tail)
        return str(json.loads(found[1])) if found else ""


class _Tapped(httpx.AsyncByteStream):
    def __init__(self, stream: Any, tap: Tap) -> None:
        self._stream, self._tap = stream, tap

    async def __aiter__(self) -> AsyncIterator[bytes]:
        runs = TokenRuns()
        async for piece in self._stream:
            self._tap.add(piece)
            yield runs.joined(piece)

    async def aclose(self) -> None:
        await self._stream.aclose()


def install() -> None:
    from litellm.llms.custom_httpx.aiohttp_transport import LiteLLMAiohttpTransport

    send = LiteLLMAiohttpTransport.handle_async_request

    async def send_and_listen(self: LiteLLMAiohttpTransport, request: httpx.Request) -> httpx.Response:
        tap = listening.get()
        if tap is None or tap.streaming:
            return await send(self, request)
        request.headers["Accept-Encoding"] = "identity"
        response = await send(self, request)
        tap.begin(request, response)
        response.stream = _Tapped(response.stream, tap)
        return response

    LiteLLMAiohttpTransport.handle_async_request = send_and_listen  # type: ignore[method-assign]
