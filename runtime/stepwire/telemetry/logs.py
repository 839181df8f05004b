"""A line of JSON for each run, step and call. It tells what happened, and leaves the values to the journal."""

from __future__ import annotations

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from time import time as now
from typing import TextIO

from stepwire.engine import events
from stepwire.errors import ErrorInfo, UsageError
from stepwire.telemetry.watch import Watch, callee
from stepwire.values import Json

_LONGEST_MESSAGE = 1000
_LOGGERS = ("stepwire", "uvicorn")


class JsonLog(logging.Handler):
    """Also a handler, so that a warning of the process itself does not break the stream of JSON."""

    def __init__(self, stream: TextIO) -> None:
        super().__init__(logging.WARNING)
        self._stream, self._failing = stream, False

    def __call__(self, watch: Watch, event: events.Event) -> None:
        if (entry := _entry(watch, event)) is None:
            return
        name, level, fields = entry
        step = getattr(event, "step", None)
        place = {"run": watch.spec.id, "graph": watch.graph, "step": step, "trace_id": watch.trace_id}
        if watch.span_id:
            place["span_id"] = watch.span_id
        self._write(getattr(event, "time", None) or now(), level, name, place | fields)

    def emit(self, record: logging.LogRecord) -> None:
        self._write(record.created, record.levelname.lower(), "message", {"message": self.format(record)})

    def _write(self, time: float, level: str, event: str, fields: dict[str, Json]) -> None:
        stamp = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
        try:
            self._stream.write(json.dumps({"time": stamp, "level": level, "event": event, **fields}) + "\n")
            self._stream.flush()
        except OSError as error:  # The run matters more than its log, and the disk may have room again later.
            if not self._failing:
                with suppress(OSError):
                    print(f"warning: Cannot write the log: {error.strerror}.", file=sys.stderr)
            self._failing = True
        else:
            self._failing = False


@contextmanager
def json_log(target: str | os.PathLike[str]) -> Iterator[JsonLog]:
    with ExitStack() as opened:
        try:
            stream = sys.stderr if target == "-" else Path(target).open("a", encoding="utf-8")  # noqa: SIM115
        except OSError as error:
            raise UsageError(f"Cannot write the log {target}: {error.strerror}.") from None
        if stream is not sys.stderr:
            opened.callback(_close, stream)
        log = JsonLog(stream)
        for logger in map(logging.getLogger, _LOGGERS):
            logger.addHandler(log)
            opened.callback(logger.removeHandler, log)
        yield log


def _close(stream: TextIO) -> None:
    with suppress(OSError):  # Lines that could not be written have been warned of.
        stream.close()


def _entry(watch: Watch, event: events.Event) -> tuple[str, str, dict[str, Json]] | None:
    """The name, level and fields of the event's line, if it gets one."""
    match event:
        case events.RunStarted():
            return "run_started", "info", {"conversation": watch.spec.conversation}
        case events.StepEnded():
            seconds = round(watch.seconds(event), 6)
            fields = {"node": events.node_path(event.step), "status": event.status, "port": event.port}
            return "step_ended", _level(event.error), fields | {"seconds": seconds} | _error(event.error)
        case events.CallEnded(answer=answer) if call := watch.calls.get((event.step, event.number)):
            about: dict[str, Json] = {
                "kind": call.kind,
                "name": callee(call),
                "source": answer.source,
                "attempts": len(answer.known_notes.get("failed_attempts", ())) + 1,
                "seconds": round(event.time - call.time, 6),
            }
            usage = {"usage": answer.usage.as_json()} if answer.usage else {}
            return "call_ended", _level(answer.error), about | usage | _error(answer.error)
        case events.Waiting():
            return "waiting", "info", {}
        case events.RunEnded():
            outcome = {"status": event.status, "seconds": round(event.seconds, 6), "usage": event.usage.as_json()}
            return "run_ended", "error" if event.status == "failed" else "info", outcome | _error(event.error)
    return None


def _level(error: ErrorInfo | None) -> str:
    return "warning" if error else "info"


def _error(error: ErrorInfo | None) -> dict[str, Json]:
    if not error:
        return {}
    return {"error": {"node": error.get("node"), "kind": error["kind"], "message": error["message"][:_LONGEST_MESSAGE]}}
