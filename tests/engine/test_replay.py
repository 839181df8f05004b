import asyncio
from itertools import permutations

import pytest

from stepwire.engine.events import StepEnded
from stepwire.graph.templates import ENVIRONMENT
from support.bench import boom, say
from support.graphs import branch, call, document, finish, include, question, value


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


def test_a_replayed_failure_does_not_get_past_a_call_with_an_unknown_outcome(bench):
    graph = document(
        "start-bad-done start-pay-done rescue-done", bad=boom(), pay=say("pay", 60, timeout=3), rescue={"type": "catch"}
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


def test_a_timeout_before_a_plain_failure_still_leaves_the_outcome_unknown(bench):
    faults = [TimeoutError(), ValueError()]

    async def pay():
        raise faults.pop(0)

    bench.tools["pay"] = pay
    first = bench.run(document("start-pay-done", pay=call("pay", retries=1)))
    assert bench.resume(first).error["kind"] == "unknown_outcome"


@pytest.mark.parametrize("more", [{}, {"fallbacks": ["count"]}])
def test_a_tool_that_ran_but_gave_no_json_is_not_made_up_for_or_repeated(bench, more):
    bench.tools["send"] = lambda: bench.calls.append("send") or object()
    first = bench.run(document("start-a-done", a=call("send", **more)))
    assert (first.error["kind"], bench.resume(first).error["kind"], bench.calls) == (
        "type",
        "unknown_outcome",
        ["send"],
    )
