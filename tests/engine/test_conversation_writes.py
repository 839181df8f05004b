import asyncio

import pytest

from support.bench import boom, say
from support.graphs import LIST, document, finish, include, question, required, value

SAID = {"said": LIST | {"scope": "conversation"}, "text": required("string")}
ONE_GRAPH = {"id": "notes"}
NOTING = document("start-note-done", SAID, ONE_GRAPH, note=say("{{ text }}", 0.02, output="said"), done=finish("said"))


def test_two_runs_at_once_both_keep_their_messages(bench):
    async def both():
        runs = [await bench.start(NOTING, {"text": text}, conversation="c") for text in "ab"]
        await asyncio.gather(*(run.execute() for run in runs))

    asyncio.run(both())
    assert sorted(bench.outputs(NOTING, {"text": "c"}, conversation="c")["said"]) == ["a", "b", "c"]


def test_writes_are_applied_once_and_only_by_a_run_that_finishes(bench):
    graph = document(
        "start-note-ask:yes-bad-done",
        SAID,
        ONE_GRAPH,
        note=value("{{ text }}", output="said"),
        ask=question("?"),
        bad=boom(),
    )
    first = bench.run(graph, {"text": "a"}, conversation="c")
    assert bench.resume(first, {"ask": "yes"}).status == "failed"
    assert bench.outputs(NOTING, {"text": "b"}, conversation="c") == {"said": ["b"]}
    bench.broken = False
    bench.resume(first)
    bench.resume(first)
    assert bench.outputs(NOTING, {"text": "c"}, conversation="c") == {"said": ["b", "a", "c"]}


def test_a_rerun_sees_the_conversation_as_it_was_and_leaves_it_alone(bench):
    first = bench.run(NOTING, {"text": "a"}, conversation="c")
    bench.run(NOTING, {"text": "b"}, conversation="c")
    assert bench.rerun(first, NOTING).outputs == {"said": ["a"]}
    assert bench.outputs(NOTING, {"text": "c"}, conversation="c") == {"said": ["a", "b", "c"]}


def test_a_branch_that_reaches_no_end_still_writes_and_can_conflict(bench):
    state = {"name": {"scope": "conversation", "default": ""}}
    graph = document("start-done start-side", state, side=value("Ada", output="name"), done=finish("name"))
    assert [bench.outputs(graph, conversation="c")["name"] for _ in range(2)] == ["", "Ada"]
    clash = document("start-a-done start-b", state, a=value("A", output="name"), b=value("B", output="name"))
    assert bench.error(clash, conversation="c")["kind"] == "conflict"


def test_each_subgraph_node_keeps_its_own_keys(bench):
    graph = document(
        "start-left-right-done",
        left=include(NOTING, {"text": "{{ item }}"}, for_each=["l1", "l2"]),
        right=include(NOTING, {"text": "r"}),
        done=finish(left="left[0].said", right="right.said"),
    )
    bench.outputs(graph, conversation="c")
    assert bench.outputs(graph, conversation="c") == {"left": ["l1", "l2", "l1"], "right": ["r", "r"]}


def spending(new_balance="{{ balance - n }}"):
    state = {"n": required("integer"), "balance": {"type": "integer", "default": 100, "scope": "conversation"}}
    pay = value(new_balance, output="balance")
    return document("start-ask-pay-done", state, ask=question("Go?", ()), pay=pay, done=finish("balance"))


def overlap(bench, graph, first, second):
    waiting = [bench.run(graph, {"n": n}, conversation="c") for n in (first, second)]
    return [bench.resume(run, {run.waiting[0]["step"]: "go"}) for run in waiting]


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("second", [30, 50])
def test_a_run_that_read_a_key_and_wrote_it_conflicts_with_one_that_changed_it_meanwhile(bench, nested, second):
    graph = spending()
    if nested:
        inner = include(graph, {"n": "{{ n }}"})
        graph = document("start-sub-done", {"n": required("integer")}, sub=inner, done=finish(balance="sub.balance"))
    first, late = overlap(bench, graph, 50, second)
    assert first.outputs == {"balance": 50}
    assert (late.status, late.error["kind"], late.outputs) == ("failed", "conflict", {})
    assert "balance" in late.error["message"]
    assert bench.resume(late).error["kind"] == "conflict"
    assert overlap(bench, graph, 0, 20)[1].outputs == {"balance": 30}


def test_a_write_that_did_not_depend_on_the_old_value_is_no_conflict(bench):
    assert [run.outputs for run in overlap(bench, spending("{{ n }}"), 50, 30)] == [{"balance": 50}, {"balance": 30}]


@pytest.mark.parametrize(
    ("fields", "late_outputs"),
    [
        ({"balance": "{{ account.balance - n }}"}, None),
        ({"balance": "{{ n }}"}, {"account": {"balance": 30}}),
        ("{{ {'paid' ~ n: account.balance} }}", {"account": {"balance": 100, "paid30": 100}}),
    ],
)
def test_only_a_field_that_both_runs_wrote_after_reading_is_a_conflict(bench, fields, late_outputs):
    account = {"merge": "update", "default": {"balance": 100}, "scope": "conversation"}
    state, pay = {"n": required("integer"), "account": account}, value(fields, output="account")
    graph = document("start-ask-pay-done", state, ask=question("Go?", ()), pay=pay, done=finish("account"))
    first, late = overlap(bench, graph, 50, 30)
    assert first.status == "finished"
    assert late.outputs == late_outputs if late_outputs else late.error["kind"] == "conflict"


@pytest.mark.parametrize(("new_balance", "kind"), [("{{ balance - n }}", "conflict"), ("{{ n }}", None)])
def test_items_that_each_read_and_replace_a_key_conflict(bench, new_balance, kind):
    inner = document("start-pay-done", spending()["state"], pay=value(new_balance, output="balance"))
    graph = document("start-each-done", each=include(inner, {"n": "{{ item }}"}, for_each=[50, 30]))
    assert (bench.run(graph, conversation="c").error or {}).get("kind") == kind
