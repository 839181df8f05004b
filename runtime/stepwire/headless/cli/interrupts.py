"""Ctrl-C and SIGTERM: the work is cancelled, and the process ends soon after, whatever a tool is doing."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from stepwire.headless.cli import console
from stepwire.headless.cli.console import STOPPED

GRACE_SECONDS = 1.5

last_words: Callable[[], None] | None = None
"""Reports the stop if the event loop cannot, because a tool holds it."""


def run_interruptibly(work: Coroutine[Any, Any, int], grace: float = GRACE_SECONDS) -> int:
    console.reserve_output()
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        task = loop.create_task(work)
        deadline = threading.Timer(grace, _leave)
        deadline.daemon = True

        def interrupt(number: int, frame: object) -> None:
            if deadline.ident:
                os._exit(STOPPED)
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


def _leave() -> None:
    with suppress(Exception):
        if last_words:
            last_words()
        console.flush()
    os._exit(STOPPED)
