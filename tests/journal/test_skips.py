import pytest

from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.editing.joining import run_with_any_branch
from stepwire.journal.skips import missed_outputs
from support.graphs import NUMBER, branch, document, finish, include, value


def guarded(other=None, chains="start-a-merge-done start-c c:yes-merge c:else-other"):
    nodes = {"a": value(1), "c": branch(yes="false"), "merge": value("{{ a }}")}
    return document(chains, **nodes, done=finish(answer="merge"), other=other or finish(log="c"))


def missed(bench, graph):
    return missed_outputs(bench.trace(bench.run(graph)))


def test_an_output_behind_a_skipped_join_is_told_with_a_fix_that_works(bench):
    (one,) = missed(bench, guarded())
    assert (one.names, one.join.step) == (["answer"], "merge#1")
    assert one.message.startswith("The run finished without the output 'answer'")
    assert "'merge' needs all branches, and 'c' left by 'else'" in one.message and '"any"' in str(one)
    fixed = run_with_any_branch(GraphIndex(guarded()), "merge")
    assert bench.run(fixed).outputs == {"answer": 1, "log": "else"} and not missed(bench, fixed)


@pytest.mark.parametrize("other", [finish(answer="c"), finish(log="1 / 0")], ids=["given elsewhere", "run failed"])
def test_nothing_is_told_if_another_end_gave_it_or_the_run_failed(bench, other):
    assert missed(bench, guarded(other)) == []


def test_a_subgraph_that_ran_for_many_items_is_told_of_once(bench):
    (one,) = missed(bench, document("start-each-done", each=include(guarded(), for_each=[1, 2, 3])))
    assert one.message.startswith("'each' finished without the output 'answer'")


def test_a_join_that_ran_in_a_later_round_is_not_blamed(bench):
    graph = document(
        "start-add-a-merge-last add-c c:yes-merge c:else-add last:yes-done last:else-other last:again-add",
        {"n": NUMBER},
        add=value("{{ n + 1 }}", output="n"),
        a=value(1),
        c=branch(yes="n > 1"),
        merge=value(2),
        last=branch(yes="false", again="false"),
        done=finish("merge"),
        other=finish("n"),
    )
    trace = bench.trace(bench.run(graph))
    assert [step.status for step in trace.steps if step.node == "merge"] == ["skipped", "finished"]
    assert missed_outputs(trace) == []
