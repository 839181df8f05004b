"""Prometheus metrics of runs, steps and calls."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from stepwire.engine import events
from stepwire.errors import StorageError, UsageError
from stepwire.home import write_atomically
from stepwire.telemetry.watch import Watch, callee
from stepwire.values.requests import ASKS_A_PERSON

MOST_NAMES = 2000
"""A model can ask for any tool name, and each new label value would take memory for good."""
_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, ("graph", *labels), "stepwire", registry=registry)

        def seconds(name: str, meaning: str, *labels: str) -> Histogram:
            return Histogram(name, meaning, ("graph", *labels), "stepwire", registry=registry, buckets=_BUCKETS)

        self._running = Gauge("stepwire_runs_in_progress", "Runs being carried now.", ("graph",), registry=registry)
        self._runs = counter("runs", "Runs that finished, failed, came to wait or were stopped.", "status", "error")
        self._steps = counter("steps", "Steps that ended.", "node", "status")
        self._calls = counter("calls", "Calls that were answered.", "kind", "name", "outcome")
        self._retries = counter("retries", "Attempts that were followed by another.", "kind", "name")
        self._tokens = counter("tokens", "Model tokens.", "model", "direction")
        self._cached = counter("cached_tokens", "Input tokens that came from a prompt cache.", "model")
        self._cost = counter("cost_dollars", "Model cost, where the price is known.", "model")
        self._unpriced = counter("unpriced_calls", "Model calls whose price is unknown.", "model")
        self._run_seconds = seconds("run_duration_seconds", "Running time of runs that finished or failed.")
        self._step_seconds = seconds("step_duration_seconds", "Time of steps that finished or failed.", "node")
        self._call_seconds = seconds("call_duration_seconds", "Time of fresh calls, with retries.", "kind", "name")
        self._names: set[str] = set()

    def __call__(self, watch: Watch, event: events.Event) -> None:
        graph = watch.graph
        if isinstance(event, events.StepEnded):
            node = self._bounded(events.node_path(event.step))
            self._steps.labels(graph, node, event.status).inc()
            # The step around a for_each's items has the time of them all.
            if event.status in ("finished", "failed") and not event.step.endswith("]"):
                self._step_seconds.labels(graph, node).observe(watch.seconds(event))
        elif isinstance(event, events.CallEnded):
            if (call := watch.calls.get((event.step, event.number))) and call.kind not in ASKS_A_PERSON:
                self._count_call(graph, call, event)
        elif isinstance(event, events.RunStarted):
            self._running.labels(graph).inc()
        elif isinstance(event, events.RunEnded):
            self._running.labels(graph).dec()
            self._runs.labels(graph, event.status, event.error["kind"] if event.error else "").inc()
            if event.status in ("finished", "failed"):
                self._run_seconds.labels(graph).observe(event.seconds)

    def _count_call(self, graph: str, call: events.CallStarted, ended: events.CallEnded) -> None:
        answer, name = ended.answer, self._bounded(callee(call))
        outcome = "error" if answer.error else "ok" if answer.source == "fresh" else answer.source
        self._calls.labels(graph, call.kind, name, outcome).inc()
        if answer.source == "fresh":
            self._call_seconds.labels(graph, call.kind, name).observe(max(0.0, ended.time - call.time))
        if failed := answer.known_notes.get("failed_attempts"):
            self._retries.labels(graph, call.kind, name).inc(len(failed))
        if usage := answer.usage:
            self._tokens.labels(graph, name, "input").inc(usage.input_tokens)
            self._tokens.labels(graph, name, "output").inc(usage.output_tokens)
            self._cached.labels(graph, name).inc(usage.cached_tokens)
            if usage.cost is None:
                self._unpriced.labels(graph, name).inc()
            else:
                self._cost.labels(graph, name).inc(usage.cost)

    def _bounded(self, name: str) -> str:
        name = name[:200]
        if len(self._names) < MOST_NAMES:
            self._names.add(name)
        return name if name in self._names else "other"


@contextmanager
def metrics_file(path: Path) -> Iterator[Metrics]:
    """For the node exporter's textfile collector, which must never see half a file."""
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write the metrics to {path}: it should be a file in a folder that exists.")
    registry = CollectorRegistry()
    yield Metrics(registry)
    try:
        write_atomically(path, generate_latest(registry))
    except OSError as error:
        raise StorageError(f"Cannot write the metrics to {path}: {error.strerror}.") from None
