import pytest

from stepwire.graph import join_wording
from stepwire.graph.checks import check
from support.graphs import branch, call, document, finish, required, value


def problems(rule="n > 3", merge=None, other=None):
    graph = document(
        "start-a-merge-done start-c c:yes-merge c:else-other",
        {"n": required("integer")},
        a=value(1),
        c=branch(yes=rule),
        merge=merge or value(2),
        done=finish("merge"),
        other=other or finish("n"),
    )
    return [(problem.node, problem.message) for problem in check(graph)]


@pytest.mark.parametrize(
    ("rule", "said"), [("n > 3", "A run can finish without the output 'merge'"), ("false", "This node never runs")]
)
def test_a_join_that_a_wired_port_skips_is_reported_with_its_fix(rule, said):
    why = "'merge' needs all branches, and 'c' left by 'else'"
    ((node, message),) = problems(rule)
    assert node == "merge" and message.startswith(f"{said}: {why}. {join_wording.fix('merge')}")


@pytest.mark.parametrize(
    "settings",
    [
        {"merge": value(2, needs="all")},
        {"merge": value(2, needs="any")},
        {"merge": call("calculator", {"expression": "1"})},
        {"other": finish(merge="n")},
    ],
)
def test_a_guard_is_not(settings):
    assert problems(**settings) == []
