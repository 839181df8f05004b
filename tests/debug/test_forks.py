from pathlib import Path

import pytest

from stepwire.debug.forks import alone, fork_with
from stepwire.debug.timeline import Moment
from stepwire.errors import UsageError
from support.graphs import LIST, NUMBER, branch, document, finish, include, value
from support.mirrors import BUSY, mirror_of


@pytest.mark.parametrize(
    ("step", "after", "key", "new", "last"),
    [("add#1", True, "n", 2, "q3"), ("more#1", False, "n", 9, "q1"), ("all#2", True, "seen", ["only"], "q3")],
)
def test_forks(bench, step, after, key, new, last):
    first = bench.run(BUSY)
    trace = mirror_of(first).trace
    spec = fork_with(trace, Moment(trace.by_id[step], after), key, new)
    seen = bench.rerun(first, BUSY, edits=spec.edits, results=spec.results, allow_effects=True).outputs["seen"]
    assert seen[-1] == last and seen != first.outputs["seen"]


@pytest.mark.parametrize(
    ("step", "key", "new", "outputs"),
    [
        ("draft#1", "seen", ["x", "y"], {"seen": ["x", "y"], "n": 1}),
        ("draft#1", "n", 5, {"seen": ["at 0"], "n": 6}),
        ("c#1", "seen", ["x"], {"seen": ["x", "at 0"], "n": 1}),
        ("start#1", "seen", ["x"], {"seen": ["x", "at 0"], "n": 1}),
    ],
)
def test_a_fork_where_branches_part_or_meet_counts_once(bench, step, key, new, outputs):
    graph = document(
        "start-draft-a-done draft-b-done start-c-done",
        {"n": NUMBER, "seen": LIST},
        draft=value("at {{ n }}", output="seen"),
        a=value("{{ n + 1 }}", output="n"),
        b=value(1),
        c=value(2),
        done=finish("seen", "n"),
    )
    trace = mirror_of(first := bench.run(graph)).trace
    spec = fork_with(trace, Moment(trace.by_id[step], True), key, new)
    assert bench.rerun(first, graph, edits=spec.edits, results=spec.results).outputs == outputs


def test_a_reply_given_by_hand_joins_the_history(bench):
    graph = document("start-a-done", {"h": LIST}, a={"type": "llm", "prompt": "Hi", "history": "h"}, done=finish("h"))
    assert [message["content"] for message in bench.outputs(graph, results={"a#1": "Yo"})["h"]] == ["Hi", "Yo"]


def test_one_node_alone_from_inside_an_unfinished_graph(bench):
    inner = document("start-pick", pick=branch(big="size > 3"), broken=value("{{ nothing"))
    graph, _, spec = alone(document("start-sub", sub=include(inner)), Path("graph.json"), "sub/pick", {"size": 5})
    assert bench.outputs(graph, edits=spec.edits) == {"pick": "big"}
    with pytest.raises(UsageError, match="no work of its own"):
        alone(BUSY, Path("graph.json"), "all", {})
