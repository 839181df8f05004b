import pytest

from stepwire.errors import UsageError
from support.bench import boom, say
from support.graphs import LIST, NUMBER, branch, call, document, finish, include, question, value


def counting(rounds):
    return document(
        "start-n-count-again:yes-n again:else-done",
        {"n": NUMBER, "seen": LIST},
        n=value("{{ n + 1 }}"),
        count=call("count", output="seen", idempotent=True),
        again=branch(yes=f"n < {rounds}"),
        done=finish("seen"),
    )


def test_a_rerun_reuses_the_nth_answer_for_the_nth_request(bench):
    first = bench.run(counting(2))
    assert bench.rerun(first, counting(3)).outputs == {"seen": [1, 2, 3]}
    assert bench.rerun(first, counting(2), from_step="count#2").outputs == {"seen": [1, 4]}


def test_a_rerun_reuses_an_items_answer_when_the_list_has_changed(bench):
    def over(items):
        return document("start-each-done", each=say("{{ item }}", for_each=items, idempotent=True), done=finish("each"))

    first = bench.run(over(["a", "b"]))
    assert bench.rerun(first, over(["c", "a", "b"])).outputs == {"each": ["c", "a", "b"]}
    assert bench.calls == ["a", "b", "c"]


def test_a_rerun_asks_before_each_effect_and_keeps_reusing_after_a_resume(bench):
    def version(text):
        return document("start-a-b-c-d-done", a=say(text), b=say("same"), c=say(text + "!"), d=say(text + "?"))

    second = bench.rerun(bench.run(version("old")), version("new"))
    assert [one["step"] for one in second.waiting] == ["a#1"]
    assert bench.resume(second, {"a#1": "no"}).status == "failed"
    assert bench.resume(second).status == "waiting"
    assert bench.resume(second, {"a#1": "yes"}).waiting[0]["step"] == "c#1"
    assert bench.resume(second, {"c#1": "all"}).status == "finished"
    assert bench.calls[4:] == ["new", "new!", "new?"]


def test_a_rerun_keeps_a_handled_failure_and_tries_an_unhandled_one_again(bench):
    graph = document("start-a:error-b-done", a=boom("a"), b=boom("b"))
    first = bench.run(graph)
    bench.broken = False
    assert bench.rerun(first, graph, allow_effects=True).status == "finished"
    assert bench.calls == ["a", "b", "b"]


def test_an_answer_is_reused_only_if_the_state_around_the_subgraph_is_the_same_too(bench):
    def version(amount):
        return document(
            "start-amount-sub-done",
            amount=value(amount),
            sub=include(document("start-ok:yes-done", ok=question("Pay?"))),
        )

    first = bench.run(version(5))
    bench.resume(first, {"sub/ok": "yes"})
    assert bench.rerun(first, version(5)).status == "finished"
    assert bench.rerun(first, version(5000)).status == "waiting"


def test_a_form_in_an_item_is_asked_again_for_the_state_around_it_but_not_for_the_other_items(bench):
    def version(amount, items):
        form = {"type": "human", "prompt": "How many?", "schema": {"type": "number"}}
        each = include(document("start-ask-done", ask=form), for_each="{{ wares }}")
        return document("start-amount-wares-each-done", amount=value(amount), wares=value(items), each=each)

    def asked(amount, items):
        return [question["step"] for question in bench.rerun(first, version(amount, items)).waiting]

    first = bench.run(version(5, ["lamp"]))
    bench.resume(first, {first.waiting[0]["step"]: 2})
    assert asked(5, ["desk", "lamp"]) == ["each#1[0]/ask#1"]
    assert asked(5000, ["lamp"]) == ["each#1[0]/ask#1"]


def test_a_rerun_that_failed_early_hands_on_the_answers_that_it_never_came_to(bench):
    def version(setting):
        return document("start-a-typo-b-done", a=say("a"), typo=value(setting), b=say("b"))

    broken = bench.rerun(bench.run(version(1)), version("{{ 1 / 0 }}"))
    assert (broken.status, bench.rerun(broken, version(2)).status, bench.calls) == ("failed", "finished", ["a", "b"])


def test_a_rerun_reuses_an_answer_after_its_key_is_retyped_and_its_arguments_reordered(bench):
    def version(kind, args):
        return document("start-t-done", {"t": {"type": kind}}, t=call("say", args, idempotent=True))

    first = bench.run(version("integer", {"text": "a", "wait": 0}))
    assert bench.rerun(first, version("string", {"wait": 0, "text": "a"})).status == "finished"
    assert bench.calls == ["a"]


def doubling(first=None, second="{{ a * 2 }}"):
    return document("start-a-b-done", a=first or value(1), b=value(second), done=finish("b"))


@pytest.mark.parametrize("fork", [{"edits": {"b#1": {"a": 5}}}, {"results": {"a#1": 5}}])
def test_a_rerun_of_a_fork_keeps_the_value_that_was_set_unless_told_not_to(bench, fork):
    forked = bench.rerun(bench.run(doubling()), doubling(), **fork)
    again = bench.rerun(forked, tripling := doubling(second="{{ a * 3 }}"))
    assert (forked.outputs, again.outputs, bench.rerun(again, tripling).outputs) == ({"b": 10}, {"b": 15}, {"b": 15})
    assert bench.rerun(again, tripling, keep_set_values=False).outputs == {"b": 3}


def test_a_result_that_was_set_does_not_hide_an_edit_of_its_node(bench):
    forked = bench.rerun(bench.run(doubling()), doubling(), results={"a#1": 5})
    assert bench.rerun(forked, doubling(value(7))).outputs == {"b": 14}


@pytest.mark.parametrize("words", [{"title": "One"}, {"notes": "Mine"}, {"todo": ["Check it"]}])
def test_a_result_that_was_set_outlasts_an_edit_of_its_nodes_description(bench, words):
    forked = bench.rerun(bench.run(doubling(value(1))), doubling(value(1)), results={"a#1": 5})
    assert bench.rerun(forked, doubling(value(1, **words))).outputs == {"b": 10}


def guarded(**join):
    wires = "start-first first-check first-other check:ok-join other-join join-done check:else-stop"
    nodes = {"first": value(1), "check": branch(ok="first > 1"), "other": value(0), "stop": finish()}
    return document(wires, **nodes, join=value("{{ first }}", **join), done=finish("join"))


def test_a_value_set_at_a_join_that_is_skipped_is_refused_with_the_step_that_decides(bench):
    first = bench.run(guarded())
    with pytest.raises(UsageError, match=r"join#1 would have no effect.*Set it at 'check'"):
        bench.rerun(first, guarded(), {"first": 5}, from_step="join")
    assert bench.rerun(first, guarded(), {"first": 5}, from_step="check").outputs == {"join": 5}
    assert bench.rerun(first, guarded(needs="any"), {"first": 5}, from_step="join").outputs == {"join": 5}


def test_a_rerun_fails_if_it_never_comes_to_the_step_where_its_value_is_set(bench):
    error = bench.rerun(bench.run(guarded(needs="any")), guarded(), {"first": 5}, from_step="join").error
    assert error["message"].startswith("Step join#1 did not run this time, so 'first' was never set.")


@pytest.mark.parametrize("failed_reruns", [0, 1])
def test_a_resume_asks_before_an_effect_once_a_rerun_has_acted(bench, failed_reruns):
    graph = document("start-order-pay-done", order=say("order"), pay=boom("pay"))
    first = latest = bench.run(graph)
    for _ in range(failed_reruns):
        latest = bench.rerun(latest, graph, allow_effects=True)
    bench.broken = False
    assert bench.rerun(latest, graph, allow_effects=True).status == "finished"
    bench.calls.clear()
    assert (bench.resume(first).status, bench.calls) == ("waiting", [])
    assert (bench.resume(first, {"pay": "yes"}).status, bench.calls) == ("finished", ["pay"])


def test_a_resume_does_not_ask_after_a_rerun_that_did_nothing_new(bench):
    graph = document("start-order-pay-done", order=say("order"), pay=boom("pay"))
    first = bench.run(graph)
    assert bench.rerun(first, graph).status == "waiting"
    bench.broken = False
    assert bench.resume(first).status == "finished"
