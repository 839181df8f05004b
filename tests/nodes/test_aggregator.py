import pytest

from support.bench import boom
from support.graphs import branch, collect, document, finish, question, value

POLISH = "start-draft-check check:yes-polish-merge check:else-merge-done"


def merged(bench, wires, mode, **nodes):
    return bench.outputs(document(wires, **nodes, merge=collect(mode), done=finish("merge")))["merge"]


@pytest.mark.parametrize(("rule", "node", "text"), [("false", "draft", "rough"), ("true", "polish", "smooth")])
@pytest.mark.parametrize("mode", ["list", "object", "text", "first", "vote"])
def test_a_wire_from_a_condition_brings_the_result_that_led_to_it(bench, mode, rule, node, text):
    result = merged(bench, POLISH, mode, draft=value("rough"), check=branch(yes=rule), polish=value("smooth"))
    assert result == {"list": [text], "object": {node: text}}.get(mode, text)


def test_so_does_a_wire_from_a_persons_choice(bench):
    nodes = {"draft": value("rough"), "check": question("Polish?", ["yes", "else"]), "polish": value("smooth")}
    waiting = bench.run(document(POLISH, **nodes, merge=collect("first"), done=finish("merge")))
    assert bench.resume(waiting, {"check": "else"}).outputs == {"merge": "rough"}


def test_a_row_of_decisions_passes_on_all_that_joined_before_it(bench):
    wires = "start-a-c start-b-c c:else-d d:else-merge-done"
    nodes = {"a": value(1), "b": value(2), "c": branch(yes="false"), "d": branch(yes="false")}
    assert merged(bench, wires, "list", **nodes) == [1, 2]


def test_a_step_that_arrives_by_several_ways_has_one_vote(bench):
    wires = "start-a-c start-a2-merge a-d c:else-merge d:else-merge a-merge start-b-merge-done"
    nodes = {"a": value("x"), "a2": value("y"), "b": value("y"), "c": branch(yes="false"), "d": branch(yes="false")}
    assert merged(bench, wires, "list", **nodes) == ["y", "x", "y"]


@pytest.mark.parametrize(
    ("mode", "empty"), [("list", []), ("object", {}), ("text", ""), ("first", None), ("vote", None)]
)
def test_a_condition_straight_after_the_start_brings_nothing(bench, mode, empty):
    assert merged(bench, "start-c c:else-merge c:yes-merge-done", mode, c=branch(yes="false")) == empty


def test_a_failure_before_a_condition_is_passed_on_and_has_no_vote(bench):
    wires = "start-a a:error-c c:else-merge start-b-merge-done"
    nodes = {"a": boom(), "b": value("fine"), "c": branch(yes="false")}
    graph = document(wires, **nodes, merge=collect("vote", needs="any"), done=finish("merge"))
    assert bench.outputs(graph) == {"merge": "fine"}


def test_people_whose_every_choice_leads_there_can_vote(bench):
    wires = " ".join(f"start-{name} {name}:yes-merge {name}:no-merge" for name in "abc") + " merge-done"
    graph = document(wires, **dict.fromkeys("abc", question("Ship?")), merge=collect("vote"), done=finish("merge"))
    assert bench.resume(bench.run(graph), {"a": "no", "b": "yes", "c": "yes"}).outputs == {"merge": "yes"}


def test_a_free_answer_is_a_result_like_any_other(bench):
    graph = document("start-a-b-merge-done", a=value(1), b=question("?", []), merge=collect(), done=finish("merge"))
    assert bench.resume(bench.run(graph), {"b": "mine"}).outputs == {"merge": ["mine"]}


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
