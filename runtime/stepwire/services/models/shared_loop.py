"""One event loop for all of LiteLLM's calls, whichever loop or thread their runs are on.

LiteLLM's clients belong to one loop. Used from two, they close each other's connections, and they leave theirs open
when a loop ends, as that of each `stepwire.run` does.
"""

from __future__ import annotations

import asyncio
import atexit
import os
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from threading import Lock, Thread
from typing import Any, TypeVar

Value = TypeVar("Value")

_GATHERING_SECONDS = 0.05

_loops: dict[int, asyncio.AbstractEventLoop] = {}
"""By process, since a forked child has none of its parent's threads."""
_starting = Lock()


def submit(work: Coroutine[Any, Any, Value]) -> Future[Value]:
    with _starting:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = _start()
    return asyncio.run_coroutine_threadsafe(work, loop)


async def relay(
    produce: Callable[[Callable[[list[Value]], None]], Coroutine[Any, Any, None]], take: Callable[[list[Value]], None]
) -> None:
    """Run `produce` on the shared loop, and call `take` on this one with what it hands over, even if that is nothing.

    Waking a thread costs as much as translating a token, so this one looks at intervals while pieces keep coming.
    """
    here, arrived, batches = asyncio.get_running_loop(), asyncio.Event(), deque[list[Value]]()
    asleep = True

    def hand_over(pieces: list[Value]) -> None:
        nonlocal asleep
        batches.append(pieces)
        if asleep:
            asleep = False
            here.call_soon_threadsafe(arrived.set)

    producing = asyncio.wrap_future(submit(produce(hand_over)))
    producing.add_done_callback(lambda _: arrived.set())
    try:
        while batches or not producing.done():
            if batches:
                take([piece for _ in range(len(batches)) for piece in batches.popleft()])
                await asyncio.wait([producing], timeout=_GATHERING_SECONDS)
                continue
            arrived.clear()
            asleep = True
            if not batches:
                await arrived.wait()
        producing.result()
    finally:
        if not (producing.cancel() or producing.cancelled()):
            producing.exception()  # Marks it as seen, should `take` have failed first.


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
