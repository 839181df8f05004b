import asyncio
import gc
import weakref

from stepwire.engine.events import CallStarted
from support.bench import say
from support.graphs import call, document, finish, question


def test_winding_down_lets_calls_end_and_loses_none(bench):
    async def go():
        run = await bench.start(document("start-a-b-done", a=say("a", 0.05, idempotent=True), b=say("b")))
        run.listen(
            lambda event: isinstance(event, CallStarted) and asyncio.get_running_loop().call_later(0.02, run.wind_down)
        )
        return await run.execute()

    first = asyncio.run(go())
    assert (first.status, bench.resume(first).status, bench.calls) == ("stopped", "finished", ["a", "b"])


def test_an_answer_is_kept_though_the_run_fails_before_it_comes_to_the_question(bench):
    pay = say("pay", 60, timeout=0.3)
    first = bench.run(document("start-pay start-ask-done", pay=pay, ask=question("?", ()), done=finish("ask")))
    assert bench.resume(first, {"ask": "blue"}).error["kind"] == "unknown_outcome"
    bench.tools["say"] = lambda text, wait: text
    assert bench.resume(first, retry_unknown=True).outputs == {"ask": "blue"}


def test_an_ended_run_is_freed_without_the_collector(bench):
    made = []

    async def start():
        run = await bench.start(document("start-count-done", count=call("count")))
        run.listen(lambda event: None)
        made.append(weakref.ref(run))
        return run

    gc.disable()
    try:
        assert bench.execute(start()).status == "finished"
        assert made[0]() is None
    finally:
        gc.enable()
