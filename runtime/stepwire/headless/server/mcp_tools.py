"""The graphs as the tools of an MCP server, over streamable HTTP.

A cancelled call stops its run. How a client cancels depends on the version of the protocol:

- From 2026-07-28 on, it closes the response. The library then cancels the call's handler.
- Before that, it posts `notifications/cancelled` with the id of its request, and a lost connection cancels nothing.
  Every client counts its ids from the start, so each is given a session id that tells them apart.

Nothing is kept for a session, so a restart and a client that never says goodbye cost nothing.
"""

from __future__ import annotations

import asyncio
import re
import secrets
from base64 import b64encode
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import quote

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from stepwire.engine.spec import Result
from stepwire.errors import StepwireError, UsageError
from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.headless.server.replies import as_seen_from_chat, unfinished
from stepwire.headless.server.web import idempotency_key
from stepwire.journal.speech import stored_replies
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.orders import Order, Sending
from stepwire.values import as_text, brief
from stepwire.values.files import FileValue, files_in

_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_LONGEST_NOTICE = 64_000
"""Of a request that may be an `initialize` or a cancellation."""


class _CallId(NamedTuple):
    session: str | None
    request: str | int | None


class _Call:
    """A tool call and its run. It outlives the request, whose connection may be lost."""

    def __init__(self, host: Host, order: Order, call_id: _CallId) -> None:
        self.order, self.id = order, call_id
        self.cancelled = asyncio.Event()
        self.task = asyncio.create_task(self._carry(host))

    async def _carry(self, host: Host) -> Result:
        run = await host.start(self.order)

        async def stop_when_cancelled() -> None:
            await self.cancelled.wait()
            with suppress(StepwireError):  # Another process carries the run, or the journal has failed it already.
                await host.cancel(run, finish_calls=True)

        stopping = asyncio.create_task(stop_when_cancelled())
        try:
            return await host.settled(run)
        finally:
            if self.cancelled.is_set():
                await stopping
            stopping.cancel()


class McpEndpoint:
    """An ASGI application. It serves requests while `manager.run()` is entered."""

    def __init__(self, host: Host, version: str, most_bytes: int) -> None:
        self._host, self._most_bytes = host, most_bytes
        self._graphs: dict[str, ServedGraph] = {}
        for graph in host.graphs:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", graph.name)[:56]  # What every model provider takes.
            self._graphs[f"{name}_{graph.mark[:6]}" if name in self._graphs else name] = graph
        self._calls: set[_Call] = set()
        self._cancelled_early: deque[_CallId] = deque(maxlen=1000)
        """A cancellation comes by another connection, and may overtake its call."""
        server: Server[Any] = Server("stepwire", version=version, on_list_tools=self._list, on_call_tool=self._call)
        self.manager = StreamableHTTPSessionManager(server, stateless=True, max_request_body_size=most_bytes)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Reads along, since without sessions of its own the library drops every notification."""
        body = bytearray()

        async def receive_and_keep() -> Message:
            message = await receive()
            body.extend(message.get("body", b"")[: _LONGEST_NOTICE - len(body)])
            return message

        async def look_and_send(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] < 300:
                self._notice(bytes(body), Headers(scope=scope), MutableHeaders(scope=message))
            await send(message)

        await self.manager.handle_request(scope, receive_and_keep, look_and_send)

    def _notice(self, body: bytes, headers: Headers, reply_headers: MutableHeaders) -> None:
        with suppress(ValidationError):
            sent = types.JSONRPCNotification.model_validate_json(body, extra="ignore")
            if sent.method == "initialize":
                reply_headers[MCP_SESSION_ID_HEADER] = secrets.token_hex(16)
            elif sent.method == "notifications/cancelled" and _has_sessions(headers.get("mcp-protocol-version")):
                request = types.CancelledNotificationParams.model_validate(sent.params).request_id
                self._cancel(_CallId(headers.get(MCP_SESSION_ID_HEADER), request))

    def _cancel(self, call_id: _CallId) -> None:
        calls = [call for call in self._calls if call.id == call_id]
        if call_id.session is None and len(calls) > 1:
            return  # Without a session, there is no telling whose call is meant.
        for call in calls:
            call.cancelled.set()
        if call_id.session and not calls:
            self._cancelled_early.append(call_id)

    async def _list(self, _: ServerRequestContext[Any], __: object) -> types.ListToolsResult:
        tools = [
            types.Tool(name=name, title=one.program.name, description=one.description, input_schema=one.inputs_schema())
            for name, one in self._graphs.items()
        ]
        return types.ListToolsResult(tools=tools)

    async def _call(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            result = await self._result(context, params)
        except StepwireError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        finished = result.status == "finished"
        files = list({file["sha256"]: file for file in files_in(result.outputs)}.values())
        attached = await asyncio.to_thread(_attached, files, result.run, self._most_bytes) if files else []
        texts = [as_text(result.outputs) if finished else _unfinished(result)]
        texts.append(stored_replies(self._host.ledger.journal, result.run, self._graphs[params.name].program))
        return types.CallToolResult(
            content=[*(types.TextContent(text=text) for text in texts if text), *attached],
            structured_content=result.outputs if finished else as_seen_from_chat(result),
            is_error=result.status not in ("finished", "waiting"),
            _meta={"stepwire/run": result.run},
        )

    async def _result(self, context: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Result:
        if params.name not in self._graphs:
            raise UsageError(f"There is no tool {brief(params.name)}. The tools are: {', '.join(self._graphs)}.")
        request = context.request
        assert isinstance(request, Request)
        order = Order(self._graphs[params.name], params.arguments or {}, sending=Sending(idempotency_key(request)))
        has_sessions = _has_sessions(context.protocol_version)
        call_id = _CallId(request.headers.get(MCP_SESSION_ID_HEADER), context.request_id if has_sessions else None)
        if call_id not in self._cancelled_early:
            call = self._begin_or_join(order, call_id)
            try:
                result = await asyncio.shield(call.task)
            except asyncio.CancelledError:
                if not has_sessions and not self._host.carrier.closing:
                    call.cancelled.set()
                raise
            if not call.cancelled.is_set():
                return result
        raise MCPError(REQUEST_CANCELLED, "Request cancelled")

    def _begin_or_join(self, order: Order, call_id: _CallId) -> _Call:
        """A call that a session sends again after a lost connection joins the one that is still going on."""
        for call in self._calls if call_id.session and call_id.request is not None else ():
            if (call.id, call.order) == (call_id, order):
                return call
        call = _Call(self._host, order, call_id)
        self._calls.add(call)

        def forget(task: asyncio.Task[Result]) -> None:
            self._calls.discard(call)
            if not task.cancelled():
                task.exception()  # Else asyncio logs an error, such as a shutdown, that no client was left to hear.

        call.task.add_done_callback(forget)
        return call


def _unfinished(result: Result) -> str:
    waits = f"Run {result.run} is not finished. It waits for a person's answer. " if result.status == "waiting" else ""
    return waits + unfinished(result)


def _attached(files: list[FileValue], run: str, room: int) -> list[types.ContentBlock]:
    """A picture as an image, and any other file as a resource. Past `room` bytes, only where to get it."""
    holder, blocks = Holder.of_run(run), list[types.ContentBlock]()
    for file in filter(holder.has, files):
        content, address = File(file), f"/runs/{run}/files/{file['sha256']}"
        if content.size > room:
            blocks.append(types.TextContent(text=f"{content.name} is too large to include. GET {address} gives it."))
            continue
        room -= content.size
        data = b64encode(content.read()).decode()
        if content.media_type in _PICTURES:
            blocks.append(types.ImageContent(data=data, mime_type=content.media_type))
        else:
            uri = f"stepwire:{address}/{quote(content.name)}"
            resource = types.BlobResourceContents(uri=uri, mime_type=content.media_type, blob=data)
            blocks.append(types.EmbeddedResource(resource=resource))
    return blocks


def _has_sessions(version: str | None) -> bool:
    return version is None or version in HANDSHAKE_PROTOCOL_VERSIONS
