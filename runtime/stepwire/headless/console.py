"""The command's two streams: results on standard output, and everything for people on standard error.

All text passes through here, so that nothing from a model, a tool or a file can drive the terminal.
"""

from __future__ import annotations

import errno
import io
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from stepwire.errors import StorageError

FINISHED, FAILED, BAD_USAGE, WAITING, STOPPED = 0, 1, 2, 3, 130
EXIT_CODES = {"finished": FINISHED, "failed": FAILED, "waiting": WAITING, "stopped": STOPPED}

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202d\u202e\ud800-\udfff]")

program = "stepwire"
"""How the user calls this command."""
exported_graph: Path | None = None
out: TextIO = sys.stdout
err: TextIO = sys.stderr
reader_left = False
"""Whoever read standard output has closed the pipe, as `head` does."""


def take_over() -> None:
    global out, err
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, _opened(os.open(os.devnull, os.O_RDWR), "r+"))
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    out, err = sys.stdout, sys.stderr


def reserve_output() -> None:
    """From now on, what a tool's child process or a native library prints goes to standard error."""
    global out
    out = _opened(os.dup(out.fileno()), "w")
    os.dup2(err.fileno(), sys.stdout.fileno())


def reserve_errors() -> int:
    """Give messages for people a descriptor of their own, so that the standard one can be sent elsewhere."""
    global err
    err = _opened(os.dup(err.fileno()), "w")
    return err.fileno()


def reserve_input() -> None:
    """A tool's child process, such as ssh, would swallow the piped lines that are yet to be read."""
    if not sys.stdin.isatty():
        standard, sys.stdin = sys.stdin, _opened(os.dup(sys.stdin.fileno()), "r")
        os.dup2(os.open(os.devnull, os.O_RDONLY), standard.fileno())


def is_attended() -> bool:
    """Whether a person can be asked."""
    return sys.stdin.isatty() and err.isatty()


def safe(text: str) -> str:
    """Control characters are spelt out; line breaks and tabs stay."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, width: int) -> str:
    line = " ".join(safe(text[: 4 * width]).split())
    return line if len(line) <= width else line[: width - 1] + "…"


def json_line(value: Any) -> str:
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))


def show(text: str) -> None:
    write(safe(text) + "\n")


def show_json(value: Any) -> None:
    write(json_line(value) + "\n")


def write(text: str) -> None:
    """For text that is safe already."""
    try:
        out.write(text)
    except OSError as error:
        _give_up_output(error)


def flush() -> None:
    try:
        out.flush()
    except OSError as error:
        _give_up_output(error)


def tell(text: str, end: str = "\n") -> None:
    with suppress(StorageError):
        flush()
    try:
        err.write(safe(text) + end)
        err.flush()
    except OSError:
        _discard(err)


def show_diff(diff: str, indent: str) -> None:
    coloured = out.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb"
    for line in safe(diff).split("\n"):
        colour = coloured and {"-": 31, "+": 32}.get(line[:1])
        write(f"{indent}\x1b[{colour}m{line}\x1b[0m\n" if colour else f"{indent}{line}\n")


def _give_up_output(error: OSError) -> None:
    global reader_left
    _discard(out)
    reader_left = True
    if error.errno != errno.EPIPE and not (sys.platform == "win32" and error.errno == errno.EINVAL):
        raise StorageError(f"Cannot write the output: {error.strerror}.") from None


def _discard(stream: TextIO) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _opened(descriptor: int, mode: str) -> TextIO:
    return open(descriptor, mode, encoding="utf-8", errors="backslashreplace")  # type: ignore[return-value]
