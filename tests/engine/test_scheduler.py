import pytest

from support.bench import boom, say
from support.graphs import LIST, NUMBER, branch, collect, document, finish, value


def test_a_join_runs_once_with_its_arrivals_in_edge_order(bench):
    graph = document(
        "start-slow-all start-quick-all-done",
        {"seen": LIST},
        slow=say("slow", 0.03, output="seen"),
        quick=say("quick", output="seen"),
        all=collect("object"),
        done=finish("all", "seen"),
    )
    assert bench.outputs(graph) == {"all": {"slow": "slow", "quick": "quick"}, "seen": ["slow", "quick"]}


@pytest.mark.parametrize(
    ("needs", "guard", "runs"),
    [
        ("all", branch(next="false"), False),
        ("no_failure", branch(next="false"), True),
        ("no_failure", boom(), False),
        ("any", boom(), True),
    ],
)
def test_needs_decides_whether_a_join_outlasts_a_branch_that_turned_away(bench, needs, guard, runs):
    graph = document(
        "start-a-meet-done start-guard-meet guard:error-done start-done",
        a=value(1),
        guard=guard,
        meet=say("met", needs=needs),
    )
    result = bench.run(graph)
    assert (result.status, "met" in bench.calls) == ("finished", runs)
    if not runs:
        step = bench.trace(result).by_id["meet#1"]
        assert step.status == "skipped"
        assert "'guard'" in step.notes["why"]


def test_a_guard_still_counts_by_a_path_around_the_join_that_absorbed_it(bench):
    nodes = {"a": value(1), "guard": branch(ok="false"), "all": collect(), "pay": say("pay")}
    absorbed = "start-a-all-pay-done start-guard:ok-all start-pay start-done"
    bench.outputs(document(absorbed, **nodes))
    assert bench.calls == ["pay"]
    bench.outputs(document(absorbed + " guard:ok-pay", **nodes))
    assert bench.calls == ["pay"]


def test_a_loop_forgets_the_last_rounds_guards(bench):
    graph = document(
        "start-n-even:yes-both n-other-both-all n-all-again:yes-n again:else-done",
        {"n": NUMBER},
        n=value("{{ n + 1 }}"),
        even=branch(yes="n is even"),
        other=value(0),
        both=say("{{ n }}"),
        all=collect(),
        again=branch(yes="n < 4"),
    )
    bench.outputs(graph)
    assert bench.calls == [2, 4]


def test_a_join_after_a_loop_gets_every_round_in_order(bench):
    graph = document(
        "start-n-again:yes-n n-side-all again:else-all-done",
        {"n": NUMBER},
        n=value("{{ n + 1 }}"),
        again=branch(yes="n < 3"),
        side=say("{{ n }}", "{{ (3 - n) / 100 }}"),
        all=collect(),
        done=finish("all", "side"),
    )
    assert bench.outputs(graph) == {"all": [1, 2, 3, 3], "side": 3}
