import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import SpanKind, StatusCode
from prometheus_client import CollectorRegistry

import stepwire
from stepwire import launch
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.services.dispatch import Services
from stepwire.telemetry import Telemetry, metrics
from support.bench import boom, say
from support.graphs import call, document, finish, include, question
from support.served import Served

AGENT = document(
    "start-agent-done",
    top={"name": "Desk"},
    agent={"type": "llm", "prompt": "private question", "tools": ["say"], "model": "gemini/flash", "temperature": 0.5},
    done=finish("agent"),
)


class ScriptedModel(Services):
    """The model calls a tool and then answers. Everything else is real."""

    async def perform(self, call, emit):
        if call.kind != "model":
            return await super().perform(call, emit)
        if call.request["messages"][-1]["role"] == "tool":
            return Answer({"text": "private reply", "model": "gemini/flash"}, usage=Usage(20, 5, 0.25))
        calls = [{"id": "c1", "name": "say", "arguments": '{"text": "private argument"}'}]
        return Answer({"text": "", "tool_calls": calls, "model": "gemini/flash"}, usage=Usage(10, 3, None))


def watched(telemetry, making):
    async def execute():
        run = await making
        telemetry.watch(run)
        return await run.execute()

    with telemetry:
        return asyncio.run(execute())


def agent_run(bench, **spec):
    return launch.start(bench.program(AGENT), RunSpec(**spec), outside=ScriptedModel())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@pytest.fixture
def tracing():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    provider.spans = exporter.get_finished_spans
    return provider


def test_a_log_line_names_its_run_step_and_trace_and_holds_no_values(bench, tmp_path):
    result = watched(Telemetry(log=tmp_path / "log"), agent_run(bench))
    logged = lines(tmp_path / "log")
    assert {(line["run"], line["graph"], len(line["trace_id"])) for line in logged} == {(result.run, "Desk", 32)}
    calls = [(line["step"], line["name"]) for line in logged if line.get("kind") in ("model", "tool")]
    model = "gemini/flash"
    assert calls == [("agent#1/model#1", model), ("agent#1/say#1", "say"), ("agent#1/model#2", model)]
    assert (logged[-1]["event"], logged[-1]["usage"]["tokens"]) == ("run_ended", 38)
    assert "private" not in (tmp_path / "log").read_text()


def test_a_resumed_run_stays_in_its_trace_and_a_message_stays_on_its_line(bench, tmp_path, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "hunter2hunter2")
    graph = document("start-a-done", top={"secrets": ["KEY"]}, a=boom("one\n{{ secrets.KEY }}"))
    failed = watched(Telemetry(log=tmp_path / "log"), bench.start(graph))
    bench.broken = False
    watched(Telemetry(log=tmp_path / "log"), launch.resume(failed.run, functions=bench.tools))
    ends = [line for line in lines(tmp_path / "log") if line["event"] == "run_ended"]
    assert [(line["level"], line["status"]) for line in ends] == [("error", "failed"), ("info", "finished")]
    assert ends[0]["trace_id"] == ends[1]["trace_id"]
    assert "one\n[secret KEY]" in ends[0]["error"]["message"]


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


def test_metrics_count_tokens_cost_and_retries(bench):
    registry = CollectorRegistry()
    telemetry = Telemetry(metrics=registry)
    watched(telemetry, agent_run(bench))
    flaky = document("start-a-done", top={"name": "Desk"}, a=call("drop", {"times": 1}, idempotent=True))
    watched(telemetry, bench.start(flaky))

    def sample(metric, **labels):
        return registry.get_sample_value(f"stepwire_{metric}", {"graph": "Desk", **labels})

    assert (sample("runs_total", status="finished", error=""), sample("runs_in_progress")) == (2, 0)
    assert sample("tokens_total", model="gemini/flash", direction="input") == 30
    assert [sample(name, model="gemini/flash") for name in ("cost_dollars_total", "unpriced_calls_total")] == [0.25, 1]
    assert sample("retries_total", kind="tool", name="drop") == 1
    assert sample("step_duration_seconds_count", node="agent/model") == 2


def test_names_from_outside_cannot_grow_the_metrics_without_end(bench, monkeypatch):
    monkeypatch.setattr(metrics, "MOST_NAMES", 5)
    registry = CollectorRegistry()
    telemetry = Telemetry(metrics=registry)
    for number in range(12):
        watched(telemetry, bench.start(document(f"start-n{number}-done", **{f"n{number}": say("a")})))
    nodes = {sample.labels.get("node") for family in registry.collect() for sample in family.samples}
    assert "other" in nodes and len(nodes) <= 7


def test_a_file_that_cannot_be_written_is_refused_before_the_run(tmp_path):
    for option in ("log", "metrics"):
        with pytest.raises(UsageError, match="Cannot write"):
            Telemetry(**{option: tmp_path / "missing" / "file"})


def test_the_python_api_takes_telemetry(bench, tmp_path):
    with stepwire.Telemetry(log=tmp_path / "log", metrics=tmp_path / "metrics") as telemetry:
        result = stepwire.run(bench.program(document("start-a-done", a=say("x"))), telemetry=telemetry)
    assert lines(tmp_path / "log")[-1]["run"] == result.run
    assert 'name="say",outcome="ok"} 1.0' in (tmp_path / "metrics").read_text()


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received += ExportTraceServiceRequest.FromString(body).resource_spans
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_the_command_line_and_the_server_export_over_otlp(tmp_path):
    def spans():
        return [span for batch in collector.received for scope in batch.scope_spans for span in scope.spans]

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        collector.received = []
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{collector.server_port}"
        served = Served(tmp_path, options=["--otel", "--log", "log"], OTEL_EXPORTER_OTLP_ENDPOINT=address)
        done = served.command("run", "echo.json", "-i", "text=a", "-q", "--otel", "--log", "-", "--metrics", "metrics")
        assert {span.trace_id.hex() for span in spans()} == {json.loads(done.stderr.splitlines()[0])["trace_id"]}
        assert collector.received[0].resource.attributes and "execute_tool kit.say" in [span.name for span in spans()]
        assert 'status="finished"} 1.0' in (tmp_path / "metrics").read_text()

        with served as server:
            parent = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
            server.http.post("/runs", json={"graph": "ask"}, headers=parent)
            server.process.terminate()
            server.process.wait(60)
        collector.shutdown()
    root = next(span for span in spans() if span.name == "invoke_workflow ask")
    assert (root.trace_id.hex(), root.parent_span_id.hex()) == ("ab" * 16, "cd" * 8)
    assert {line["trace_id"] for line in lines(tmp_path / "log")} == {"ab" * 16}
