"""What logs, spans and metrics all need to know of a run: its trace, and when its open steps and calls began."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeAlias

from stepwire.engine import events
from stepwire.engine.events import CallStarted, Event
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import Program
from stepwire.values.requests import CallKind

TRACEPARENT = re.compile(r"00-(?!0{32})([0-9a-f]{32})-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")
"""A W3C trace context. A run whose label `traceparent` holds one joins that trace."""


class Watchable(Protocol):
    @property
    def program(self) -> Program: ...

    @property
    def spec(self) -> RunSpec: ...

    def listen(self, listener: Callable[[Event], None]) -> None: ...


class Watch:
    """Listens to one run, and hands each event to the sinks: the log, the spans and the metrics.

    `steps` and `calls` hold those that are open. A sink that is given an ending still finds its beginning there.
    """

    def __init__(self, run: Watchable, sinks: Sequence[Sink]) -> None:
        self.program, self.spec, self._sinks = run.program, run.spec, sinks
        self.graph = run.program.name
        self.parent = TRACEPARENT.fullmatch(str(run.spec.labels.get("traceparent")))
        self.trace_id = self.parent[1] if self.parent else hashlib.sha256(run.spec.id.encode()).hexdigest()[:32]
        """Made from the run's id, so that a resumed run stays in its trace."""
        self.span_id: str | None = None
        """Of the span that the present event belongs to."""
        self.spans: dict[object, Any] = {}
        self.steps: dict[str, float] = {}
        self.calls: dict[tuple[str, int], CallStarted] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, events.Token | events.Progress):
            return
        if isinstance(event, events.StepStarted):
            self.steps[event.step] = event.time
        elif isinstance(event, CallStarted):
            self.calls[event.step, event.number] = event
        for sink in self._sinks:
            sink(self, event)
        if isinstance(event, events.StepEnded):
            self.steps.pop(event.step, None)
        elif isinstance(event, events.CallEnded | events.Voided):
            self.calls.pop((event.step, event.number), None)

    def seconds(self, ended: events.StepEnded) -> float:
        return max(0.0, ended.time - self.steps.get(ended.step, ended.time))


Sink: TypeAlias = Callable[[Watch, Event], None]


def callee(call: CallStarted) -> str:
    """The tool, the model or the memory operation that a call asks for; empty for other kinds."""
    if call.kind == CallKind.MODEL:
        # A profile's version is its name, a colon, its model, and perhaps a digest.
        return call.version.rpartition(": ")[2].partition(" ")[0]
    if call.kind in (CallKind.TOOL, CallKind.MEMORY):
        return str(call.request.get("tool") or call.request.get("op", ""))
    return ""
