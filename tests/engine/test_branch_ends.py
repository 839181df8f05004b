from support.graphs import branch, document, finish, value


def test_ends_merge_their_outputs_and_only_those_can_conflict(bench):
    nodes = {"a": value(1, output="k"), "b": value(2, output="k"), "x": finish(x="k")}
    assert bench.outputs(document("start-a-x start-b-y", y=finish(y="k"), **nodes)) == {"x": 1, "y": 2}
    assert bench.error(document("start-a-x start-b-y", y=finish(x="k"), **nodes))["kind"] == "conflict"


def test_a_dead_end_says_where_the_branches_stopped(bench):
    error = bench.error(document("start-gate:open-done", gate=branch(open="false")))
    assert error["kind"] == "dead_end"
    assert "'gate' left by 'else'" in error["message"]
