"""Hides secrets in what a tool's child process or a native library writes straight to the standard streams."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from stepwire.graph.program import Program
from stepwire.headless import console
from stepwire.services.secrets import Secrets

_LAST_LINES_SECONDS = 0.5
"""A child that outlives the run keeps the pipe open, so its end cannot be waited for."""


_until_exit = ExitStack()
atexit.register(_until_exit.close)  # Before any tool's handler is registered, so that it runs after them all.


@contextmanager
def secrets_hidden(*programs: Program) -> Iterator[None]:
    """For use after `console.reserve_output`, which has joined both streams.

    What was written in the block has been passed on by its end. Secrets stay hidden until the process exits.
    """
    secrets = Secrets()
    if not [name for program in programs for name in program.family_secrets if secrets.find(name)]:
        yield
        return
    terminal = console.reserve_errors()
    try:
        with _relayed(secrets, terminal):
            yield
    finally:
        _until_exit.enter_context(_relayed(secrets, terminal))


@contextmanager
def _relayed(secrets: Secrets, terminal: int) -> Iterator[None]:
    reading, writing = os.pipe()
    _send_streams_to(writing)
    os.close(writing)

    def relay() -> None:
        with os.fdopen(reading, encoding="utf-8", errors="backslashreplace") as lines:
            for line in lines:
                console.tell(secrets.hide(line), end="")

    thread = threading.Thread(target=relay, name="stepwire-stray-output", daemon=True)
    thread.start()
    try:
        yield
    finally:
        _send_streams_to(terminal)
        thread.join(_LAST_LINES_SECONDS)


def _send_streams_to(descriptor: int) -> None:
    for stream in (sys.stdout, sys.stderr):
        stream.flush()
        os.dup2(descriptor, stream.fileno())
