"""The graphs as the tools of an MCP server, over streamable HTTP."""

from __future__ import annotations

import re
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from stepwire.errors import StepwireError, UsageError
from stepwire.headless.server.replies import unfinished
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host, Order
from stepwire.values import as_text, brief


def tool_manager(host: Host, version: str, most_bytes: int) -> StreamableHTTPSessionManager:
    """It keeps no sessions, so a restart and a client that never says goodbye cost nothing."""
    graphs: dict[str, ServedGraph] = {}
    for graph in host.graphs:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", graph.name)[:56]  # What every model provider takes.
        graphs[f"{name}_{graph.mark[:6]}" if name in graphs else name] = graph
    tools = [
        types.Tool(name=name, title=one.program.name, description=one.description, input_schema=one.inputs_schema())
        for name, one in graphs.items()
    ]

    async def list_tools(_: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(_: ServerRequestContext[Any], call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in graphs:
                raise UsageError(f"There is no tool {brief(call.name)}. The tools are: {', '.join(graphs)}.")
            result = await host.settled(await host.start(Order(graphs[call.name], call.arguments or {})))
        except StepwireError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        finished = result.status == "finished"
        return types.CallToolResult(
            content=[types.TextContent(text=as_text(result.outputs) if finished else unfinished(result))],
            structured_content=result.outputs if finished else result.as_json(),
            is_error=result.status not in ("finished", "waiting"),
            _meta={"stepwire/run": result.run},
        )

    server: Server[Any] = Server("stepwire", version=version, on_list_tools=list_tools, on_call_tool=call_tool)
    return StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=most_bytes)
