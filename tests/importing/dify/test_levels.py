from itertools import combinations

import pytest

from support.dify_flows import named, when

DIVIDE = {"body": "return {'r': 6 // n if n != 9 else 'text'}", "outputs": {"r": "number"}, "reads": {"n": "start.n"}}
NUMBER = [{"variable": "n", "type": "number", "required": True}]


def test_a_join_runs_with_one_side_and_the_other_is_null(flow):
    made = flow(inputs=["q"]).choice("check", when("start.q", "is", "a"))
    made.text("a", "A", "check:true").text("b", "B", "check:false")
    made.add("pick", "variable-aggregator", "a b", variables=[["b", "output"], ["a", "output"]])
    groups = [{"group_name": "G", "variables": [["b", "output"], ["start", "q"]]}]
    made.add("group", "variable-aggregator", advanced_settings={"group_enabled": True, "groups": groups})
    made = made.end(b="b.output", picked="pick.output", grouped="group.G.output").imported()
    assert made.outputs(q="a") == {"b": None, "picked": "A", "grouped": "a"}
    assert made.report.helpers == [] and made.problems() == []


def test_a_value_is_seen_although_its_branch_turned_away(flow):
    made = flow(inputs=["q"]).text("side", "S").choice("check", when("start.q", "is", "a")).text("other", "", "start")
    assert made.end("check:true other", side="side.output").outputs(q="b") == {"side": "S"}


def test_a_fail_branch(flow):
    made = flow(inputs=NUMBER).code("divide", **DIVIDE, error_strategy="fail-branch")
    made.text("sorry", "{{ why }}", "divide:fail-branch", why="divide.error_message")
    made = made.end("divide sorry", r="divide.r", why="sorry.output").imported()
    assert made.outputs(n=2) == {"r": 3, "why": None}
    assert "ZeroDivisionError" in made.outputs(n=0)["why"]
    assert "wrong type" in made.outputs(n=9)["why"]


def test_default_values_and_retries(flow):
    handling = {"error_strategy": "default-value", "default_value": [{"key": "r", "type": "number", "value": "7"}]}
    made = flow(inputs=NUMBER).code(
        "divide", **DIVIDE, **handling, retry_config={"retry_enabled": True, "max_retries": 3}
    )
    made = made.end(r="divide.r").imported()
    assert ([made.outputs(n=n)["r"] for n in (2, 0)], made.nodes["divide"]["retries"]) == ([3, 7], 3)


def test_a_failure_with_no_strategy_fails_the_run(flow):
    assert flow(inputs=NUMBER).code("divide", **DIVIDE).end().imported().run(n=0).status == "failed"


def test_inputs_keep_their_names_and_types(flow):
    forms = [
        {"variable": "Colour", "type": "select", "options": ["red"], "required": True, "label": "Which?"},
        {"variable": "count", "type": "number", "default": "2"},
        {"variable": "list", "type": "paragraph"},
    ]
    made = flow(inputs=forms).code("py", "return {'n': len([list])}", {"n": "number"}, reads={"list": "start.list"})
    made = made.end(colour="start.Colour", count="start.count", text="start.list", n="py.n").imported()
    assert made.graph["state"]["Colour"] == {
        "type": "string",
        "input": True,
        "description": "Which?",
        "choices": ["red"],
    }
    assert made.outputs(Colour="red") == {"colour": "red", "count": 2, "text": None, "n": 1}


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("Fetch URLs (v2)", "fetch_urls_v2"),
        ("toJson", "to_json"),
        ("模板 1", "模板_1"),
        ("हिंदी", "हिंदी"),
        ("error", "error_1"),
    ],
)
def test_ids_read_like_titles(flow, title, name):
    made = (
        flow()
        .add("171", "template-transform", title=title, template="x")
        .add("172", "end", outputs=named(x="171.output"))
    )
    made = made.imported()
    assert name in made.nodes and made.outputs() == {"x": "x"}


def test_cards_keep_their_order_and_cover_nothing(flow):
    rich = '{"root": {"children": [{"type": "paragraph", "children": [{"text": "Read me"}]}]}}'
    made = flow(inputs=NUMBER).code("a", **DIVIDE, error_strategy="default-value").text("b", "").text("c", "", "a")
    made.add("note", "", after="", text=rich, theme="blue")
    made.nodes[3]["position"] = {"x": 600, "y": 150}
    graph = made.imported().graph
    at, (note,) = graph["layout"], graph["annotations"]
    assert at["start"][0] < at["a"][0] < at["b"][0] == at["c"][0] and at["b"][1] < at["c"][1]
    assert all(abs(x - u) >= 200 or abs(y - v) >= 84 for (x, y), (u, v) in combinations(at.values(), 2))
    assert (note["text"], note["color"]) == ("Read me", "blue")


def test_a_connection_from_an_end_is_not_dropped_silently(flow):
    made = flow().text("first", "A").end(first="first.output")
    assert "later nodes" not in made.imported().differs
    (made.folder / "out").rename(made.folder / "before")
    assert "connections to later nodes are left out" in made.text("second", "B").imported().differs
