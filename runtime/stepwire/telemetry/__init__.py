"""Logs, traces and metrics, each a listener of a run's events. Only what is switched on is imported."""

from __future__ import annotations

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from opentelemetry.trace import TracerProvider
    from prometheus_client import CollectorRegistry

    from stepwire.telemetry.watch import Sink, Watchable


class Telemetry:
    """Watches any number of runs. Close it, or use it in a `with` block, to send what is still buffered."""

    def __init__(
        self,
        *,
        log: str | os.PathLike[str] | None = None,
        otel: bool | TracerProvider = False,
        content: bool = False,
        metrics: str | os.PathLike[str] | CollectorRegistry | None = None,
    ) -> None:
        """`log` is a file to add JSON lines to, or `-` for standard error.

        `otel` is a tracer provider, or True to export as the OTEL_* variables say. With `content`, spans also hold
        prompts, replies and the arguments and results of tools.
        `metrics` is a Prometheus registry, or a file that is written on closing.
        """
        self._sinks: list[Sink] = []
        with ExitStack() as opened:
            if otel:  # First, because a log line names the span that its event belongs to.
                from stepwire.telemetry.spans import spans

                self._sinks.append(opened.enter_context(spans(None if otel is True else otel, content)))
            if log:
                from stepwire.telemetry.logs import json_log

                self._sinks.append(opened.enter_context(json_log(log)))
            if isinstance(metrics, str | os.PathLike):
                from stepwire.telemetry.metrics import metrics_file

                self._sinks.append(opened.enter_context(metrics_file(Path(metrics).absolute())))
            elif metrics is not None:
                from stepwire.telemetry.metrics import Metrics

                self._sinks.append(Metrics(metrics))
            self._opened = opened.pop_all()

    def watch(self, run: Watchable) -> None:
        """Call this before the run is executed."""
        if self._sinks:
            from stepwire.telemetry.watch import Watch

            run.listen(Watch(run, self._sinks))

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
