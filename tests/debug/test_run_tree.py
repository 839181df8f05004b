from stepwire.debug.run_tree import Group
from support.bench import boom, say
from support.graphs import NUMBER, branch, document, include, value
from support.mirrors import BUSY, mirror_of

NESTED = document(
    "start-outer-inner-again again:yes-inner again:else-more more:yes-outer more:else-done",
    {"n": NUMBER, "m": NUMBER},
    outer=value("{{ n + 1 }}", output="n"),
    inner=value("{{ m + 1 }}", output="m"),
    again=branch(yes="m % 2"),
    more=branch(yes="n < 2"),
)


def shape(rows):
    def name(row):
        return (row.round or f"loop {row.head}") if isinstance(row, Group) else row.step.node

    return [{name(row): shape(row.children)} if row.children else name(row) for row in rows]


def test_rounds_nest_and_an_inner_loop_counts_afresh(bench):
    inner = {"loop inner": [{1: ["inner", "again"]}, {2: ["inner", "again"]}]}
    rounds = [{number: ["outer", inner, "more"]} for number in (1, 2)]
    assert shape(mirror_of(bench.run(NESTED)).timeline.tree.top) == ["start", {"loop outer": rounds}, "done"]


def test_items_that_loop_side_by_side_each_have_their_own_rounds(bench):
    graph = document(
        "start-add-wait-more more:yes-add more:else-done",
        {"n": NUMBER, "most": {"input": True}},
        add=value("{{ n + 1 }}", output="n"),
        wait=say("x", 0.001),
        more=branch(yes="n < most"),
    )
    run = mirror_of(
        bench.run(document("start-each-done", each=include(graph, {"most": "{{ item }}"}, for_each=[3, 1, 2])))
    )
    loops = [item.children[1] for item in run.timeline.tree.top[1].children]
    assert [[len(one.children) for one in loop.children] for loop in loops] == [[3, 3, 3], [3], [3, 3]]


def test_a_round_holds_all_its_parallel_branches_and_ends_with_them(bench):
    loop = mirror_of(bench.run(BUSY)).timeline.tree.top[1]
    for one in loop.children:
        assert {row.step.node for row in one.children} == {"add", "slow", "each", "sub", "all", "more"}
        assert (one.unended, one.last.node, one.sources) == (0, "more", {"fresh"})


def test_a_failure_counts_once_where_it_began_and_the_jump_goes_round(bench):
    sub = include(document("start-x-done", x=boom("inner")))
    run = mirror_of(bench.run(document("start-a a:error-sub-done", a=boom("first"), sub=sub)))
    tree = run.timeline.tree
    first, second = tree.failures
    assert [row.step.step for row in tree.failures] == ["a#1", "sub#1/x#1"] and tree.parent(second).failures == 1
    assert [tree.failure_beside(row, True) for row in (None, first, second)] == [first, second, first]
    assert [tree.failure_beside(row, False) for row in (first, second)] == [second, first]


def test_a_failure_that_a_resume_mends_is_gone(bench):
    graph = document("start-x-more more:yes-x more:else-done", x=boom(for_each=[1]), more=branch(yes="false"))
    result = bench.run(graph)
    assert mirror_of(result).timeline.tree.top[1].failures == 1
    bench.broken = False
    tree = mirror_of(bench.resume(result)).timeline.tree
    assert tree.failures == [] and (tree.top[1].failures, tree.top[1].unended) == (0, 0)
