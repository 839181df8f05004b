"""Reading the bytes of a chat completion, in whatever pieces they come, as chunks."""

from __future__ import annotations

import json
import re

from pydantic_core import from_json

from stepwire.errors import Failure
from stepwire.services.models.reply import Chunk
from stepwire.services.models.token_runs import TokenRuns

LONGEST_EVENT = 32_000_000
"""Bytes."""
_EVENT = re.compile(rb"data:\s*\{")


class EventStream:
    """Server-sent events. Comments, which providers send to keep a connection alive, give no chunk."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._runs, self._unread = TokenRuns(), bytearray()
        self.is_done = False
        """The server has said that nothing follows."""
        self._is_stream = False
        """Until an event has come, the body may be one JSON object, from a server that does not stream."""

    def feed(self, piece: bytes) -> list[Chunk]:
        self._unread += self._runs.joined(piece)
        if len(self._unread) > LONGEST_EVENT:
            raise Failure("model", f"{self._name} sent an event of over {LONGEST_EVENT:,} bytes.")
        if b"\n" not in piece:
            return []
        self._is_stream = self._is_stream or b"data:" in self._unread[:5] or b"\ndata:" in self._unread
        if not self._is_stream:
            return []
        *lines, rest = bytes(self._unread).split(b"\n")
        self._unread = bytearray(rest)
        self.is_done = self.is_done or any(line.startswith((b"data: [DONE]", b"data:[DONE]")) for line in lines[-3:])
        return self._chunks([line[5:] for line in lines if _EVENT.match(line)])

    def end(self) -> list[Chunk]:
        try:
            if self._unread.lstrip().startswith(b"{"):
                [whole] = self._chunks([bytes(self._unread)])
                for choice in whole.get("choices") or ():  # One that parses is not cut short, whatever it leaves out.
                    if "message" in choice and not choice.get("finish_reason"):
                        choice["finish_reason"] = "stop"
                return [whole]
            return self.feed(b"\n")
        except (Failure, ValueError):
            return []  # It was cut in the middle, so the reply will be found to have no ending.

    def _chunks(self, events: list[bytes]) -> list[Chunk]:
        try:
            chunks: list[Chunk] = from_json(b"[%b]" % b",".join(events), cache_strings="keys")
        except ValueError:
            try:  # The slower parser takes half of a surrogate pair, which a token may be.
                chunks = [json.loads(event.decode(errors="replace")) for event in events]
            except (ValueError, RecursionError):
                raise Failure("model", f"{self._name} sent an event that is not JSON.", passing=True) from None
        return chunks
