import pytest

from support.graphs import LIST, NUMBER, document, finish, value


@pytest.mark.parametrize(
    ("key", "node"),
    [
        (NUMBER, value("1", output="k")),
        (NUMBER, value(True, output="k")),
        ({"default": 1, "constant": True}, value(2, output="k")),
        ({"merge": "sum"}, value([1], output="k")),
        ({"merge": "update"}, value(1, output="k")),
        (LIST, value("ab", output="k", write="extend")),
        (LIST | {"items": "file"}, value(["a.pdf"], output="k", write="extend")),
        ({}, value([1], output="k", write="extend")),
    ],
)
def test_a_write_that_does_not_fit_its_key_is_a_type_failure(bench, key, node):
    assert bench.error(document("start-w-done", {"k": key}, w=node))["kind"] == "type"


def test_merge_rules_apply_across_parallel_branches(bench):
    state = {"sum": {"merge": "sum", "default": 10}, "fields": {"merge": "update"}, "list": LIST}
    graph = document(
        "start-a-b-c-done start-d-e-f-done",
        state,
        a=value(1, output="sum"),
        b=value({"x": 1, "y": 1}, output="fields"),
        c=value([1, 2], output="list", write="extend"),
        d=value(2.5, output="sum"),
        e=value({"y": 2}, output="fields"),
        f=value([3], output="list"),
        done=finish(*state),
    )
    assert bench.outputs(graph) == {"sum": 13.5, "fields": {"x": 1, "y": 2}, "list": [1, 2, [3]]}


def test_a_copy_of_a_growing_list_does_not_grow_and_a_default_is_never_changed(bench):
    graph = document(
        "start-a-copy-b-done",
        {"log": LIST},
        a=value("a", output="log"),
        copy=value(["{{ log }}", "{{ [log] }}", "{{ log | default([]) }}"]),
        b=value("b", output="log"),
        done=finish("copy", "log"),
    )
    for _ in range(2):
        assert bench.outputs(graph) == {"copy": [["a"], [["a"]], ["a"]], "log": ["a", "b"]}
