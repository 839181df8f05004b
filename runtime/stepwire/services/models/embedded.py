"""The embedded model, as the run sees it: a host process, shared by all runs, that speaks chat completions."""

from __future__ import annotations

import asyncio
import atexit
import json
import re
from pathlib import Path
from typing import NamedTuple

from stepwire.child_process import start_module
from stepwire.errors import Failure
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.dialect import Abilities
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.reply import Chunk, Take
from stepwire.services.service import Attempt
from stepwire.services.turns import Turns
from stepwire.settings import LOCAL
from stepwire.values import Json
from stepwire.values.messages import parts_of

CONTEXT_TOKENS = 8192
DEFAULTS = {"temperature": 0.2, "max_tokens": 1024}
"""A small model can ramble until its context is full, which would take minutes."""
_SPECIAL_TOKEN = re.compile(r"<(?=\||end_of_utterance>|__media)")


def local_source(model: str, folder: Path | None = None) -> str:
    """An absolute path, if the name leads to one from the graph's folder or the current one; else a repository."""
    name = model.removeprefix(LOCAL)
    paths = (base / Path(name).expanduser() for base in (folder, Path.cwd()) if base and name)
    found = next((path for path in paths if path.exists()), None)
    if found is None and Path(name).is_absolute():
        raise Failure("model", f"There is no file or folder '{name}'.")
    return str(found.absolute()) if found else name


class _Server(NamedTuple):
    url: str
    key: str
    sees: bool


class _Host:
    def __init__(self, source: str, context_tokens: int) -> None:
        self.process = start_module("stepwire.services.models.host", source, str(context_tokens), quiet=True)
        self.server = Preparation(self._listen)
        self.waiting = 0

    def _listen(self, report: Report) -> _Server:
        assert self.process.stdout
        with self.process.stdout as lines:
            for message in map(json.loads, lines):
                if "ready" in message:
                    return _Server(**message["ready"])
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


async def _server(endpoint: Endpoint, attempt: Attempt) -> _Server:
    source = local_source(endpoint.profile.model, attempt.call.program.folder)
    context_tokens = endpoint.profile.context_tokens or CONTEXT_TOKENS
    host = _hosts.get((source, context_tokens))
    if host is None or host.process.poll() is not None:
        if host:
            host.end()
        host = _hosts[source, context_tokens] = _Host(source, context_tokens)
    host.waiting += 1
    try:
        return await host.server.result(attempt)
    except asyncio.CancelledError:
        if host.waiting == 1:
            host.end()  # A stop also stops the download.
        raise
    finally:
        host.waiting -= 1


async def embedded_abilities(endpoint: Endpoint, attempt: Attempt) -> Abilities:
    profile, server = endpoint.profile, await _server(endpoint, attempt)
    return Abilities(
        tools=bool(profile.native_tools),
        schema=profile.native_schema is not False,
        any_root=True,
        small="smollm2" in profile.model.lower(),
        origin=endpoint.origin,
        pictures=server.sees,
    )


async def stream_embedded(endpoint: Endpoint, body: dict[str, Json], attempt: Attempt, take: Take) -> None:
    from stepwire.services.models.chat_client import Address, stream_chat

    url, key, _ = await _server(endpoint, attempt)
    headers = {"Authorization": f"Bearer {key}", "Connection": "close"}
    # Progress through a long prompt shows that the model is not silent.
    body = DEFAULTS | body | {"return_progress": True}
    body["messages"] = [message | {"content": _inert(message["content"])} for message in body["messages"]]
    looking = any(part["type"] == "image_url" for message in body["messages"] for part in parts_of(message))

    def take_patiently(chunks: list[Chunk]) -> None:
        """It reports no progress through pictures, which may take minutes, so the clock waits for its first word."""
        nonlocal looking
        take(chunks)
        if looking := looking and all("prompt_progress" in chunk for chunk in chunks):
            attempt.timeout.pause()

    try:
        async with _ONE_AT_A_TIME.turn(attempt):
            take_patiently([])
            await stream_chat(endpoint, Address(f"{url}/v1/chat/completions", key, headers), body, take_patiently)
    except Failure as failure:
        if failure.passing and not failure.detail:
            raise Failure("model", "The embedded model's process ended during the call.", passing=True) from None
        if failure.passing:  # llama.cpp answers 500 to a request that its template or its grammar cannot take.
            raise Failure("model", failure.message, status=400) from None
        raise


def _inert(content: Json) -> Json:
    """llama.cpp would read <|im_end|> in a user's or a tool's text as the end of the turn."""
    if isinstance(content, list):
        return [part | {"text": _inert(part["text"])} if "text" in part else part for part in content]
    return _SPECIAL_TOKEN.sub("<\u200b", content) if isinstance(content, str) else content
