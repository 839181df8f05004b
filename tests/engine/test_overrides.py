from support.bench import say
from support.graphs import document, finish, include, required


def test_a_fork_inside_a_subgraph_runs_afresh_only_what_follows_from_it(bench):
    inner = document(
        "start-a-b-done", {"x": required("integer")}, a=say("a{{ x }}"), b=say("b{{ a }}"), done=finish("b")
    )
    graph = document(
        "start-each-after-done start-beside-done",
        each=include(inner, {"x": "{{ item }}"}, for_each=[1, 2]),
        after=say("after"),
        beside=say("beside"),
        done=finish("each"),
    )
    first = bench.run(graph)
    bench.calls.clear()
    fork = bench.rerun(first, graph, {"a": "!"}, from_step="each#1[1]/b#1", allow_effects=True)
    assert (fork.outputs, bench.calls) == ({"each": [{"b": "ba1"}, {"b": "b!"}]}, ["b!", "after"])
    again = bench.rerun(fork, graph, from_step="after", allow_effects=True)
    assert (again.outputs, bench.calls[2:]) == (fork.outputs, ["after"])


def test_a_pinned_node_is_not_called(bench):
    graph = document("start-a-b-done", a=say("a"), b=say("{{ a }}!"), done=finish("b"))
    assert (bench.outputs(graph, pins={"a": "pin"}), bench.calls) == ({"b": "pin!"}, ["pin!"])
