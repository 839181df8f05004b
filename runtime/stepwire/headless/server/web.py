"""What every endpoint shares: reading a body within its limit, and the shape of an error."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from http import HTTPStatus
from typing import TypeVar

from pydantic_core import to_json
from sse_starlette import EventSourceResponse
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from stepwire.engine.spec import Result
from stepwire.errors import UsageError
from stepwire.graph.file import parse_json
from stepwire.graph.settings import Settings
from stepwire.graph.validation import validated
from stepwire.headless.server.errors import HttpError
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.orders import Order, Sending
from stepwire.runs.hosting.retries import Attempt
from stepwire.telemetry.watch import TRACEPARENT
from stepwire.values import Json, digest

Body = TypeVar("Body", bound=Settings)

STALLED_SECONDS = 60
"""A stream whose client takes nothing for this long is closed."""
_LONGEST_KEY = 256
_CLIENT_TIMEOUT = 600.0
"""That of OpenAI's clients, for one that does not tell its own."""
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}}


def json_response(value: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(to_json(value), status, headers, "application/json")


def error_json(status: int, message: str) -> dict[str, Json]:
    """Every error of the server has the shape that OpenAI's clients expect."""
    kind = HTTPStatus(status).name.lower() if status not in (413, 422) else "invalid_request"
    return {"error": {"type": kind, "message": message.encode(errors="backslashreplace").decode()}}


def error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    return json_response(error_json(status, message), status, {**_HEADERS.get(status, {}), **(headers or {})})


def sent_event(data: bytes) -> bytes:
    """A line of JSON as a piece of an `event_stream`."""
    return b"data: " + data + b"\n\n"


def event_stream(pieces: AsyncIterator[bytes], headers: Mapping[str, str] | None = None) -> Response:
    return EventSourceResponse(pieces, headers=headers, sep="\n", send_timeout=STALLED_SECONDS)


async def body_of(request: Request, limit: int) -> AsyncGenerator[bytes, None]:
    """The body as it comes. Its digest is then in `request.state`."""
    too_large = HttpError(413, f"The request body is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    size, seen = 0, hashlib.sha256()
    try:
        async for piece in request.stream():
            if (size := size + len(piece)) > limit:
                raise too_large
            seen.update(piece)
            yield piece
    except ClientDisconnect as error:
        raise HttpError(400, str(error)) from None
    request.state.body_digest = seen.hexdigest()


async def read_json(request: Request, limit: int | None = None) -> Json:
    """An empty body is an empty object."""
    data = b"".join([piece async for piece in body_of(request, limit or request.app.state.most_bytes)])
    try:
        return parse_json(data, "The request body") if data else {}
    except UsageError as error:
        raise HttpError(400, str(error)) from None


async def read_body(request: Request, model: type[Body], limit: int | None = None) -> Body:
    if not isinstance(value := await read_json(request, limit), dict):
        raise UsageError("The request body should be a JSON object.")
    return validated(model, value)


def idempotency_key(request: Request) -> str | None:
    key = request.headers.get("idempotency-key")
    if key is not None and not 0 < len(key) <= _LONGEST_KEY:
        raise HttpError(400, f"An Idempotency-Key should have from 1 to {_LONGEST_KEY} characters.")
    return key


def sending_of(request: Request) -> Sending:
    """For a request whose body has been read. The `x-stainless` headers are those of OpenAI's clients."""
    headers = request.headers
    number = headers.get("x-stainless-retry-count", "")
    if (key := idempotency_key(request)) is not None or not re.fullmatch("[0-9]{1,6}", number):
        return Sending(key)
    timeout = headers.get("x-stainless-read-timeout") or headers.get("x-stainless-timeout", "")
    seconds = float(timeout) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", timeout) else _CLIENT_TIMEOUT
    fingerprint = digest([request.url.path, headers.get("user-agent"), request.state.body_digest])[:32]
    return Sending(attempt=Attempt(fingerprint, int(number), seconds))


def order_from(request: Request, graph: ServedGraph, inputs: dict[str, Json], conversation: str | None) -> Order:
    parent = request.headers.get("traceparent", "")
    traceparent = parent if TRACEPARENT.fullmatch(parent) else None
    return Order(graph, inputs, conversation, sending=sending_of(request), traceparent=traceparent)


async def result_for(request: Request, host: Host, run: str) -> Result:
    """The result, once the run is at rest. If the client hangs up meanwhile, its retry is known to mean this run."""
    if (attempt := sending_of(request).attempt) is None:
        return await host.settled(run)

    async def watch_client() -> None:
        await request.receive()  # After the body, all that can come is the hang-up.
        host.retries.note_hang_up(attempt, run)

    watching = asyncio.create_task(watch_client())
    try:
        return await host.settled(run)
    finally:
        watching.cancel()
