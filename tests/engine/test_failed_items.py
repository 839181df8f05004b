import pytest

from stepwire.graph.checks import check
from stepwire.graph.editing import renames
from stepwire.graph.editing.index import GraphIndex
from stepwire.journal.warnings import warning_in
from support.asking import steps
from support.bench import boom
from support.graphs import LIST, call, document, finish, include, required, value

NUMBERS = [1, "many", 3]


def adding(policy, items=NUMBERS, **more):
    each = value("{{ item + 1 }}", for_each=items, on_item_error=policy, **more)
    return document("start-each-done", each=each, done=finish("each", "each_errors"))


@pytest.mark.parametrize(("policy", "results"), [("null", [2, None, 4]), ("skip", [2, 4])])
def test_the_other_items_go_on_and_the_failures_are_listed(bench, policy, results):
    result = bench.run(adding(policy))
    (failure,) = result.outputs["each_errors"]
    assert result.outputs["each"] == results
    assert (failure["index"], failure["item"], failure["kind"]) == (1, "many", "template")
    assert warning_in(steps(result)["each#1"]).text.startswith("1 of 3 items failed. The key 'each_errors' lists them")


@pytest.mark.parametrize("items", [[], [1]])
def test_with_no_failure_the_list_is_empty(bench, items):
    result = bench.run(adding("skip", items))
    assert result.outputs["each_errors"] == [] and warning_in(steps(result)["each#1"]) is None


def test_a_pinned_step_lists_no_failures(bench):
    assert bench.outputs(adding("skip"), pins={"each": [7]}) == {"each": [7], "each_errors": []}


def test_a_failed_item_writes_nothing(bench):
    state = {"log": LIST | {"scope": "conversation"}, "n": required("integer")}
    inner = document("start-note-divide-done", state, note=value("{{ n }}", output="log"), divide=value("{{ 6 / n }}"))
    each = include(inner, {"n": "{{ item }}"}, for_each=[1, 0, 2], on_item_error="skip")
    ends = steps(bench.run(document("start-each-done", each=each), conversation="c"))
    assert [operand for key, _, operand in ends["each#1"].changes if key == "each/log"] == [1, 2]


def test_a_limit_still_stops_the_run(bench):
    assert bench.error(adding("skip") | {"limits": {"steps": 3}})["kind"] == "budget"


def flaky(inside_a_subgraph):
    each = call("{{ 'boom' if item == 'b' else 'say' }}", {"text": "{{ item }}"}, allow=["boom", "say"])
    if inside_a_subgraph:
        inner = each | {"tool": each["tool"].replace("item", "text"), "args": {"text": "{{ text }}"}}
        graph = document("start-it-done", {"text": required("string")}, it=inner, done=finish("it"))
        each = include(graph, {"text": "{{ item }}"})
    each |= {"for_each": ["a", "b", "c"], "on_item_error": "null", "concurrency": 1}
    return document(
        "start-each-last-done", each=each, last=value(1), done=finish("each", failed="each_errors | length")
    )


@pytest.mark.parametrize("inside_a_subgraph", [False, True])
def test_a_rerun_tries_only_the_failed_items_again(bench, inside_a_subgraph):
    first = bench.run(graph := flaky(inside_a_subgraph))
    bench.broken = False
    second = bench.rerun(first, graph, allow_effects=True)
    assert (first.outputs["failed"], second.outputs["failed"], bench.calls) == (1, 0, ["a", "b", "c", "b"])


def test_a_rerun_asks_before_it_repeats_a_failed_side_effect(bench):
    first = bench.run(graph := flaky(False))
    assert [question["step"] for question in bench.rerun(first, graph).waiting] == ["each#1[1]"]


def test_a_fork_after_the_items_keeps_their_failures(bench):
    first = bench.run(graph := flaky(False))
    bench.broken = False
    assert (bench.rerun(first, graph, from_step="last").outputs, bench.calls) == (first.outputs, ["a", "b", "c"])


def test_resuming_keeps_the_failures_that_the_run_went_on_from(bench):
    each = boom("{{ item }}", for_each=["a"], on_item_error="skip")
    graph = document("start-each-last-done", each=each, last=boom("z"), done=finish(failed="each_errors | length"))
    first = bench.run(graph)
    bench.broken = False
    assert (bench.resume(first, retry_unknown=True).outputs, bench.calls) == ({"failed": 1}, ["a", "z", "z"])


def test_the_checks_and_renames_know_the_list():
    graph = adding("skip", [1, 2])
    graph["nodes"][-1]["outputs"]["why"] = "{{ each_errors[0].mesage }}"
    assert ["message" in problem.message for problem in check(graph)] == [True]
    renamed = renames.rename_node(GraphIndex(graph), "each", "sums")
    assert renamed["nodes"][-1]["outputs"]["each_errors"] == "{{ sums_errors }}"
