"""The embedded model, as the run sees it: a host process, shared by all runs, that speaks chat completions.

It is called directly. LiteLLM would add nothing but its import, which takes longer than loading the model.
"""

from __future__ import annotations

import asyncio
import atexit
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from stepwire.errors import Failure
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.completions import Completions, ServerError
from stepwire.services.models.dialect import Abilities
from stepwire.services.service import Attempt
from stepwire.settings import LOCAL, Profile
from stepwire.values import Json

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


class _Host:
    def __init__(self, source: str, context_tokens: int) -> None:
        # -P keeps files in the current folder from standing in for libraries.
        command = [sys.executable, "-P", "-m", "stepwire.services.models.host", source, str(context_tokens)]
        pipe, hidden = subprocess.PIPE, getattr(subprocess, "CREATE_NO_WINDOW", 0)
        self.process = subprocess.Popen(
            command,
            stdin=pipe,
            stdout=pipe,
            stderr=subprocess.DEVNULL,
            creationflags=hidden,
        )
        self.address = Preparation(self._listen)
        self.waiting = 0

    def _listen(self, report: Report) -> Json:
        assert self.process.stdout
        with self.process.stdout as lines:
            for message in map(json.loads, lines):
                if "ready" in message:
                    return message["ready"]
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


@atexit.register
def end_hosts() -> None:
    while _hosts:
        _hosts.popitem()[1].end()


async def _address(source: str, context_tokens: int, attempt: Attempt) -> Json:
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
    def __init__(self) -> None:
        self._turn = asyncio.Lock()

    async def abilities(self, name: str, profile: Profile, attempt: Attempt) -> Abilities:
        small = "smollm2" in profile.model.lower()
        return Abilities(bool(profile.native_tools), profile.native_schema is not False, any_root=True, small=small)

    async def stream(
        self, name: str, profile: Profile, body: Json, attempt: Attempt, take: Callable[[Json], None]
    ) -> None:
        source = local_source(profile.model, attempt.call.program.folder)
        address = await _address(source, profile.context_tokens or CONTEXT_TOKENS, attempt)
        # Progress through a long prompt shows that the model is not silent.
        body = DEFAULTS | body | {"return_progress": True}
        body["messages"] = [message | {"content": _inert(message["content"])} for message in body["messages"]]
        with attempt.untimed():
            await self._turn.acquire()
        try:
            await Completions(own_server=True).stream(f"{address['url']}/v1", address["key"], body, take)
        except ServerError as error:
            raise _failure(name, error) from None
        finally:
            self._turn.release()


def _inert(content: Json) -> Json:
    """llama.cpp would read <|im_end|> in a user's or a tool's text as the end of the turn."""
    return content.replace("<|", "<\u200b|") if isinstance(content, str) else content


def _failure(name: str, error: ServerError) -> Failure:
    if error.status_code is None:
        return Failure("model", "The embedded model's process ended during the call.", passing=True)
    overflow = error.details.get("type") == "exceed_context_size_error"
    return Failure("model", f"{name}: {error.message}", **({"overflow": True} if overflow else {"status": 400}))
