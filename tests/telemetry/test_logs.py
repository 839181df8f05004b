from stepwire import launch
from stepwire.telemetry import Telemetry
from support.bench import boom
from support.graphs import document
from support.watching import agent_run, lines, watched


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
