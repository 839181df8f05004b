from itertools import combinations

import pytest

from stepwire.graph.checks import check
from stepwire.graph.editing import edits, patterns
from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.placing import place
from stepwire.graph.editing.wiring import Loose
from stepwire.values.updates import EditError
from support.graphs import branch, document, finish, value

UNATTENDED = [
    (patterns.LOOP, "Hello!!!"),
    (patterns.FOR_EACH, [{"result": "RED!"}, {"result": "GREEN!"}, {"result": "BLUE!"}]),
    (patterns.RETRY, 42),
    (patterns.PARALLEL, {"upper_case": "HELLO", "lower_case": "hello"}),
]


def placed(data, pattern, where=None):
    return place(GraphIndex(data), pattern, (260, 0), where).data


def assert_sound(data):
    assert check(data) == []
    for (x1, y1), (x2, y2) in combinations(GraphIndex(data).positions.values(), 2):
        assert abs(x1 - x2) > CARD_WIDTH or abs(y1 - y2) > CARD_HEIGHT


@pytest.mark.parametrize(("pattern", "result"), UNATTENDED, ids=lambda one: getattr(one, "title", ""))
def test_a_pattern_in_a_new_graph_runs_as_it_is(bench, pattern, result):
    assert bench.run(placed(edits.new_graph(), pattern)).outputs == {"result": result}


@pytest.mark.parametrize("pattern", patterns.PATTERNS, ids=lambda pattern: pattern.title)
def test_a_pattern_goes_twice_into_a_wire_with_no_problem_and_no_card_covered(pattern):
    data = document("start-draft-done", draft=value("Mine"), done=finish("draft"))
    for _ in range(2):
        data = placed(data, pattern, GraphIndex(data).incoming("done")[0])
        assert_sound(data)


def test_a_pattern_works_on_what_came_before_and_leaves_the_graphs_own_names_alone(bench):
    data = document("start-draft-other", draft=value("Mine"), other=finish(result="draft"))
    data = placed(data, patterns.LOOP, EdgeId("draft", "next", "other"))
    assert bench.run(data).outputs == {"result": "Mine!!!"} and not data["state"]
    assert "output" not in GraphIndex(data).nodes["draft"] and GraphIndex(data).nodes["improve"]["output"] == "draft_2"


def test_for_each_takes_a_list_that_is_there_and_no_text(bench):
    after = Loose("a", "next")
    with_list = placed(document("start-a", a=value(["x"])), patterns.FOR_EACH, after)
    assert bench.run(with_list).outputs == {"result": [{"result": "X!"}]}
    assert "items" in placed(document("start-a", a=value("x")), patterns.FOR_EACH, after)["state"]


def test_the_loop_ends_at_its_limit_and_the_retry_falls_back(bench):
    loop = GraphIndex(placed(edits.new_graph(), patterns.LOOP))
    endless = edits.set_setting(loop, "good_enough", ("cases", 0, "when"), "false")
    assert bench.run(endless).outputs == {"result": "Hello!!!!!!"}
    retry = GraphIndex(placed(edits.new_graph(), patterns.RETRY))
    failing = edits.set_setting(retry, "attempt", ("args", "expression"), "1 / 0")
    assert bench.run(failing).outputs["result"].startswith("That failed: ")


def test_the_approval_asks_before_it_acts(bench):
    result = bench.run(placed(edits.new_graph(), patterns.APPROVAL))
    assert [question["prompt"] for question in result.waiting] == ["Go ahead with this?\nHello"]
    assert [step.node for step in bench.trace(result).steps] == ["start", "approval"]


def test_a_loops_way_back_takes_no_pattern():
    data = document("start-a-c c:yes-done c:else-a(3)", a=value(1), c=branch(yes="a"))
    with pytest.raises(EditError, match="way back"):
        placed(data, patterns.RETRY, EdgeId("c", "else", "a"))
