import pytest

from support.dify_flows import assign, when

MODES = {"terminated": None, "continue-on-error": [6, None, 3], "remove-abnormal-output": [6, 3]}
COUNT = [{"name": "count", "value_type": "number", "value": 0}]


def divide(made):
    return made.code("divide", "return {'r': top // n}", {"r": "number"}, reads={"n": "each.item", "top": "given.top"})


SHAPES = {
    "code": divide,
    "subgraph": lambda made: divide(made.text("other", "{{ i }}", i="each.index")),
    "condition": lambda made: divide(made.assigner("count", assign("conversation.count", "+=", 1))),
}


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", SHAPES)
def test_an_iteration_in_each_shape_and_error_mode(flow, shape, mode):
    made = flow(conversation_variables=COUNT).values(numbers=[1, 0, 2], top=6)
    made.iteration("each", "given.numbers", "divide.r", error_handle_mode=mode)
    made = SHAPES[shape](made).leave().end(all="each.output", count="conversation.count").imported()
    assert made.nodes["each"]["type"] == shape
    assert made.run().outputs == ({"all": MODES[mode], "count": 3 * (shape == "condition")} if MODES[mode] else {})


@pytest.mark.parametrize(
    ("flatten", "expected"), [(True, ["a0", "a1", "b0", "b1"]), (False, [["a0", "a1"], ["b0", "b1"]])]
)
def test_nested_iterations_see_outer_values(flow, flatten, expected):
    made = flow().values(words=["a", "b"]).iteration("outer", "given.words", "inner.output", flatten_output=flatten)
    made.iteration("inner", "given.words", "pair.output").text(
        "pair", "{{ a }}{{ b }}", a="outer.item", b="inner.index"
    )
    assert made.leave().leave().end(all="outer.output").outputs() == {"all": expected}


def test_answers_inside_an_iteration(chat):
    made = (
        chat().values(words=["a", "b"]).iteration("each", "given.words", "say.answer").answer("say", "{{#each.item#}},")
    )
    assert made.leave().answer("last", "\n{{#each.output#}}").outputs(query="") == {"answer": "a,b,\n- a,\n- b,"}


@pytest.mark.parametrize(("count", "goal", "expected"), [(1, 9, 1), (3, 9, 3), (9, 2, 2), (9, 0, 0)])
def test_a_loop_tests_first_and_succeeds_when_spent(flow, count, goal, expected):
    made = flow().loop("again", count, when("again.i", "≥", str(goal)), i=0).assigner("add", assign("again.i", "+=", 1))
    made = made.leave().end(i="again.i").imported()
    assert (made.outputs(), made.report.helpers) == ({"i": expected}, [])


def test_a_loop_is_left_by_its_exit_and_an_inner_one_begins_afresh(flow):
    made = flow().loop("outer", 9, total=0).loop("inner", 9, when("inner.i", "=", "2"), i=0)
    made.assigner("add", assign("inner.i", "+=", 1), assign("outer.total", "+=", 1)).leave()
    made.choice("check", when("outer.total", ">", "5")).add("exit", "loop-end", "check:true")
    assert made.leave().end(total="outer.total").outputs() == {"total": 6}


def test_a_skipped_block_has_no_value_from_an_earlier_round(flow):
    made = flow().loop("again", 2, i=0, seen=[]).choice("check", when("again.i", "=", "0"))
    made.text("a", "first", "check:true").text("b", "later", "check:false")
    made.add("pick", "variable-aggregator", "a b", variables=[["a", "output"], ["b", "output"]])
    made.assigner("note", assign("again.seen", "append", of="pick.output"), assign("again.i", "+=", 1))
    assert made.leave().end(seen="again.seen").outputs() == {"seen": ["first", "later"]}


def test_a_loop_may_stop_on_what_its_own_block_gave(flow):
    made = flow().loop("again", 9, when("show.output", "is", "2"), i=0).assigner("add", assign("again.i", "+=", 1))
    assert made.text("show", "{{ i }}", i="again.i").leave().end(i="again.i").outputs() == {"i": 2}
