"""Turns what a tool raised into a step's failure, and tells passing faults from lasting ones."""

from __future__ import annotations

import re
import traceback
from pathlib import Path

from stepwire.errors import Failure, UsageError
from stepwire.services.service import Attempt
from stepwire.services.tools.importer import PACKAGE_PREFIX

# By name, so that the errors of httpx, requests, aiohttp and the providers' clients need no import.
_TIMEOUTS = {"TimeoutError", "TimeoutException", "Timeout", "APITimeoutError"}
_LOST = {"ConnectionError", "NetworkError", "RemoteProtocolError", "ClientConnectionError", "APIConnectionError"}
_LOST |= {"gaierror", "IncompleteRead", "ChunkedEncodingError"}
_OURS = (str(Path(__file__).parent), "<frozen ")
_PACKAGE = re.compile(rf"{PACKAGE_PREFIX}\d+\.?")


def passing_status(status: object) -> bool:
    return isinstance(status, int) and (status in (408, 429) or 500 <= status < 600)


def failure_of(error: BaseException, attempt: Attempt, prefix: str = "") -> Failure:
    if isinstance(error, Failure):
        return error
    if isinstance(error, UsageError):  # Its message is written for the user.
        return Failure("tool", f"{prefix}{error}")
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OURS)]
    attempt.notes["traceback"] = _PACKAGE.sub("", "".join(report.format()))
    if isinstance(error, SystemExit):
        return Failure("tool", f"{prefix}The tool called sys.exit({error.code!r}).")
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    causes = (error, getattr(error, "reason", None))  # urllib wraps the socket's error.
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    holders = (error, getattr(error, "response", None))
    statuses = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status"))
    timed_out = not kinds.isdisjoint(_TIMEOUTS)
    passing = getattr(error, "retryable", None)
    if not isinstance(passing, bool):
        passing = timed_out or not kinds.isdisjoint(_LOST) or any(map(passing_status, statuses))
    wait = getattr(error, "retry_after", None)
    message = _PACKAGE.sub("", f"{prefix}{type(error).__name__}: {error}".removesuffix(": ")) + _hint(error)
    kind = "timeout" if timed_out and not prefix else "tool"
    return Failure(kind, message, passing=passing, retry_after=wait if isinstance(wait, int | float) else None)


def _hint(error: BaseException) -> str:
    """For what works in a script that is run from its own folder, and not in a tool."""
    if isinstance(error, ModuleNotFoundError):
        return ". Install it where Stepwire is installed, or put it in the tool file's own folder."
    if isinstance(error, FileNotFoundError) and isinstance(name := error.filename, str) and not Path(name).anchor:
        return ". The current folder may be any: find a file beside the tool from Path(__file__).parent."
    return ""
