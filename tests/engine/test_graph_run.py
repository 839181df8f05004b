from support.bench import boom, say
from support.graphs import document, finish, include, value

RESCUE = {"rescue": {"type": "catch"}}


def test_catch_awaits_a_call_that_may_have_acted_and_lists_it(bench):
    graph = document(
        "start-pay-late-done start-look-done start-bad-done rescue-sorry",
        pay=say("pay", 0.2),
        late=say("late"),
        look=say("look", 30, idempotent=True),
        bad=boom(wait=0.05),
        sorry=finish(calls="error.calls"),
        **RESCUE,
    )
    assert bench.outputs(graph) == {"calls": [{"step": "pay#1", "node": "pay", "call": "say", "result": "pay"}]}
    assert "late" not in bench.calls


def test_a_call_awaited_inside_a_cancelled_subgraph_is_listed_too(bench):
    inner = document("start-pay-late-done", pay=say("pay", 0.2), late=say("late"))
    error = bench.error(document("start-sub-done start-bad-done", sub=include(inner), bad=boom(wait=0.05)))
    assert [one["step"] for one in error["calls"]] == ["sub#1/pay#1"]
    assert "late" not in bench.calls


def test_catch_works_once_and_shares_joins_with_the_main_path(bench):
    nodes = {"a": boom("first"), "reply": say("reply"), **RESCUE}
    assert bench.run(document("start-a-reply-done rescue-reply", **nodes)).status == "finished"
    assert bench.error(document("start-a-reply-done rescue-b-reply", b=boom("second"), **nodes))["node"] == "b"


def test_a_subgraph_fails_with_the_kind_and_the_place_of_its_failure(bench):
    error = bench.error(document("start-sub-done", sub=include(document("start-v-done", v=value("{{ 1 / 0 }}")))))
    assert (error["node"], error["kind"], error["step"]) == ("sub", "template", "sub#1/v#1")
