"""The response that follows a conversation, as server-sent events."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable

from pydantic_core import to_json
from starlette.responses import Response

from stepwire.headless.server.pages.ag_ui import Event
from stepwire.headless.server.web import event_stream, sent_event
from stepwire.runs.hosting.refusals import ShuttingDown
from stepwire.runs.visitors.links import REVOKED

FAULT = "Something went wrong on the server. Try again, or tell whoever gave you this link."
_CHECK_SECONDS = 0.5

_log = logging.getLogger("stepwire")


def event_response(
    events: AsyncIterator[Iterable[Event]],
    broken_off: Callable[[str, str], Iterable[Event]],
    is_revoked: Callable[[], bool],
) -> Response:
    """Nothing is sent once the link is revoked, and the response then ends even if its run is silent."""
    queued, ready = bytearray(), asyncio.Event()

    def encoded(batch: Iterable[Event]) -> bytes:
        return b"".join(sent_event(to_json(event)) for event in batch)

    async def gather() -> None:
        try:
            async for batch in events:
                if text := encoded(batch):
                    queued.extend(text)
                    ready.set()
        except ShuttingDown:
            queued.extend(encoded(broken_off("restarting", "The server is restarting. The conversation will go on.")))
        except Exception:
            _log.exception("A visitor's conversation could not be followed.")
            queued.extend(encoded(broken_off("fault", FAULT)))
        ready.set()

    async def pieces() -> AsyncIterator[bytes]:
        gathering, loop = asyncio.create_task(gather()), asyncio.get_running_loop()
        try:
            while queued or not gathering.done():
                check = loop.call_later(_CHECK_SECONDS, ready.set)
                await ready.wait()
                check.cancel()
                ready.clear()
                if is_revoked():
                    yield encoded([{"type": "RUN_ERROR", "code": "revoked", "message": REVOKED}])
                    return
                if text := bytes(queued):
                    queued.clear()
                    yield text
        finally:
            gathering.cancel()

    return event_stream(pieces())
