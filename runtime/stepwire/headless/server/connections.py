"""Drops clients that stall or trickle while they send a request. Uvicorn times only the rest between two requests."""

from __future__ import annotations

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

PATIENCE_SECONDS = 30.0
"""For all of a request's headers, and for each silence in its body."""
SLOWEST_BYTES_A_SECOND = 500


class TimedConnection(HttpToolsProtocol):
    """Has one deadline, which each part of a request moves. It does not apply while the client waits for the server."""

    _drop_at: float
    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._allow(PATIENCE_SECONDS)
        self._check()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._allow(PATIENCE_SECONDS)

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._allow(PATIENCE_SECONDS)

    def on_body(self, body: bytes) -> None:
        super().on_body(body)
        earned = self._drop_at + len(body) / SLOWEST_BYTES_A_SECOND
        self._drop_at = min(earned, self.loop.time() + PATIENCE_SECONDS)

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._allow(self.timeout_keep_alive)

    def _allow(self, seconds: float) -> None:
        self._drop_at = self.loop.time() + seconds

    def _check(self) -> None:
        is_being_served = self.cycle and not self.cycle.more_body and not self.cycle.response_complete
        if is_being_served or self.pipeline:
            self._allow(PATIENCE_SECONDS)
        if (left := self._drop_at - self.loop.time()) <= 0:
            self.transport.close()
        else:  # A request that begins meanwhile may bring the deadline forward, though never nearer than this.
            self._timer = self.loop.call_later(min(left, PATIENCE_SECONDS), self._check)
