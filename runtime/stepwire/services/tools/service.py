"""The services that call tools and describe them."""

from __future__ import annotations

import asyncio
from functools import lru_cache, partial
from pathlib import Path
from typing import cast

from stepwire.engine.calls import Call
from stepwire.errors import Failure
from stepwire.graph.file import source_path
from stepwire.graph.program import Program
from stepwire.services.service import FILES_READ, Attempt, Dispatcher, Service
from stepwire.services.tools import fallbacks
from stepwire.services.tools.builtin import BUILT_IN, built_in_with
from stepwire.services.tools.catalog import Catalog
from stepwire.services.tools.freshness import FILES_LEFT, Stamps, has_files, touched_by
from stepwire.services.tools.graphs import GraphTool
from stepwire.services.tools.mcp import McpTool, Servers
from stepwire.services.tools.outline import Outline
from stepwire.services.tools.python import Folder, current_folder, handed_tool
from stepwire.services.tools.tool import TIMEOUT, Tool, allowed, is_pattern
from stepwire.values import Json, brief
from stepwire.values.requests import CallKind, DescribeRequest, ToolDescription, ToolRequest


class ToolService(Service[ToolRequest]):
    def __init__(self, services: Dispatcher) -> None:
        super().__init__(services)
        self._tools: dict[tuple[Program, str], Tool] = {}
        self._folders: dict[Path, Folder] = {}
        self._stamps, self._has_files = Stamps(), lru_cache(has_files)
        self.servers = Servers()

    def begin_run(self) -> None:
        """Look at the tool files again before the next call."""
        self._tools.clear()
        self._folders.clear()
        self._stamps.forget()

    def prepare(self, call: Call[ToolRequest]) -> None:
        request = call.request
        if "listed" in request:
            self.catalog(call.program).require(request["tool"], listed=True)
        if "fallbacks" in request:
            fallbacks.prepare(call, self._prepare_one)
        else:
            self._prepare_one(call)
        if self._has_files(call.program) and (touched := touched_by(call)) and touched.only_reads:
            call.is_current = partial(self._stamps.is_current, self.services, call, touched)

    def _prepare_one(self, call: Call[ToolRequest]) -> None:
        tool = self.find(call.program, call.request["tool"])
        call.version = tool.version
        if call.idempotent is None:
            call.idempotent = tool.idempotent
        if call.timeout is None:
            call.timeout = TIMEOUT
        if call.retries is None:
            call.retries = 1 if call.idempotent else 0

    async def stamp(self, call: Call[ToolRequest]) -> str:
        touched = touched_by(call)
        return await self._stamps.now(touched) if touched and touched.only_reads else ""

    async def perform(self, call: Call[ToolRequest], attempt: Attempt) -> Json:
        if not self._has_files(call.program) or (touched := touched_by(call)) is None:
            return await self._call(call, attempt)
        if touched.only_reads:
            with attempt.untimed():
                attempt.notes[FILES_READ] = await self._stamps.recent(touched)
            return await self._call(call, attempt)
        value = await self._call(call, attempt)
        attempt.timeout.stop()
        attempt.notes[FILES_LEFT] = await self._stamps.now(touched)
        return value

    async def _call(self, call: Call[ToolRequest], attempt: Attempt) -> Json:
        request = call.request
        if "fallbacks" in request:
            return await fallbacks.perform(call, self._prepare_one, attempt)
        tool = self.find(call.program, request["tool"])
        args = self.services.secrets.arguments(request)
        if not isinstance(args, dict):
            raise Failure("arguments", f"The arguments should be an object of names and values, not {brief(args)}.")
        return await tool.call(args, attempt)

    def find(self, program: Program, name: str) -> Tool:
        if (tool := self._tools.get((program, name))) is not None:
            return tool
        if name in program.graph_tools:
            tool = GraphTool(name, program.graph_tools[name].graph)
        elif name in program.functions:
            tool = handed_tool(program.functions[name])
        elif name in BUILT_IN:
            tool = built_in_with(name, program.access)
        elif is_pattern(name):
            raise Failure("tool", f"'{name}' is a pattern, not the name of one tool.")
        else:
            self.catalog(program).require(name)
            source, _, function = name.partition(".")
            if file := program.tools[source].python:
                path = source_path(program.folder, file)
                tool = self._folder(path).tool(path, function)
            else:
                tool = McpTool(self.servers.server(program, source), function)
        self._tools[program, name] = tool
        return tool

    def catalog(self, program: Program) -> Catalog:
        return Catalog(program, self._outline)

    def _outline(self, path: Path) -> Outline:
        return self._folder(path).sources.outline(path)

    def _folder(self, file: Path) -> Folder:
        if (folder := self._folders.get(file.parent)) is None:
            folder = self._folders[file.parent] = current_folder(file.parent)
        return folder

    async def aclose(self) -> None:
        await self.servers.aclose()


class DescribeService(Service[DescribeRequest]):
    def prepare(self, call: Call[DescribeRequest]) -> None:
        # Imports and servers have their own limits, and the node's timeout and cache are meant for its real work.
        call.idempotent, call.timeout, call.retries, call.cache = True, None, 1, None

    async def perform(self, call: Call[DescribeRequest], attempt: Attempt) -> list[ToolDescription]:
        tools, program = cast(ToolService, self.services.service(CallKind.TOOL)), call.program
        groups = await asyncio.gather(*(self._names(tools, program, one, attempt) for one in call.request["tools"]))
        names = dict.fromkeys(name for group in groups for name in group)
        return [(await tools.find(program, name).describe(name, attempt)).as_json() for name in names]

    async def _names(self, tools: ToolService, program: Program, wanted: str, attempt: Attempt) -> list[str]:
        if not is_pattern(wanted):
            return [wanted]
        catalog = tools.catalog(program)
        catalog.require(wanted)
        names = catalog.names()
        for name, source in program.tools.items():
            if source.mcp and allowed(name, [wanted.partition(".")[0]]):
                connection = await tools.servers.server(program, name).connection(attempt)
                names += [f"{name}.{tool}" for tool in connection.tools]
        return [name for name in names if allowed(name, [wanted])]
