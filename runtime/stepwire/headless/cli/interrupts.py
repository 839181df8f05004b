"""Ctrl-C and SIGTERM: the work is cancelled, and the process ends soon after, whatever a tool is doing."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stepwire.headless import console
from stepwire.headless.console import FAILED, STOPPED

GRACE_SECONDS = 1.5
_SIGNALS = (signal.SIGINT, signal.SIGTERM)

_on_forced_exit: list[Callable[[], None]] = []


def run_interruptibly(work: Coroutine[Any, Any, int]) -> int:
    console.reserve_output()
    runner, code = asyncio.Runner(), FAILED
    loop = runner.get_loop()
    task = loop.create_task(work)

    def interrupt(number: int, frame: object) -> None:
        for ignored in _SIGNALS:
            signal.signal(ignored, signal.SIG_IGN)
        _leave_soon(STOPPED)
        if not loop.is_closed():
            loop.call_soon_threadsafe(task.cancel)

    for number in _SIGNALS:
        signal.signal(number, interrupt)
    try:
        code = loop.run_until_complete(task)
    except asyncio.CancelledError:
        code = STOPPED
    finally:
        console.flush()
        # Closing the loop waits for its threads, and one may belong to a tool that timed out long ago.
        deadline = _leave_soon(code)
        runner.close()
        deadline.cancel()
    return code


@contextmanager
def if_cut_short(say: Callable[[], None]) -> Iterator[None]:
    """Call `say` if the process has to end inside this block, because a tool keeps the event loop from stopping."""
    _on_forced_exit.append(say)
    try:
        yield
    finally:
        _on_forced_exit.remove(say)


def _leave_soon(code: int) -> threading.Timer:
    """End the process after the grace period, unless the timer is cancelled."""

    def leave() -> None:
        with suppress(Exception):
            for say in reversed(_on_forced_exit):
                say()
            console.flush()
        os._exit(code)

    timer = threading.Timer(GRACE_SECONDS, leave)
    timer.daemon = True
    timer.start()
    return timer
