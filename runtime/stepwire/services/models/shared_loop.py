"""One event loop for all of LiteLLM's calls, whichever loop or thread their runs are on.

LiteLLM's clients belong to one loop. Used from two, they close each other's connections, and they leave theirs open
when a loop ends, as that of each `stepwire.run` does.
"""

from __future__ import annotations

import asyncio
import atexit
import os
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any, TypeVar

Value = TypeVar("Value")

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process, since a forked child has none of its parent's threads."""
_starting = Lock()


def submit(work: Coroutine[Any, Any, Value]) -> Future[Value]:
    with _starting:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = _start()
    return asyncio.run_coroutine_threadsafe(work, loop)


async def relay(
    produce: Callable[[Callable[[Value], object]], Coroutine[Any, Any, None]], take: Callable[[Value], None]
) -> None:
    """Run `produce` on the shared loop, and call `take` on this one with each piece that it hands over."""
    here, pieces = asyncio.get_running_loop(), asyncio.Queue[Any]()

    def hand_over(piece: Value | Future[None]) -> None:
        here.call_soon_threadsafe(pieces.put_nowait, piece)

    producing = submit(produce(hand_over))
    producing.add_done_callback(hand_over)
    try:
        while (piece := await pieces.get()) is not producing:
            take(piece)
        producing.result()
    finally:
        producing.cancel()


def _start() -> asyncio.AbstractEventLoop:
    loop, ending = asyncio.SelectorEventLoop(), asyncio.Event()

    def carry() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(ending.wait())

    def end() -> None:
        if thread.is_alive():
            loop.call_soon_threadsafe(ending.set)
            thread.join(2)

    (thread := Thread(target=carry, name="stepwire-litellm", daemon=True)).start()
    atexit.register(end)
    return loop
