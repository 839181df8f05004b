import json

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode

from stepwire.telemetry import Telemetry
from support.bench import boom, say
from support.graphs import document, include, question
from support.watching import agent_run, lines, watched


@pytest.fixture
def tracing():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = exporter.get_finished_spans
    return provider


def test_spans_follow_the_genai_conventions_and_hold_no_text(bench, tracing, tmp_path):
    watched(Telemetry(otel=tracing, log=tmp_path / "log"), agent_run(bench, conversation="ann"))
    spans = {span.name: span for span in tracing.spans()}
    by_id = {span.context.span_id: span for span in tracing.spans()}

    def ancestry(span):
        return [span.name, *(ancestry(by_id[span.parent.span_id]) if span.parent else ())]

    chain = ["execute_tool say", "step say", "invoke_agent agent", "invoke_workflow Desk"]
    assert ancestry(spans["execute_tool say"]) == chain
    assert spans["chat flash"].kind == SpanKind.CLIENT
    assert dict(spans["chat flash"].attributes).items() >= {
        ("gen_ai.operation.name", "chat"),
        ("gen_ai.provider.name", "gcp.gemini"),
        ("gen_ai.request.model", "flash"),
        ("gen_ai.request.temperature", 0.5),
        ("gen_ai.conversation.id", "ann"),
        ("gen_ai.usage.input_tokens", 20),
        ("gen_ai.usage.output_tokens", 5),
    }
    assert not any("private" in span.to_json() for span in tracing.spans())
    line = next(line for line in lines(tmp_path / "log") if line.get("kind") == "tool")
    context = spans["execute_tool say"].context
    assert (int(line["trace_id"], 16), int(line["span_id"], 16)) == (context.trace_id, context.span_id)


def test_text_is_in_the_spans_on_request(bench, tracing):
    watched(Telemetry(otel=tracing, content=True), agent_run(bench))
    spans = {span.name: span.attributes for span in tracing.spans()}
    sent = json.loads(spans["chat flash"]["gen_ai.input.messages"])
    assert [message["parts"][0]["type"] for message in sent] == ["text", "tool_call", "tool_call_response"]
    assert json.loads(spans["chat flash"]["gen_ai.output.messages"])[0]["parts"][0]["content"] == "private reply"
    assert spans["execute_tool say"]["gen_ai.tool.call.result"] == "private argument"


def test_every_span_ends_under_the_callers_span_however_the_run_ends(bench, tracing, caplog):
    inner = document("start-each-ok-done", each=say("{{ item }}", for_each=[1, 2]), ok=question("Well?", ()))
    graph = document("start-sub-done start-bad bad:error-done", sub=include(inner), bad=boom("private"))
    with tracing.get_tracer("app").start_as_current_span("request") as request:
        assert watched(Telemetry(otel=tracing), bench.start(graph)).status == "waiting"
    spans = tracing.spans()
    assert {span.context.trace_id for span in spans} == {request.context.trace_id}
    assert {span.parent.span_id for span in spans if span.parent} <= {span.context.span_id for span in spans}
    assert next(span for span in spans if span.name == "step ok").attributes["stepwire.status"] == "waiting"
    failed = next(span for span in spans if span.name == "execute_tool boom")
    assert (failed.status.status_code, failed.attributes["error.type"]) == (StatusCode.ERROR, "tool")
    assert "private" not in failed.to_json() and not caplog.text
