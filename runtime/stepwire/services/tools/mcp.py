"""The tools of MCP servers. A server starts when it is first needed, serves every run, and starts again if it dies."""

from __future__ import annotations

import asyncio
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from stepwire.services.stringified import unstringified
from stepwire.services.tools.sources import scripts_of
from stepwire.services.tools.threads import in_thread
from stepwire.services.tools.tool import Tool, ToolInfo, set_up
from stepwire.values import Json, digest

if TYPE_CHECKING:
    from stepwire.graph.model import McpServer
    from stepwire.graph.program import Program
    from stepwire.services.service import Attempt
    from stepwire.services.tools.mcp_connection import Connection

_CODE = (".py", ".js", ".mjs", ".ts", ".sh")


class Servers:
    def __init__(self) -> None:
        self._servers: dict[tuple[Path, str], Server] = {}

    def server(self, program: Program, name: str) -> Server:
        settings = program.tools[name].mcp
        assert settings is not None
        key = (program.folder, settings.model_dump_json())
        if key not in self._servers:
            self._servers[key] = Server(name, settings, program.folder)
        # Any other file could be the server's own data, which it changes.
        scripts = [path.read_bytes().hex() for path in scripts_of(settings, program.folder) if path.suffix in _CODE]
        self._servers[key].version = digest([key[1], scripts])
        return self._servers[key]

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))


class Server:
    def __init__(self, name: str, settings: McpServer, folder: Path) -> None:
        self._name, self._settings, self._folder = name, settings, folder
        self.version = ""
        """Of its settings and of any script of its own beside the graph. An edit to that starts it again."""
        self._started_as = ""
        self._connections: list[Connection] = []
        """The last is in use; the others are closing."""

    async def connection(self, attempt: Attempt) -> Connection:
        if (latest := self._usable()) and latest.ready.is_set():
            return latest
        try:
            return await set_up(self._start(attempt), attempt, f"Starting the MCP server '{self._name}'")
        except Exception:
            if (latest := self._usable()) and not latest.ready.is_set():
                latest.close()
            raise

    def _usable(self) -> Connection | None:
        current = self._connections and self._connections[-1].open and self._started_as == self.version
        return self._connections[-1] if current else None

    async def _start(self, attempt: Attempt) -> Connection:
        # The import takes most of a second, which other branches should not wait for.
        module = await in_thread(partial(import_module, f"{__name__}_connection")).result()
        if (latest := self._usable()) is None:
            self._connections = [old for old in self._connections if not old.task.done()]
            for old in self._connections:
                old.close()
            latest = module.Connection(self._name, self._settings, self._folder, attempt.services.secrets)
            self._connections.append(latest)
            self._started_as = self.version
        await latest.started()
        return latest

    async def aclose(self) -> None:
        for connection in self._connections:
            connection.close()
        await asyncio.gather(*(connection.task for connection in self._connections))


class McpTool(Tool):
    """Never idempotent unless the node says so: a server's hints come only once it runs, and are only hints."""

    def __init__(self, server: Server, name: str) -> None:
        self._server, self._name, self.version = server, name, server.version

    async def call(self, args: dict[str, Json], attempt: Attempt) -> object:
        connection = await self._server.connection(attempt)
        args = unstringified(args, (await connection.tool(self._name)).input_schema)
        return await connection.call(self._name, args, attempt)

    async def describe(self, name: str, attempt: Attempt) -> ToolInfo:
        tool = await (await self._server.connection(attempt)).tool(self._name)
        return ToolInfo(name, tool.description or "", tool.input_schema, False)
