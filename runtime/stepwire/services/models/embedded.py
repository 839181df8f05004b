"""The embedded model, as the run sees it: a host process, shared by all runs, that speaks chat completions.

It is called directly. LiteLLM would add nothing but its import, which takes longer than loading the model.
"""

from __future__ import annotations

import asyncio
import atexit
import json
from collections.abc import AsyncIterator, Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stepwire.child_process import start_module
from stepwire.errors import Failure
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.dialect import Abilities
from stepwire.services.models.reply import Chunk
from stepwire.services.service import Attempt
from stepwire.services.turns import Turns
from stepwire.settings import LOCAL, Profile
from stepwire.values import Json

if TYPE_CHECKING:
    import httpx

CONTEXT_TOKENS = 8192
DEFAULTS = {"temperature": 0.2, "max_tokens": 1024}
"""A small model can ramble until its context is full, which would take minutes."""


def local_source(model: str, folder: Path | None = None) -> str:
    """An absolute path, if the name leads to one from the graph's folder or the current one; else a repository."""
    name = model.removeprefix(LOCAL)
    paths = (base / Path(name).expanduser() for base in (folder, Path.cwd()) if base and name)
    found = next((path for path in paths if path.exists()), None)
    if found is None and Path(name).is_absolute():
        raise Failure("model", f"There is no file or folder '{name}'.")
    return str(found.absolute()) if found else name


class Address(NamedTuple):
    url: str
    key: str


class _Host:
    def __init__(self, source: str, context_tokens: int) -> None:
        self.process = start_module("stepwire.services.models.host", source, str(context_tokens), quiet=True)
        self.address = Preparation(self._listen)
        self.waiting = 0

    def _listen(self, report: Report) -> Address:
        assert self.process.stdout
        with self.process.stdout as lines:
            for message in map(json.loads, lines):
                if "ready" in message:
                    return Address(**message["ready"])
                if "error" in message:
                    self.process.wait()
                    raise Failure("model", message["error"])
                report(*message["progress"])
        code = self.process.wait()
        raise Failure("model", f"The embedded model's process ended (code {code}). It may have run out of memory.")

    def end(self) -> None:
        assert self.process.stdin
        self.process.kill()
        self.process.stdin.close()
        self.process.wait()


_hosts: dict[tuple[str, int], _Host] = {}
_ONE_AT_A_TIME = Turns(lambda: 1, "the embedded model")


@atexit.register
def end_hosts() -> None:
    while _hosts:
        _hosts.popitem()[1].end()


async def _address(source: str, context_tokens: int, attempt: Attempt) -> Address:
    host = _hosts.get((source, context_tokens))
    if host is None or host.process.poll() is not None:
        if host:
            host.end()
        host = _hosts[source, context_tokens] = _Host(source, context_tokens)
    host.waiting += 1
    try:
        return await host.address.result(attempt)
    except asyncio.CancelledError:
        if host.waiting == 1:
            host.end()  # A stop also stops the download.
        raise
    finally:
        host.waiting -= 1


class Embedded:
    @cached_property
    def _client(self) -> httpx.AsyncClient:
        import httpx

        # llama.cpp closes a connection after a stream without saying so.
        return httpx.AsyncClient(timeout=None, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))

    async def abilities(self, name: str, profile: Profile, attempt: Attempt) -> Abilities:
        small = "smollm2" in profile.model.lower()
        return Abilities(bool(profile.native_tools), profile.native_schema is not False, any_root=True, small=small)

    async def stream(
        self, name: str, profile: Profile, body: dict[str, Json], attempt: Attempt, take: Callable[[Chunk], None]
    ) -> None:
        import httpx

        source = local_source(profile.model, attempt.call.program.folder)
        address = await _address(source, profile.context_tokens or CONTEXT_TOKENS, attempt)
        # Progress through a long prompt shows that the model is not silent.
        body = DEFAULTS | body | {"stream": True, "stream_options": {"include_usage": True}, "return_progress": True}
        body["messages"] = [message | {"content": _inert(message["content"])} for message in body["messages"]]
        url, headers = f"{address.url}/v1/chat/completions", {"Authorization": f"Bearer {address.key}"}
        try:
            async with (
                _ONE_AT_A_TIME.turn(attempt),
                self._client.stream("POST", url, json=body, headers=headers) as response,
            ):
                if response.is_error:
                    raise _failure(name, json.loads(await response.aread())["error"])
                async for line in _lines(response):
                    if line.startswith(b"data: {"):
                        chunk = json.loads(line.removeprefix(b"data: "))
                        if "error" in chunk:
                            raise _failure(name, chunk["error"])
                        take(chunk)
        except httpx.TransportError:
            raise Failure("model", "The embedded model's process ended during the call.", passing=True) from None

    async def aclose(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()


async def _lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """httpx's own lines also end at U+2028, which JSON may hold."""
    rest = b""
    async for piece in response.aiter_bytes():
        *lines, rest = (rest + piece).split(b"\n")
        for line in lines:
            yield line


def _inert(content: Json) -> Json:
    """llama.cpp would read <|im_end|> in a user's or a tool's text as the end of the turn."""
    return content.replace("<|", "<\u200b|") if isinstance(content, str) else content


def _failure(name: str, error: Json) -> Failure:
    if error.get("type") == "exceed_context_size_error":
        return Failure("model", f"{name}: {error['message']}", overflow=True)
    return Failure("model", f"{name}: {error['message']}", status=400)
