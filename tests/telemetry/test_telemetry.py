import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import stepwire
from stepwire.errors import UsageError
from stepwire.telemetry import Telemetry
from support.bench import say
from support.graphs import document
from support.served import Served
from support.watching import lines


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


@pytest.mark.skipif(os.name == "nt", reason="There, terminate gives the server no time to send its spans.")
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
