"""A connection to an MCP server, from its start to its end, over stdio, streamable HTTP or the older SSE transport."""

from __future__ import annotations

import asyncio
import logging
import os
import shutil
import sysconfig
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import anyio
import httpx2
from jsonschema.validators import validator_for
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.oauth import OAuthError
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from referencing import Registry

from stepwire.errors import Failure, suggestion
from stepwire.files import files_of
from stepwire.services.tools.faults import passing_status
from stepwire.services.tools.mcp_sign_in import signed_in
from stepwire.services.tools.mcp_values import result_value, with_files_sent
from stepwire.services.tools.threads import Outcome, in_thread
from stepwire.services.turns import TOOL_CONNECTIONS
from stepwire.values import Json
from stepwire.values.files import files_in

if TYPE_CHECKING:
    from stepwire.graph.model import McpServer
    from stepwire.services.secrets import Secrets
    from stepwire.services.service import Attempt

MAX_PAGES = 100
_LAST_LINES = 12
_LARGEST = 2**26
"""The bytes of one message."""

# Its faults become the step's error. Its log would repeat them with no secrets hidden.
logging.getLogger("mcp").addHandler(logging.NullHandler())
logging.getLogger("mcp").propagate = False


class Connection:
    """A task of its own holds the client open, because anyio wants a context left by the task that entered it."""

    def __init__(self, name: str, settings: McpServer, folder: Path, secrets: Secrets) -> None:
        self._name, self._settings, self._folder, self._secrets = name, settings, folder, secrets
        self.ready = asyncio.Event()
        self.tools: dict[str, types.Tool] = {}
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._error: BaseException | None = None
        self._stdout: Any = None
        self._stderr: deque[str] = deque(maxlen=_LAST_LINES)
        self._stderr_reader: Outcome[None] | None = None
        self._refusal: int | None = None
        """The HTTP status of the last request, if it was an error."""
        self.task = asyncio.create_task(self._live())

    @property
    def open(self) -> bool:
        exited = self._stdout is not None and not self._stdout.statistics().open_send_streams
        return not (exited or self._scope.cancel_called)

    def close(self) -> None:
        self._scope.cancel()

    async def started(self) -> None:
        await self.ready.wait()
        if self._client is None:
            raise await self._lost(self._error, "could not be reached" if self._settings.url else "did not start")

    async def _live(self) -> None:
        try:
            with self._scope:
                await (self._serve_over_http() if self._settings.url else self._serve(self._stdio()))
        except Exception as error:
            self._error = error
        finally:
            self.close()
            self.ready.set()

    async def _serve(self, transport: Any) -> None:
        async with Client(transport, cache=None) as client:
            await self._list(client)
            self._client = client
            self.ready.set()
            await anyio.sleep_forever()

    async def _serve_over_http(self) -> None:
        """As the specification has it, a server that turns streamable HTTP away may speak the older transport."""
        try:
            await self._serve(self._http(legacy=False))
        except Exception:
            if self._client or self._refusal not in (400, 404, 405):
                raise
            await self._serve(self._http(legacy=True))

    @asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        settings, fill = self._settings, self._secrets.fill
        command = self._portable(fill(settings.command or ""))
        env = {name: fill(value) for name, value in settings.env.items()}
        # This Python's own programs come first, so that `python` and a pip-installed server need no activation.
        path = env.get("PATH") or os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        program = shutil.which(command if Path(command).name == command else self._folder / command, path=path)
        if program is None:
            hint = "Put its arguments in args." if " " in command else "Install it, or give its full path."
            raise Failure("tool", f"The MCP server '{self._name}' needs the program '{command}', not found. {hint}")
        args = [self._portable(fill(word)) for word in settings.args]
        server = StdioServerParameters(command=str(program), args=args, env=env, cwd=self._folder)
        reading, writing = os.pipe()
        self._stderr_reader = in_thread(partial(self._keep_last_lines, reading))
        with os.fdopen(writing, "w") as log:
            async with stdio_client(server, log) as streams:
                log.close()
                self._stdout = streams[0]
                yield streams

    def _portable(self, word: str) -> str:
        """A graph made on Windows names its scripts with backslashes."""
        other = word.replace("\\", os.sep)
        return other if os.path.exists(self._folder / other) else word  # noqa: PTH110

    def _keep_last_lines(self, descriptor: int) -> None:
        with os.fdopen(descriptor, encoding="utf-8", errors="replace") as log:
            while line := log.readline(10_000):
                self._stderr.append(line)

    @asynccontextmanager
    async def _http(self, legacy: bool) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST" or legacy:
                self._refusal = response.status_code if response.is_error else None

        url = self._secrets.fill(self._settings.url or "")
        headers = httpx2.Headers({name: self._secrets.fill(value) for name, value in self._settings.headers.items()})
        auth = None if "authorization" in headers else await signed_in(url)
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=20)  # Calls queue in TOOL_CONNECTIONS.
        hooks = {"response": [note_status]}
        http = httpx2.AsyncClient(headers=headers, auth=auth, timeout=None, limits=pool, event_hooks=hooks)
        if legacy:
            async with sse_client(
                url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: http,
                max_sse_event_size=_LARGEST,
            ) as streams:
                yield streams
        else:
            async with http, streamable_http_client(url, http_client=http, max_sse_event_size=_LARGEST) as streams:
                yield streams

    async def _list(self, client: Client) -> None:
        tools: dict[str, types.Tool] = {}
        cursor = None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor):
                break
        self.tools = tools

    async def tool(self, name: str) -> types.Tool:
        if name not in self.tools and self._client:
            with suppress(MCPError):
                await self._list(self._client)  # A server may add tools as it runs.
        if name not in self.tools:
            hint = suggestion(name, self.tools) or f" Its tools are: {', '.join(self.tools)}."
            raise Failure("tool", f"The MCP server '{self._name}' has no tool '{name}'.{hint}")
        return self.tools[name]

    async def call(self, name: str, args: dict[str, Json], attempt: Attempt) -> Json:
        async def report(progress: float, total: float | None, message: str | None) -> None:
            attempt.alive()
            attempt.progress(self._secrets.hide(message or "Working"), int(progress), int(total or 0))

        tool, files = await self.tool(name), files_of(attempt.call)
        assert self._client is not None
        try:
            async with AsyncExitStack() as stack:
                if any(files_in(args)):
                    folder = None if self._settings.url else Path(stack.enter_context(TemporaryDirectory()))
                    args = await in_thread(partial(with_files_sent, args, tool.input_schema, files, folder)).result()
                _check(args, tool.input_schema)
                if self._settings.url:
                    await stack.enter_async_context(TOOL_CONNECTIONS.turn(attempt))
                result = await self._client.call_tool(name, args, progress_callback=report)
        except OAuthError as error:
            raise await self._lost(error, "refused the call") from None
        except MCPError as error:
            forgotten = self._refusal == 404  # The server has restarted, and does not know this session.
            if error.code == types.CONNECTION_CLOSED or forgotten:
                failure = await self._lost(error, "stopped during the call")
                if not forgotten:
                    failure.detail["may_have_acted"] = True
                raise failure from None
            kind = "arguments" if error.code == types.INVALID_PARAMS else "tool"
            message = f"The MCP server '{self._name}' answered: {error.message}{self._status()}"
            raise Failure(kind, message, passing=passing_status(self._refusal)) from None
        if result.is_error:
            texts = [part.text for part in result.content if isinstance(part, types.TextContent)]
            raise Failure("tool", "\n".join(texts) or "The tool failed and gave no reason.")
        return await in_thread(partial(result_value, result, tool, files)).result()

    def _status(self) -> str:
        return f" (HTTP {self._refusal})" if self._refusal else ""

    async def _lost(self, error: BaseException | None, what: str) -> Failure:
        self.close()
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Failure):
            return error
        if self._stderr_reader:
            with anyio.move_on_after(1):
                await self._stderr_reader.result()
        reason = f": {str(error).rstrip('.') or type(error).__name__}" if error else ""
        said = f" Its last output:\n{''.join(self._stderr).strip()}" if self._stderr else ""
        message = f"The MCP server '{self._name}' {what}{reason}{self._status()}.{said}"
        if self._refusal == 401 or isinstance(error, OAuthError):
            remedy = (
                f"Sign in from the studio or with `stepwire sign-in GRAPH {self._name}`, or send a token in headers."
            )
            return Failure("tool", f"{message} {remedy}")
        return Failure("tool", message, passing=self._refusal != 403)


def _check(args: dict[str, Json], schema: dict[str, Json]) -> None:
    try:
        # With a registry of its own, the validator fetches nothing that the schema refers to.
        errors = list(validator_for(schema)(schema, registry=Registry()).iter_errors(args))
    except Exception:
        return  # The schema is at fault, so the server must judge.
    if errors:
        places = [f"{'.'.join(map(str, error.path))}: " if error.path else "" for error in errors]
        faults = "; ".join(place + error.message for place, error in zip(places[:10], errors, strict=False))
        raise Failure("arguments", f"The arguments do not fit: {faults}.")
