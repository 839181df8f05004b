"""Carries the debugger's protocol, by which a studio watches this server's runs and, with --debug, holds them."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict

from fastapi import FastAPI, Request, Response

from stepwire.debug.session import Session
from stepwire.engine.run import Run
from stepwire.headless.server.web import event_stream, json_response, read_json, sent_event
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.ledger import Ledger
from stepwire.runs.launcher import HostedRun
from stepwire.values import Json

MOST_QUEUED_BYTES = 128_000_000
"""A studio that falls this far behind is dropped. It has room for the largest value."""


class _OwnRuns(Session):
    def __init__(self, ledger: Ledger, may_debug: bool) -> None:
        super().__init__(may_debug=may_debug, journal=ledger.journal, shows=ledger.owns)
        self._ledger = ledger

    def runs(self, search: str = "", limit: int = 200) -> list[Json]:
        """The limit counts only the server's runs, however many others the journal holds."""
        return [asdict(summary) for summary in self._ledger.runs(limit, search=search)]


def add_routes(app: FastAPI, host: Host, may_debug: bool) -> None:
    session = _OwnRuns(host.ledger, may_debug)

    def adopt(run: HostedRun) -> None:
        if isinstance(run, Run):
            session.adopt(run)

    host.carrier.watchers.append(adopt)

    @app.get("/debug/events", include_in_schema=False)
    async def debug_events() -> Response:
        return event_stream(_messages(session, host))

    @app.post("/debug", include_in_schema=False)
    async def debug(request: Request) -> Response:
        return json_response(await session.handle(await read_json(request)))


async def _messages(session: Session, host: Host) -> AsyncIterator[bytes]:
    queued, ready = bytearray(), asyncio.Event()

    def send(line: bytes) -> None:
        if len(queued) <= MOST_QUEUED_BYTES:
            queued.extend(sent_event(line))
        ready.set()

    # Leaving lets paused runs go on, which a shutdown must not wait for.
    host.carrier.on_closing.add(ready.set)
    try:
        with session.subscribed(send):
            while await ready.wait() and len(queued) <= MOST_QUEUED_BYTES and not host.carrier.closing:
                ready.clear()
                text = bytes(queued)
                queued.clear()
                yield text
    finally:
        host.carrier.on_closing.discard(ready.set)
