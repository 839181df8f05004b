import pytest

from support.graphs import LIST, document, finish, value


def test_forks_after_many_writes_see_them_and_still_find_a_conflict(bench):
    line = {f"k{number}": value(number) for number in range(100)}
    wires = f"start-side-done start-{'-'.join(line)} k99-left-done k99-right-done"
    ends = {"left": value("{{ k0 + 1 }}", output="k1"), "right": value("{{ k98 }}"), "done": finish("k1", "right")}
    assert bench.outputs(document(wires, side=value(0), **line, **ends)) == {"k1": 1, "right": 98}
    error = bench.error(document(wires, side=value("other", output="k2"), **line, **ends))
    assert error["kind"] == "conflict" and "'side' and 'k2'" in error["message"]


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
