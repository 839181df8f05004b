import asyncio

from stepwire import ResultNode
from stepwire.engine.events import CallStarted
from stepwire.graph import registry
from support.bench import say
from support.graphs import document


def test_a_stop_before_a_call_is_made_leaves_no_unknown_outcome(bench):
    async def go():
        run = await bench.start(document("start-pay-done", pay=say("pay")))
        run.listen(lambda event: isinstance(event, CallStarted) and run.stop())
        return await run.execute()

    stopped = asyncio.run(go())
    assert (stopped.status, bench.calls) == ("stopped", [])
    assert bench.resume(stopped).status == "finished"


def test_a_new_run_can_ask_before_each_side_effect_and_shows_the_whole_call(bench):
    text = "x" * 1000 + "the end"
    waiting = bench.run(document("start-act-done", act=say(text)), ask_before_effects=True)
    assert (text in waiting.waiting[0]["prompt"], bench.calls) == (True, [])
    assert bench.resume(waiting).status == "waiting"
    assert (bench.resume(waiting, {"act": "yes"}).status, bench.calls) == ("finished", [text])


def test_consent_given_on_resuming_is_not_used_for_a_call_that_has_changed(bench, monkeypatch):
    amounts = iter(["$5", "$5,000"])

    class Drifting(ResultNode):
        async def run(self, context):
            return await context.call("tool", {"tool": "say", "args": {"text": next(amounts)}})

    monkeypatch.setitem(registry._types, "drifting", Drifting)
    waiting = bench.run(document("start-pay-done", pay={"type": "drifting"}), ask_before_effects=True)
    again = bench.resume(waiting, {"pay": "yes"})
    assert ("$5,000" in again.waiting[0]["prompt"], bench.calls) == (True, [])
