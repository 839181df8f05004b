"""Ctrl-C and SIGTERM: the work is cancelled, and the process ends soon after, whatever a tool is doing."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from stepwire.headless.cli import console
from stepwire.headless.cli.console import STOPPED

GRACE_SECONDS = 1.5

last_words: list[Callable[[], None]] = []
"""Report the stop if the event loop cannot, because a tool holds it."""


def run_interruptibly(work: Coroutine[Any, Any, int]) -> int:
    console.reserve_output()
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        deadline = threading.Timer(GRACE_SECONDS, _leave)
        deadline.daemon = True

        def interrupt(number: int, frame: object) -> None:
            if deadline.ident:
                return
            deadline.start()
            if not loop.is_closed():
                loop.call_soon_threadsafe(task.cancel)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)
        try:
            return loop.run_until_complete(task)
        except asyncio.CancelledError:
            return STOPPED
        finally:
            console.flush()


@contextmanager
def if_cut_short(say: Callable[[], None]) -> Iterator[None]:
    last_words.append(say)
    try:
        yield
    finally:
        last_words.remove(say)


def _leave() -> None:
    with suppress(Exception):
        for say in reversed(last_words):
            say()
        console.flush()
    os._exit(STOPPED)
