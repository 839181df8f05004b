"""A connection to an MCP server, from its start to its end, over stdio or streamable HTTP."""

from __future__ import annotations

import asyncio
import logging
import os
import shutil
import sysconfig
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio
import httpx2
from jsonschema.validators import validator_for
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client
from pydantic_core import from_json
from referencing import Registry

from stepwire.errors import Failure, suggestion
from stepwire.services.tools.faults import passing_status
from stepwire.services.tools.threads import Outcome, in_thread
from stepwire.services.turns import TOOL_CONNECTIONS
from stepwire.values import Json, check_items

if TYPE_CHECKING:
    from stepwire.graph.model import McpServer
    from stepwire.services.secrets import Secrets
    from stepwire.services.service import Attempt

MAX_PAGES = 100
_LAST_LINES = 12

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
                async with Client(self._http() if self._settings.url else self._stdio(), cache=None) as client:
                    await self._list(client)
                    self._client = client
                    self.ready.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self._error = error
        finally:
            self.close()
            self.ready.set()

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
    async def _http(self) -> AsyncIterator[Any]:
        async def note_status(response: httpx2.Response) -> None:
            if response.request.method == "POST":
                self._refusal = response.status_code if response.is_error else None

        fill = self._secrets.fill
        headers = {name: fill(value) for name, value in self._settings.headers.items()}
        pool = httpx2.Limits(max_connections=None, max_keepalive_connections=20)  # Calls queue in TOOL_CONNECTIONS.
        async with (
            httpx2.AsyncClient(
                headers=headers, timeout=None, limits=pool, event_hooks={"response": [note_status]}
            ) as http,
            streamable_http_client(fill(self._settings.url or ""), http_client=http, max_sse_event_size=2**26) as found,
        ):
            yield found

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
            attempt.progress(self._secrets.hide(message or ""), int(progress), int(total or 0))

        tool = await self.tool(name)
        _check(args, tool.input_schema)
        assert self._client is not None
        try:
            async with TOOL_CONNECTIONS.turn(attempt) if self._settings.url else nullcontext():
                result = await self._client.call_tool(name, args, progress_callback=report)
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
        return _value(result, tool)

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
        return Failure("tool", message, passing=self._refusal not in (401, 403))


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


def _value(result: types.CallToolResult, tool: types.Tool) -> Json:
    if (structured := result.structured_content) is not None:
        # The protocol wants an object, so servers wrap any other value in one.
        wrapped = isinstance(structured, dict) and list((tool.output_schema or {}).get("properties", ())) == ["result"]
        return structured.get("result") if wrapped else structured
    parts = [
        _parsed(part.text) if isinstance(part, types.TextContent) else part.model_dump(mode="json", exclude_none=True)
        for part in result.content
    ]
    return parts[0] if len(parts) == 1 else parts or None


def _parsed(text: str) -> Json:
    """Most servers send an object or a list as JSON text."""
    with suppress(ValueError):
        if text.lstrip().startswith(("{", "[")):
            check_items(text)
            return from_json(text)
    return text
