"""The options for logs, traces and metrics, which every command that runs graphs takes."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from stepwire.telemetry import Telemetry

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry


def add_telemetry_options(parser: ArgumentParser, *, metrics_file: bool = True) -> None:
    group = parser.add_argument_group("logs, traces and metrics")
    group.add_argument(
        "--log",
        metavar="FILE",
        default=os.environ.get("STEPWIRE_LOG"),
        help="add JSON log lines to this file; - is standard error (STEPWIRE_LOG)",
    )
    group.add_argument(
        "--otel",
        action="store_true",
        default=_is_set("STEPWIRE_OTEL"),
        help="send OpenTelemetry spans to OTEL_EXPORTER_OTLP_ENDPOINT (STEPWIRE_OTEL=1)",
    )
    group.add_argument(
        "--otel-content",
        action="store_true",
        default=_is_set("STEPWIRE_OTEL_CONTENT"),
        help="the same, with prompts, replies and tool arguments in the spans (STEPWIRE_OTEL_CONTENT=1)",
    )
    if metrics_file:
        group.add_argument("--metrics", metavar="FILE", help="write Prometheus metrics to this file at the end")


def telemetry_from(options: Namespace, registry: CollectorRegistry | None = None) -> Telemetry:
    return Telemetry(
        log=options.log,
        otel=options.otel or options.otel_content,
        content=options.otel_content,
        metrics=options.metrics if registry is None else registry,
    )


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")
