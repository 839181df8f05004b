"""Sends what a tool prints to the record of its call, while everyone else's output goes where it did."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any, TextIO

from stepwire.services.secrets import hide_any_secret
from stepwire.services.service import Attempt
from stepwire.services.tools.importer import PACKAGE_PREFIX

MAX_PRINTED = 20_000
_SLACK = 10_000  # Kept past the limit until secrets are hidden, so that the cut cannot leave half of one.


class Printed:
    """What one call has printed."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.size = 0

    def add(self, text: str) -> None:
        if (room := MAX_PRINTED + _SLACK - self.size) > 0:
            self.parts.append(text[:room])
        self.size += len(text)

    def record(self, attempt: Attempt) -> None:
        text = attempt.notes.get("printed", "") + attempt.services.secrets.hide("".join(self.parts))
        if self.size > MAX_PRINTED:
            text = f"{text[:MAX_PRINTED]}\n… and {self.size - MAX_PRINTED:,} more characters"
        attempt.notes["printed"] = text


current: ContextVar[Printed | None] = ContextVar("printed", default=None)
"""Where the call that this code is part of keeps its output."""
running: set[Printed] = set()
"""Those of all calls that are under way."""


class Diverted:
    """Stands in for `sys.stdout` or `sys.stderr`."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if (printed := current.get()) is not None:
            printed.add(text)
        elif threading.current_thread() is not threading.main_thread() and _in_tool(sys._getframe(1)):
            # A thread that a tool started has no context. With several calls running, it could belong to any run.
            if len(calls := list(running)) == 1:
                calls[0].add(text)
        elif self._stream is not None:
            # Once the program has ended, what is printed may come from a tool's `atexit` function.
            self._stream.write(text if threading.main_thread().is_alive() else hide_any_secret(text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if self._stream is not None and current.get() is None:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def divert() -> None:
    if type(sys.stdout) is not Diverted:
        sys.stdout = Diverted(sys.stdout)
    if type(sys.stderr) is not Diverted:
        sys.stderr = Diverted(sys.stderr)


def _in_tool(frame: FrameType | None) -> bool:
    while frame and not str(frame.f_globals.get("__name__")).startswith(PACKAGE_PREFIX):
        frame = frame.f_back
    return frame is not None
