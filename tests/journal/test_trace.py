from support.bench import say
from support.graphs import LIST, document, required, value


def test_the_trace_answers_what_a_step_read_asked_got_and_wrote(bench):
    graph = document("start-a-done", {"name": required("string"), "log": LIST}, a=say("Hi {{ name }}", output="log"))
    trace = bench.trace(bench.run(graph, {"name": "Ada"}))
    step = trace.by_id["a#1"]
    assert (trace.reads(step), trace.value(step, "name")) == (["name"], "Ada")
    assert step.calls[0].started.request == {"tool": "say", "args": {"text": "Hi Ada", "wait": 0}}
    assert (step.result, step.changes, trace.wires_taken(step)) == ("Hi Ada", (("log", "append", "Hi Ada"),), [1])
    assert (trace.value(step, "log"), trace.value(step, "log", after=True)) == ([], ["Hi Ada"])
    assert step.seconds >= 0


def test_the_state_is_right_at_every_step_of_a_long_run(bench):
    graph = document("start-a-a(400) a:limit-done", {"log": LIST}, a=value("{{ log | length }}", output="log"))
    trace = bench.trace(bench.run(graph))
    for visit in (401, 1, 128, 129, 257):
        assert trace.state(trace.by_id[f"a#{visit}"]) == {"log": list(range(visit - 1))}


def test_steps_of_two_readings_of_a_run_can_be_compared(bench):
    result = bench.run(document("start-a-done", a=say("{{ item }}", for_each=[1])))
    one, other = (bench.trace(result).by_id["a#1"] for _ in range(2))
    assert one.children and one != other
