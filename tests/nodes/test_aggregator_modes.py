import pytest

from support.graphs import collect, document, finish, value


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
