from stepwire.journal.diff import Difference, compare
from support.bench import say
from support.graphs import branch, collect, document, finish, include, required


def story(middle="two"):
    inner = document("start-a-b-done", a=say("same"), b=say(f"one\n{middle}\nthree"), done=finish("b"))
    nodes = {"x": say("x"), "sub": include(inner), "both": collect(), "done": finish("both")}
    return document("start-x-both start-sub-both both-done", **nodes)


def test_two_runs_part_at_the_innermost_changed_step(bench):
    first = bench.run(story())
    assert compare(bench.trace(first), bench.trace(bench.run(story()))).is_same
    found = compare(bench.trace(first), bench.trace(bench.rerun(first, story("2"), allow_effects=True)))
    row = found.rows[found.first]
    assert (row.step, [one.what for one in row.differences]) == ("sub#1/b#1", ["request", "result"])
    assert [one.what for one in found.graph + found.outputs] == ["sub/b.args", "both"]
    assert row.differences[1].unified().splitlines()[2:] == [" one", "-two", "+2", " three"]


def test_another_path_shows_the_steps_of_each_run_alone(bench):
    graph = document(
        "start-c c:yes-a-done c:else-b-done", {"go": required("boolean")}, c=branch(yes="go"), a=say(1), b=say(2)
    )
    found = compare(*(bench.trace(bench.run(graph, {"go": go})) for go in (True, False)))
    assert found.inputs == [("go", True, False)] and found.rows[found.first].step == "c#1"
    assert [(row.step, bool(row.left), bool(row.right)) for row in found.rows[2:4]] == [
        ("a#1", True, False),
        ("b#1", False, True),
    ]


def test_a_nodes_description_is_no_difference(bench):
    plain, described = say(1), say(1) | {"title": "One", "notes": "Mine", "todo": ["Check it"]}
    runs = (bench.run(document("start-a-done", a=node, done=finish("a"))) for node in (plain, described))
    assert compare(*map(bench.trace, runs)).graph == []


def test_values_that_read_alike_still_differ_visibly():
    assert Difference("x", "1", 1).texts() == ('"1"', "1")
    assert Difference("x", "a b", "a\xa0b").texts() == ('"a b"', '"a\\u00a0b"')
