from prometheus_client import CollectorRegistry

from stepwire.telemetry import Telemetry, metrics
from support.bench import say
from support.graphs import call, document
from support.watching import agent_run, watched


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
