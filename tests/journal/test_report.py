import json

import stepwire
from support.graphs import call, document, required
from support.shared_graphs import loop


def test_a_trace_tells_what_a_step_read_asked_and_wrote(bench):
    graph = document(
        "start-a-done", {"n": required("integer")}, a=call("drop", {"times": "{{ n }}"}, output="n2", retries=1)
    )
    graph["state"]["n2"] = {"default": "old"}
    step = stepwire.trace(bench.run(graph, {"n": 1}).run)[1]
    assert step["reads"] == [{"key": "n", "value": 1}]
    assert step["calls"][0]["request"] == {"tool": "drop", "args": {"times": 1}}
    assert step["writes"] == [{"key": "n2", "op": "set", "value": "through", "before": "old"}]
    assert (step["attempts"], step["to"], step["usage"]["cost"]) == (2, ["done"], 0)


def test_a_trace_grows_in_step_with_its_run(bench):
    runs = [bench.run(loop(rounds), {"text": "x" * 100_000}).run for rounds in (100, 400)]
    small, large = map(stepwire.trace, runs)
    assert len(json.dumps(large)) < 4.4 * len(json.dumps(small))
    assert [step["writes"][0]["before_length"] for step in large if step["node"] == "add"] == list(range(400))
    whole = [step["writes"][0]["before"] for step in stepwire.trace(runs[0], full=True) if step["node"] == "add"]
    assert list(map(len, whole)) == list(range(100))
