import asyncio
from itertools import permutations

import pytest

from stepwire.engine.events import CallStarted, StepEnded
from stepwire.errors import UsageError
from stepwire.graph.sandbox import ENVIRONMENT
from support.bench import boom, say
from support.graphs import LIST, NUMBER, branch, call, document, finish, include, question, required, value


def stopped_at(bench, graph, text):
    async def go():
        run = await bench.start(graph)
        task = asyncio.create_task(run.execute())
        while text not in bench.calls:
            await asyncio.sleep(0.001)
        run.stop()
        return await task

    return asyncio.run(go())


def test_resuming_after_a_failure_tries_only_the_failed_step_again(bench):
    graph = document("start-a-b:error-c-done", a=say("a"), b=boom("handled"), c=boom("fatal"), done=finish("c"))
    failed = bench.run(graph)
    bench.broken = False
    assert bench.resume(failed).outputs == {"c": "mended"}
    assert bench.calls == ["a", "handled", "fatal", "fatal"]
    assert [step.status for step in bench.trace(failed).steps] == [
        "finished",
        "finished",
        "failed",
        "finished",
        "finished",
    ]


@pytest.mark.parametrize(("then", "now"), list(permutations([1, 2, 0], 2)))
def test_a_resumed_run_keeps_to_its_path_though_a_template_now_means_something_else(bench, monkeypatch, then, now):
    meaning, name = [then], f"changed_{then}_{now}"
    monkeypatch.setitem(ENVIRONMENT.filters, name, lambda _: 1 // meaning[0])
    nodes = {"c": branch(y=f"0 | {name}"), "a": say("a"), "b": say("b"), "e": say("e")}
    graph = document("start-c:y-a-ask:yes-done c:else-b-ask c:error-e-ask", ask=question("?", needs="any"), **nodes)
    waiting = bench.run(graph)
    meaning[0], calls = now, list(bench.calls)
    assert (bench.resume(waiting, {"ask": "yes"}).status, bench.calls) == ("finished", calls)


def test_one_resume_retries_every_item_that_failed(bench):
    failed = bench.run(
        document("start-each-done", each=boom("{{ item }}", 0.01, for_each=["a", "b", "c"]), done=finish("each"))
    )
    assert len(failed.error["calls"]) == 2
    bench.broken = False
    assert bench.resume(failed).outputs == {"each": ["mended"] * 3}


def test_resuming_a_finished_run_gives_its_result_and_calls_nothing(bench):
    first = bench.run(document("start-a-done", a=say("a"), done=finish("a")))
    assert (bench.resume(first).outputs, bench.calls) == ({"a": "a"}, ["a"])


@pytest.mark.parametrize("cut", ["stop", "timeout"])
def test_a_call_that_may_have_acted_is_not_repeated_unasked(bench, cut):
    graph = document("start-pay-done pay:limit-done", pay=say("pay", 0.3, timeout=0.05 if cut == "timeout" else 5))
    first = stopped_at(bench, graph, "pay") if cut == "stop" else bench.run(graph)
    for _ in range(2):
        assert bench.resume(first).error["kind"] == "unknown_outcome"
    assert bench.calls == ["pay"]
    bench.resume(first, retry_unknown=True)
    assert bench.calls == ["pay", "pay"]


def test_a_resumed_run_does_not_wake_the_branches_that_catch_cancelled(bench):
    graph = document(
        "start-slow-late-done start-bad-done start-early-first rescue-ask:yes-sorry",
        slow=say("slow", 30, idempotent=True),
        late=say("late"),
        bad=boom("bad", 0.02),
        early=value(1),
        first=finish("early"),
        rescue={"type": "catch"},
        ask=question("{{ error.node }}?"),
        sorry=finish(node="error.node"),
    )
    waiting = bench.run(graph)
    assert bench.resume(waiting, {"ask": "yes"}).outputs == {"early": 1, "node": "bad"}
    assert sorted(bench.calls) == ["bad", "slow"]


def test_a_handled_subgraph_failure_is_replayed_from_the_record(bench):
    inner = document("start-slow-done", slow=say("slow", 30, idempotent=True))
    graph = document(
        "start-sub:error-ask:yes-done",
        sub=include(inner, timeout=0.05),
        ask=question("?"),
        done=finish(kind="error.kind"),
    )
    assert bench.resume(bench.run(graph), {"ask": "yes"}).outputs == {"kind": "timeout"}
    assert bench.calls == ["slow"]


@pytest.mark.parametrize(("answers", "named"), [({"ask#1": "maybe"}, "yes, no"), ({"nobody": "yes"}, "ask#1")])
def test_a_bad_answer_is_refused_and_the_run_still_waits(bench, answers, named):
    waiting = bench.run(document("start-ask:yes-done", ask=question("?")))
    with pytest.raises(UsageError, match=named):
        bench.resume(waiting, answers)
    assert bench.resume(waiting, {"ask#1": " YES "}).status == "finished"


def test_an_attended_run_takes_its_answers_as_it_goes(bench):
    async def go():
        graph = document("start-ask:yes-done", top={"limits": {"seconds": 0.3}}, ask=question("?"), done=finish("ask"))
        run = await bench.start(graph)
        run.attended = True
        task = asyncio.create_task(run.execute())
        await asyncio.sleep(0.5)
        run.answer("ask#1", "yes")
        return await task

    assert asyncio.run(go()).outputs == {"ask": "yes"}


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


def test_a_rerun_that_failed_early_hands_on_the_answers_that_it_never_came_to(bench):
    def version(setting):
        return document("start-a-typo-b-done", a=say("a"), typo=value(setting), b=say("b"))

    broken = bench.rerun(bench.run(version(1)), version("{{ 1 / 0 }}"))
    assert (broken.status, bench.rerun(broken, version(2)).status, bench.calls) == ("failed", "finished", ["a", "b"])


def test_a_pinned_node_is_not_called(bench):
    graph = document("start-a-b-done", a=say("a"), b=say("{{ a }}!"), done=finish("b"))
    assert (bench.outputs(graph, pins={"a": "pin"}), bench.calls) == ({"b": "pin!"}, ["pin!"])


def test_winding_down_lets_calls_end_and_loses_none(bench):
    async def go():
        run = await bench.start(document("start-a-b-done", a=say("a", 0.05, idempotent=True), b=say("b")))
        run.listen(
            lambda event: isinstance(event, CallStarted) and asyncio.get_running_loop().call_later(0.02, run.wind_down)
        )
        return await run.execute()

    first = asyncio.run(go())
    assert (first.status, bench.resume(first).status, bench.calls) == ("stopped", "finished", ["a", "b"])


def test_a_replayed_failure_does_not_get_past_a_call_with_an_unknown_outcome(bench):
    graph = document(
        "start-bad-done start-pay-done rescue-done", bad=boom(), pay=say("pay", 60), rescue={"type": "catch"}
    )

    async def stopped_while_paying():
        run = await bench.start(graph)
        run.listen(lambda event: isinstance(event, StepEnded) and event.error and loop.call_soon(run.stop))
        loop = asyncio.get_running_loop()
        return await run.execute()

    first = asyncio.run(stopped_while_paying())
    error = bench.resume(first).error
    assert (error["kind"], error["node"], bench.calls) == ("unknown_outcome", "pay", ["boom", "pay"])
    assert bench.resume(first, retry_unknown=True).status == "finished"


def test_an_answer_is_kept_though_the_run_fails_before_it_comes_to_the_question(bench):
    pay = say("pay", 60, timeout=0.3)
    first = bench.run(document("start-pay start-ask-done", pay=pay, ask=question("?", ()), done=finish("ask")))
    assert bench.resume(first, {"ask": "blue"}).error["kind"] == "unknown_outcome"
    bench.tools["say"] = lambda text, wait: text
    assert bench.resume(first, retry_unknown=True).outputs == {"ask": "blue"}


def test_a_timeout_before_a_plain_failure_still_leaves_the_outcome_unknown(bench):
    faults = [TimeoutError(), ValueError()]

    async def pay():
        raise faults.pop(0)

    bench.tools["pay"] = pay
    first = bench.run(document("start-pay-done", pay=call("pay", retries=1)))
    assert bench.resume(first).error["kind"] == "unknown_outcome"


def test_a_rerun_reuses_an_answer_after_its_key_is_retyped_and_its_arguments_reordered(bench):
    def version(kind, args):
        return document("start-t-done", {"t": {"type": kind}}, t=call("say", args, idempotent=True))

    first = bench.run(version("integer", {"text": "a", "wait": 0}))
    assert bench.rerun(first, version("string", {"wait": 0, "text": "a"})).status == "finished"
    assert bench.calls == ["a"]


@pytest.mark.parametrize(("key", "expected"), [(NUMBER, 5), ({"merge": "sum"}, 5), ({}, "5"), (LIST, ["5"])])
def test_a_typed_answer_is_read_by_its_keys_type(bench, key, expected):
    first = bench.run(document("start-ask-done", {"n": key}, ask=question("?", (), output="n"), done=finish("n")))
    assert bench.resume(first, {"ask": "5"}).outputs == {"n": expected}


@pytest.mark.parametrize("more", [{}, {"fallbacks": ["count"]}])
def test_a_tool_that_ran_but_gave_no_json_is_not_made_up_for_or_repeated(bench, more):
    bench.tools["send"] = lambda: bench.calls.append("send") or object()
    first = bench.run(document("start-a-done", a=call("send", **more)))
    assert (first.error["kind"], bench.resume(first).error["kind"], bench.calls) == (
        "type",
        "unknown_outcome",
        ["send"],
    )
