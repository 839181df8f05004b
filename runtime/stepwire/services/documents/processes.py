"""The child processes that parse files. Each takes one job at a time, as a line of JSON, and is kept for the next."""

from __future__ import annotations

import atexit
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from pydantic_core import from_json, to_json

from stepwire.child_process import start_module
from stepwire.services.documents.limits import MAX_SILENT_SECONDS, Unreadable
from stepwire.values import Json

OnPage = Callable[[int, int], None]

_MOST_PROCESSES = min(os.cpu_count() or 1, 4)
_slots = threading.Semaphore(_MOST_PROCESSES)
_idle: list[subprocess.Popen[bytes]] = []


class _Died(Unreadable):
    pass


def parse(job: str, arguments: list[Json], on_page: OnPage | None = None) -> Json:
    """The result of a job in `parser.JOBS`. Raises Unreadable.

    A process may be ended from outside, as when a service is stopped. So a file is blamed only if two die of it.
    """
    try:
        return _parse_once(job, arguments, on_page)
    except _Died:
        return _parse_once(job, arguments, on_page)


def _parse_once(job: str, arguments: list[Json], on_page: OnPage | None) -> Json:
    with _process() as process:
        assert process.stdin
        with suppress(OSError):  # The reply below then says that it has died.
            process.stdin.write(to_json([job, arguments]) + b"\n")
            process.stdin.flush()
        kind, content = _next_message(process)
        while kind == "page":
            if on_page:
                on_page(*content)
            kind, content = _next_message(process)
    if kind == "unreadable":
        raise Unreadable(content)
    return content


@contextmanager
def _process() -> Iterator[subprocess.Popen[bytes]]:
    """One that is left by an exception is in the middle of a job, and is ended."""
    with _slots:
        try:
            process = _idle.pop()
        except IndexError:
            process = None
        if process is None or process.poll() is not None:
            process = start_module("stepwire.services.documents.parser", quiet=True)
        try:
            yield process
        except BaseException:
            _end(process)
            raise
        _idle.append(process)


def _next_message(process: subprocess.Popen[bytes]) -> tuple[str, Json]:
    assert process.stdout
    too_slow = threading.Event()

    def give_up() -> None:
        too_slow.set()
        process.kill()

    timer = threading.Timer(MAX_SILENT_SECONDS, give_up)
    timer.daemon = True
    timer.start()
    line = process.stdout.readline()
    timer.cancel()
    if too_slow.is_set():
        raise Unreadable(f"could not be read within the limit of {MAX_SILENT_SECONDS:g} seconds.")
    if not line.endswith(b"\n"):
        raise _Died("crashed its parser. It is damaged, or needs too much memory.")
    kind, content = from_json(line)
    return kind, content


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with suppress(OSError):
        process.communicate()


@atexit.register
def end_idle_processes() -> None:
    while _idle:
        _end(_idle.pop())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
