"""OpenTelemetry spans: one for the run, one for each step inside it, and one for each call inside its step."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.trace import Span, SpanKind, StatusCode, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from stepwire.engine import events
from stepwire.errors import ErrorInfo
from stepwire.telemetry import genai
from stepwire.telemetry.genai import Attributes
from stepwire.telemetry.watch import Watch
from stepwire.values.requests import CallKind

_RUN = ""
"""Where the run's own span is kept: the parent of a step at the top."""
_QUEUED_SPANS = 32_768
"""Room for a whole run at the default limit of steps, each with a call, however fast it goes."""

_next_trace: ContextVar[str] = ContextVar("next_trace")


class _RunTraceIds(RandomIdGenerator):
    def generate_trace_id(self) -> int:
        return int(_next_trace.get(), 16)


class Spans:
    def __init__(self, provider: TracerProvider, content: bool) -> None:
        self._tracer, self._content = provider.get_tracer("stepwire"), content

    def __call__(self, watch: Watch, event: events.Event) -> None:
        spans, span = watch.spans, None
        match event:
            case events.RunStarted():
                span = self._start_run(watch, event)
            case events.StepStarted():
                name, attributes = genai.step(watch.program, event.step)
                spans[event.step] = self._start(watch, events.parent_of(event.step), name, attributes, event.time)
            case events.CallStarted():
                name, attributes = genai.call(event, watch.spec.conversation, self._content)
                kind = SpanKind.CLIENT if event.kind == CallKind.MODEL else SpanKind.INTERNAL
                spans[event.step, event.number] = self._start(watch, event.step, name, attributes, event.time, kind)
            case events.CallEnded() if span := spans.pop((event.step, event.number), None):
                attributes = genai.answer(watch.calls[event.step, event.number], event.answer, self._content)
                self._end(span, event.time, attributes, event.answer.error)
            case events.Voided() if span := spans.pop((event.step, event.number), None):
                span.end()
            case events.StepEnded() if span := spans.pop(event.step, None):
                self._end(span, event.time, {"stepwire.status": event.status, "stepwire.port": event.port}, event.error)
            case events.RunEnded() if span := spans.pop(_RUN, None):
                for unfinished in reversed(spans.values()):
                    status = "waiting" if event.status == "waiting" else "cancelled"
                    self._end(unfinished, event.time, {"stepwire.status": status}, None)
                spans.clear()
                self._end(span, event.time, {"stepwire.status": event.status}, event.error)
            case events.Waiting():
                span = spans.get(event.step)
        context = span.get_span_context() if span else None
        watch.span_id = trace.format_span_id(context.span_id) if context and context.is_valid else None

    def _start_run(self, watch: Watch, event: events.RunStarted) -> Span:
        name, attributes = genai.run(watch.program, watch.spec)
        # Without a traceparent, the span that is current in the caller's code is the parent.
        parent = TraceContextTextMapPropagator().extract({"traceparent": watch.parent[0]}) if watch.parent else None
        _next_trace.set(watch.trace_id)
        span = watch.spans[_RUN] = self._span(name, parent, attributes, event.time, SpanKind.INTERNAL)
        if (context := span.get_span_context()).is_valid:
            watch.trace_id = trace.format_trace_id(context.trace_id)
        return span

    def _start(
        self,
        watch: Watch,
        within: str,
        name: str,
        attributes: Attributes,
        time: float,
        kind: SpanKind = SpanKind.INTERNAL,
    ) -> Span:
        parent = trace.set_span_in_context(watch.spans.get(within) or watch.spans[_RUN])
        return self._span(name, parent, attributes | {"stepwire.run": watch.spec.id}, time, kind)

    def _span(self, name: str, parent: Context | None, attributes: Attributes, time: float, kind: SpanKind) -> Span:
        return self._tracer.start_span(name, parent, kind, _given(attributes), start_time=_nanoseconds(time))

    def _end(self, span: Span, time: float, attributes: Attributes, error: ErrorInfo | None) -> None:
        span.set_attributes(_given(attributes))
        if error:
            span.set_attribute("error.type", error["kind"])
            # A message may quote a prompt or a reply.
            span.set_status(StatusCode.ERROR, error["message"] if self._content else error["kind"])
        span.end(_nanoseconds(time))


@contextmanager
def spans(provider: TracerProvider | None, content: bool) -> Iterator[Spans]:
    if provider:
        yield Spans(provider, content)
        return
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk import resources
    from opentelemetry.sdk import trace as sdk
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = resources.Resource.create()
    if str(resource.attributes[resources.SERVICE_NAME]).startswith("unknown_service"):
        resource = resource.merge(resources.Resource({resources.SERVICE_NAME: "stepwire"}))
    own = sdk.TracerProvider(resource=resource, id_generator=_RunTraceIds(), shutdown_on_exit=False)
    queue = None if "OTEL_BSP_MAX_QUEUE_SIZE" in os.environ else _QUEUED_SPANS
    own.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(), max_queue_size=queue))
    yield Spans(own, content)
    own.shutdown()


def _given(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)
