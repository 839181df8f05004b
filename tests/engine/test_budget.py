import pytest

from stepwire import launch
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.graph import program
from stepwire.graph.model import Limits
from support.bench import say
from support.graphs import branch, document, include, question, value

RESCUE = {"rescue": {"type": "catch"}}


@pytest.mark.parametrize("limits", [{"steps": 5}, {"seconds": 0.1}])
def test_a_budget_covers_subgraphs_and_cannot_be_caught(bench, limits):
    inner = document("start-a-a(1000) a:error-done", a=say("a", 0.01))
    graph = document("start-sub:error-done rescue-done", top={"limits": limits}, sub=include(inner), **RESCUE)
    assert bench.error(graph)["kind"] == "budget"


def test_a_loop_that_makes_no_call_still_meets_its_time_limit(bench):
    graph = document(
        "start-a-a(1000000000) a:limit-done", top={"limits": {"seconds": 0.05, "steps": 10**9}}, a=value(1)
    )
    assert "seconds" in bench.error(graph)["message"]


@pytest.fixture
def small_default(monkeypatch):
    """The default step limit is 20, so that passing it is quick."""
    monkeypatch.setattr(program, "Limits", lambda: Limits.model_construct(set(), steps=20))


def three_steps():
    return document("start-act-done", act=say("inner"))


@pytest.mark.parametrize("node", [say("{{ item }}"), include(three_steps())])
def test_the_default_step_limit_lets_every_item_run(bench, small_default, node):
    bench.outputs(document("start-each-done", each=node | {"for_each": list(range(50))}))
    assert len(bench.calls) == 50


def test_the_default_step_limit_lets_a_counted_loop_and_a_long_line_run(bench, small_default):
    bench.outputs(document("start-a-a(49) a:limit-done", a=say("a")))
    line = {f"n{number}": say("n") for number in range(50)}
    bench.outputs(document("-".join(["start", *line, "done"]), **line))
    assert len(bench.calls) == 100


@pytest.mark.parametrize("in_an_item", [False, True])
def test_the_default_step_limit_stops_a_loop_that_runs_away(bench, small_default, in_an_item):
    graph = document("start-a-test test:more-a(1000000) test:else-done", a=say("a"), test=branch(more="true"))
    if in_an_item:
        graph = document("start-each-done", each=include(graph, for_each=[1]))
    assert bench.error(graph)["message"].startswith("The run reached its limit of 20 steps.")
    assert len(bench.calls) <= 10


@pytest.mark.parametrize(("node", "items"), [(say("{{ item }}"), 30), (include(three_steps()), 8)])
def test_items_that_cannot_fit_a_graphs_own_step_limit_are_refused_before_the_first(bench, node, items):
    graph = document("start-each-done", top={"limits": {"steps": 30}}, each=node | {"for_each": list(range(items))})
    error = bench.error(graph)
    assert (error["kind"], bench.calls) == ("budget", [])
    assert "28 left of its 30" in error["message"]


class Paid:
    """A model that costs 5 cents and 10 tokens a call."""

    def __init__(self):
        self.calls = 0

    def prepare(self, call):
        call.idempotent = True

    async def perform(self, call, emit):
        self.calls += 1
        return Answer({"text": "ok"}, usage=Usage(5, 5, 0.05))


ASK = {"type": "llm", "prompt": "?"}


@pytest.mark.parametrize("limits", [{"cost": 0.1}, {"tokens": 20}, {"steps": 3}])
def test_a_subgraphs_own_limits_hold_inside_it(bench, limits):
    inner = document("start-ask-ask(20) ask:limit-done", top={"limits": limits}, ask=ASK)
    graph, outside = document("start-first-sub-done sub:error-done", first=ASK, sub=include(inner)), Paid()
    error = bench.execute(launch.start(bench.program(graph), RunSpec(), outside=outside)).error
    assert (error["kind"], outside.calls) == ("budget", 3)
    assert error["message"].startswith("The subgraph 'sub' reached its limit")


def test_a_subgraphs_limits_count_afresh_for_each_item_and_go_on_after_a_resume(bench):
    limited = {"limits": {"tokens": 20}}
    twice = document("start-a-b-done", top=limited, a=ASK, b=ASK)
    thrice = document("start-a-b-wait-c-done", top=limited, a=ASK, b=ASK, wait=question("?", ()), c=ASK)
    graph = document("start-each-sub-done", each=include(twice, for_each=[1, 2]), sub=include(thrice))
    outside = Paid()
    waiting = bench.execute(launch.start(bench.program(graph), RunSpec(), outside=outside))
    resumed = bench.resume(waiting, {"sub/wait": "go"}, outside=outside)
    assert (resumed.error["step"], outside.calls) == ("sub#1/c#1", 6)


def test_a_subgraphs_time_limit_holds(bench):
    inner = document("start-slow-done", top={"limits": {"seconds": 0.05}}, slow=say("slow", 30))
    assert (
        "'sub' reached its limit of 0.05 seconds"
        in bench.error(document("start-sub-done", sub=include(inner)))["message"]
    )
