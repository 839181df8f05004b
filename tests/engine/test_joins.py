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
    assert bench.outputs(graph) == {"all": [1, 2, 3, "else"], "side": 3}


def test_shared_history_is_replayed_once_across_crossing_joins(bench):
    nodes = {name: value(name, output="log") for name in ("a", "b", "c", "x", "y")}
    graph = document("start-a-b-x a-c-x c-y b-y x-done y-done", {"log": LIST}, done=finish("log"), **nodes)
    assert bench.outputs(graph) == {"log": ["a", "b", "c", "x", "y"]}


@pytest.mark.parametrize(
    ("left", "right", "conflicts"), [(1, 2, True), (1, 1, False), (1, True, True), (1, 1.0, False)]
)
def test_parallel_writes_conflict_only_when_they_differ(bench, left, right, conflicts):
    graph = document("start-a-done start-b-done", a=value(left, output="k"), b=value(right, output="k"))
    assert (bench.run(graph).error or {}).get("kind") == ("conflict" if conflicts else None)


def test_a_write_that_was_seen_and_replaced_is_no_conflict(bench):
    graph = document(
        "start-a-done start-b-done b-c-done",
        a=value(1, output="k"),
        b=value(2, output="k"),
        c=value(1, output="k"),
        done=finish("k"),
    )
    assert bench.outputs(graph) == {"k": 1}


def test_a_handled_conflict_does_not_fail_the_next_join(bench):
    graph = document(
        "start-a-meet start-b-meet:error-done start-c-done",
        a=value(1, output="k"),
        b=value(2, output="k"),
        c=value(0),
        meet=value(0),
        done=finish(kind="error.kind"),
    )
    assert bench.outputs(graph) == {"kind": "conflict"}


def test_ends_merge_their_outputs_and_only_those_can_conflict(bench):
    nodes = {"a": value(1, output="k"), "b": value(2, output="k"), "x": finish(x="k")}
    assert bench.outputs(document("start-a-x start-b-y", y=finish(y="k"), **nodes)) == {"x": 1, "y": 2}
    assert bench.error(document("start-a-x start-b-y", y=finish(x="k"), **nodes))["kind"] == "conflict"


def test_a_dead_end_says_where_the_branches_stopped(bench):
    error = bench.error(document("start-gate:open-done", gate=branch(open="false")))
    assert error["kind"] == "dead_end"
    assert "'gate' left by 'else'" in error["message"]


@pytest.mark.parametrize(
    ("mode", "expected"),
    [("text", "No\n\n yes\n\nYes"), ("first", "No"), ("vote", " yes"), ("list", ["No", " yes", "Yes"])],
)
def test_aggregator_modes(bench, mode, expected):
    nodes = {"a": value("No"), "b": value(" yes"), "c": value("Yes"), "all": collect(mode), "done": finish("all")}
    assert bench.outputs(document("start-a-all start-b-all start-c-all-done", **nodes)) == {"all": expected}


def test_a_full_stop_does_not_split_a_vote(bench):
    votes = {"a": value("No"), "b": value("Yes."), "c": value("yes"), "v": collect("vote"), "done": finish("v")}
    assert bench.outputs(document("start-a-v-done start-b-v start-c-v", **votes)) == {"v": "Yes."}
