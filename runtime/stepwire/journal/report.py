"""All that the journal knows of each step, as JSON."""

from __future__ import annotations

from collections.abc import Iterator

from typing_extensions import TypedDict

from stepwire.engine.calls import AnswerSource, UsageJson
from stepwire.engine.events import StepStatus, parent_of
from stepwire.engine.notes import AnswerNotes, StepNotes
from stepwire.engine.step import KEPT
from stepwire.engine.write_log import Log, Write
from stepwire.engine.writes import applied
from stepwire.errors import ErrorInfo
from stepwire.graph.templates import MISSING
from stepwire.journal.store import StoredRun
from stepwire.journal.trace import Trace, TracedCall, TracedStep
from stepwire.values import Json, detached
from stepwire.values.operations import Op

_LONG = 1_000
"""About the characters from which a value that a step only saw is given by its length."""
_MOST_CARRIED = 200
"""Writes by which a value is brought forward. Beyond that, the trace's snapshots are quicker."""


class CallReport(TypedDict):
    kind: str
    request: Json
    idempotent: bool
    result: Json
    error: ErrorInfo | None
    source: AnswerSource | None
    """None, as `seconds` is, for a call that has no answer."""
    attempts: int
    seconds: float | None
    usage: UsageJson | None
    notes: AnswerNotes


class StepReport(TypedDict):
    step: str
    node: str
    status: StepStatus
    port: str | None
    result: Json
    reused: bool
    error: ErrorInfo | None
    parent: str | None
    after: tuple[str, ...]
    reads: list[dict[str, Json]]
    """Each has `key`, and `value` or `value_length` if the key had a value."""
    edits: dict[str, Json] | None
    calls: list[CallReport]
    writes: list[dict[str, Json]]
    """Each has `key`, `op` and `value`, and `before` or `before_length` if the key had a value."""
    to: list[str]
    """The nodes to which its branch went on."""
    why: str | None
    attempts: int
    started: float
    seconds: float | None
    usage: UsageJson
    notes: StepNotes
    """All but `why`."""


def stored_trace(stored: StoredRun) -> Trace:
    traced = Trace(stored.program, stored.events)
    if traced.ended is None and stored.journal.summary(stored.id).status == "stopped":  # Its process died.
        for step in traced.steps:
            step.status = "stopped" if step.status == "running" else step.status
    return traced


def step_reports(trace: Trace, *, full: bool = False) -> Iterator[StepReport]:
    reporter = Reporter(trace, full)
    return map(reporter.report, trace.steps)


class Reporter:
    """Reports each value in full at the step that wrote it.

    At a step that only read or replaced a long value, it reports the length, unless `full`. Otherwise the reports of a
    loop would grow with the square of its rounds.
    """

    def __init__(self, trace: Trace, full: bool) -> None:
        self._trace, self._full = trace, full
        self._latest: dict[tuple[str, str], tuple[Log, Json]] = {}
        self._reads: dict[int, list[str]] = {}

    def report(self, step: TracedStep) -> StepReport:
        trace, notes = self._trace, (step.notes or StepNotes()).copy()
        edges = trace.program_of(step).graph.edges
        calls = [_call(call) for call in step.calls.values()]
        return {
            "step": step.step,
            "node": step.node,
            "status": step.status,
            "port": step.port,
            "result": step.result,
            "reused": step.reused,
            "error": step.error,
            "parent": step.parent.step if step.parent else None,
            "after": step.after,
            "reads": [{"key": key, **self._seen(step, key, "value")} for key in self._keys_read(step)],
            "edits": step.edits,
            "calls": calls,
            "writes": [
                {"key": key, "op": op, "value": value, **self._seen(step, key, "before", op in (Op.APPEND, Op.EXTEND))}
                for key, op, value in step.changes
                if op != Op.CLEAR_ERROR and not key.startswith(KEPT)
            ],
            "to": [edges[number].to for number in trace.wires_taken(step)],
            "why": notes.pop("why", None),
            "attempts": sum(call["attempts"] for call in calls),
            "started": step.started,
            "seconds": step.working_seconds,
            "usage": step.usage.as_json(),
            "notes": notes,
        }

    def _keys_read(self, step: TracedStep) -> list[str]:
        if not step.in_graph or step.status == "skipped":
            return []
        if (node := id(self._trace.node_of(step))) not in self._reads:
            self._reads[node] = self._trace.reads(step)
        return self._reads[node]

    def _seen(self, step: TracedStep, key: str, name: str, by_length: bool = False) -> dict[str, Json]:
        value = self._value(step, key)
        if value is MISSING:
            return {}
        if not self._full and isinstance(value, str | list | dict) and (by_length or _is_long(value)):
            return {f"{name}_length": len(value)}
        return {name: detached(value)}

    def _value(self, step: TracedStep, key: str) -> Json:
        """Carried forward from the last step that asked, so that a growing list is not rebuilt for every step."""
        place, log = (parent_of(step.step), key), step.log_before
        known, value = self._latest.get(place, (None, MISSING))
        writes: list[Write] = []
        while log and known and log[2] > known[2] and len(writes) < _MOST_CARRIED:
            writes.append(log[0])
            log = log[1]
        if known is None or log is not known:
            value = self._trace.value(step, key)
        else:
            for write in reversed(writes):
                value = applied(value, write.op, write.operand) if write.key == key else value
        self._latest[place] = step.log_before, value
        return value


def _call(call: TracedCall) -> CallReport:
    started, answer = call.started, call.answer
    notes = answer.known_notes.copy() if answer else AnswerNotes()
    made = answer is not None and answer.source in ("fresh", "stale")
    return {
        "kind": started.kind,
        "request": started.request,
        "idempotent": started.idempotent,
        "result": answer and answer.value,
        "error": answer and answer.error,
        "source": answer and answer.source,
        "attempts": len(notes.get("failed_attempts", ())) + (made or answer is None),
        "seconds": None if call.ended is None else call.ended - started.time,
        "usage": answer and answer.usage and answer.usage.as_json(),
        "notes": notes,
    }


def _is_long(value: Json) -> bool:
    """Looks at no more of the value than it takes to tell."""
    room, pending = _LONG, [value]
    while pending:
        if isinstance(part := pending.pop(), str):
            room -= len(part)
        elif isinstance(part, list | dict):
            room -= 10 * len(part)
            if room >= 0:
                pending += part.values() if isinstance(part, dict) else part
        if room < 0:
            return True
    return False
