"""Lines to and from another process. Threads do the waiting, so neither side can hold up the other's event loop."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread
from typing import IO


class Pipe:
    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes], receive: Callable[[bytes | None], None]) -> None:
        """`receive` is called on a thread: with each line, and with None once the other side has gone."""
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        Thread(target=self._read, args=(incoming, receive), name="stepwire-pipe-in", daemon=True).start()
        Thread(target=self._write, args=(outgoing,), name="stepwire-pipe-out", daemon=True).start()

    def send(self, line: bytes) -> None:
        self._queue.put(line)

    def close(self) -> None:
        self._queue.put(None)

    def _read(self, incoming: IO[bytes], receive: Callable[[bytes | None], None]) -> None:
        with suppress(OSError), incoming:
            for line in incoming:
                if line.endswith(b"\n"):
                    receive(line)
        self.close()
        receive(None)

    def _write(self, outgoing: IO[bytes]) -> None:
        with suppress(OSError), outgoing:
            for line in iter(self._queue.get, None):
                outgoing.write(line + b"\n")
                outgoing.flush()
