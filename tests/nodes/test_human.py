import asyncio
import time

import pytest

import stepwire
from stepwire.errors import GraphError, UsageError
from stepwire.journal.store import default_journal
from support.bench import say
from support.graphs import document, finish, include, question, required

TOTAL = {"type": "object", "properties": {"total": {"type": "number"}}, "required": ["total"]}


def hurried(seconds, wires="start-ask:yes-done ask:error-late", **more):
    return document(
        wires, ask=question("Pay?", timeout=seconds), done=finish("ask"), late=finish(why="error.kind"), **more
    )


def pass_deadline(waiting):
    time.sleep(max(waiting.waiting[0]["deadline"] - time.time(), 0) + 0.01)


def test_a_plain_question_is_recorded_as_it_always_was(bench):
    waiting = bench.run(document("start-ask:yes-done", ask=question("Pay?")))
    assert bench.trace(waiting).by_id["ask#1"].calls[0].started.request == {"prompt": "Pay?", "choices": ["yes", "no"]}


def test_a_form_with_choices_leaves_by_the_choice(bench):
    check = question(
        "Right?", ("accept", "reject"), schema=TOTAL, value={"total": "{{ 'ban' ~ 'ana' }}"}, details="4.40"
    )
    graph = document(
        "start-check:accept-done check:reject-bin", check=check, done=finish(n="check.total"), bin=finish("check")
    )
    (asked,) = (waiting := bench.run(graph)).waiting
    assert (asked["value"], asked["documents"]) == ({"total": "banana"}, ["4.40"])
    with pytest.raises(UsageError, match="total should be a number"):
        bench.resume(waiting, {"check": "accept"})
    assert bench.resume(waiting, {"check": {"total": 4.4, "choice": "accept"}}).outputs == {"n": 4.4}
    assert bench.rerun(waiting, graph).outputs == {"n": 4.4}
    assert bench.resume(bench.run(graph), {"check": "reject"}).outputs == {"check": {"choice": "reject"}}


@pytest.mark.parametrize(
    ("schema", "fault"),
    [
        ({"type": "sum"}, "not a usable"),
        ({"type": "number"}, "needs fields"),
        ({"properties": {"choice": {}}}, "Rename"),
    ],
)
def test_a_form_that_cannot_work_stops_the_graph(bench, schema, fault):
    with pytest.raises(GraphError, match=fault):
        bench.program(document("start-ask:yes-done", ask=question("?", schema=schema)))


def test_every_item_asks_whatever_the_concurrency_and_is_answered_in_any_order(bench):
    inner = document(
        "start-read-ask-done",
        {"n": required("integer")},
        read=say("{{ n }}"),
        ask=question("{{ n }}?", ()),
        done=finish("ask"),
    )
    each = include(inner, {"n": "{{ item }}"}, for_each=list(range(30)), concurrency=4)
    result = bench.run(document("start-each-done", each=each, done=finish(all="each | map(attribute='ask') | list")))
    assert len(result.waiting) == 30
    for index in (29, 3, 17):
        result = bench.resume(result, {f"each#1[{index}]/ask#1": index})
    result = bench.resume(result, {one["step"]: int(one["prompt"][:-1]) for one in result.waiting})
    assert result.outputs == {"all": list(range(30))} and sorted(bench.calls) == list(range(30))


def test_items_that_run_one_at_a_time_keep_their_order(bench):
    graph = document("start-ask-done", ask=question("{{ item }}?", for_each=[1, 2], concurrency=1))
    assert [one["prompt"] for one in bench.run(graph).waiting] == ["1?"]


def test_a_question_times_out_while_its_run_is_live(bench):
    async def attend():
        run = await bench.start(hurried(0.05))
        run.attended = True
        return await run.execute()

    result = asyncio.run(attend())
    assert (
        result.outputs
        == bench.resume(result).outputs
        == bench.rerun(result, hurried(0.05)).outputs
        == {"why": "timeout"}
    )


def test_resuming_does_not_move_the_deadline(bench):
    waiting = bench.run(hurried(3600))
    assert bench.resume(waiting).waiting == waiting.waiting
    assert bench.resume(waiting, {"ask": "yes"}).outputs == {"ask": "yes"}


def test_a_late_answer_is_refused_and_the_run_goes_on_by_error(bench):
    pass_deadline(waiting := bench.run(hurried(0.5)))
    with pytest.raises(UsageError, match="timed out"):
        bench.resume(waiting, {"ask": "yes"})
    assert bench.resume(waiting).outputs == {"why": "timeout"}
    assert stepwire.questions() == []


def test_with_no_error_wire_the_run_fails_and_resuming_asks_afresh(bench):
    pass_deadline(waiting := bench.run(hurried(0.5, "start-ask:yes-done")))
    assert bench.resume(waiting).error["kind"] == "timeout"
    assert bench.resume(waiting).waiting[0]["deadline"] > waiting.waiting[0]["deadline"]


def test_an_answer_does_not_record_the_other_open_questions_again(bench):
    graph = document("start-ask-done", ask=question("{{ item }}?", for_each=list(range(40))), done=finish("ask"))
    result = bench.run(graph)
    for index in range(39):
        result = bench.resume(result, {f"ask#1[{index}]": "yes"})
    assert result.waiting == [{"step": "ask#1[39]", "prompt": "39?", "choices": ["yes", "no"]}]
    assert len(default_journal().open(result.run).events) < 12 * 40
    assert [step.status for step in bench.trace(result).by_id["ask#1"].children] == ["finished"] * 39 + ["waiting"]
    assert bench.resume(result, {"ask": "no"}).outputs == {"ask": ["yes"] * 39 + ["no"]}
