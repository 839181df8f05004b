import uuid

import pytest

import stepwire
from stepwire import Template, step
from support.graphs import LIST


def payout(bench, fee=1):
    @stepwire.flow(functions=bench.tools)
    async def pay(names: list[str], limit: int = 2):
        greetings = yield [step("tool", "greet", tool="say", args={"text": name}) for name in names]
        try:
            yield step("tool", "bank", tool="boom", args={"text": "closed"})
        except stepwire.Failure as failure:
            greetings.append(failure.kind)
        while (count := (yield step("tool", "count", tool="count"))) < limit:
            pass
        if (yield step("human", "ok", prompt=f"Pay {count + fee}?", choices=["yes", "no"])) == "yes":
            yield step("tool", "send", tool="say", args={"text": Template("{{ limit }} sent")})
        yield step("end", outputs={"greetings": greetings})

    return pay


def test_a_flow_waits_resumes_and_repeats_no_call(bench):
    flow = payout(bench)
    first = stepwire.run(flow, {"names": ["a", "{{ limit }}"]})
    assert [one["prompt"] for one in first.waiting] == ["Pay 3?"]
    with pytest.raises(stepwire.UsageError, match="written in Python"):
        stepwire.resume(first.run, {"pay/ok": "yes"})
    result = stepwire.resume(first.run, {"pay/ok": "yes"}, graph=flow)
    assert result.outputs == {"greetings": ["a", "{{ limit }}", "tool"]}
    assert bench.calls == ["a", "{{ limit }}", "closed", "count", "count", "2 sent"]
    steps = [one["node"] for one in stepwire.trace(first.run)]
    assert steps == ["start", "pay", "greet", "greet", "bank", "count", "count", "ok", "send", "end"]
    assert stepwire.rerun(first.run, graph=flow).outputs == result.outputs and len(bench.calls) == 6


def test_a_flow_takes_mocks(bench):
    mocks = {"pay/bank": "open", "pay/count": 9, "pay/ok": "no"}
    assert stepwire.run(payout(bench), {"names": []}, mocks=mocks).outputs == {"greetings": []}
    assert bench.calls == []


def test_a_flows_own_error_fails_the_run_and_a_wrong_yield_is_named():
    @stepwire.flow
    async def broken(divide: bool):
        yield 1 / 0 if divide else "text"

    assert "ZeroDivisionError" in stepwire.run(broken, {"divide": True}).error["message"]
    assert "stepwire.step" in stepwire.run(broken, {"divide": False}).error["message"]


def test_a_flows_steps_see_each_others_writes_and_keep_them_for_the_conversation():
    @stepwire.flow(state={"said": LIST | {"scope": "conversation"}})
    async def note(text: str):
        yield step("set", value=text, output="said")
        yield step("set", value=Template("{{ said | length }}"), output="said")
        yield step("end", outputs={"said": Template("{{ said }}")})

    chat = uuid.uuid4()
    said = [stepwire.run(note, {"text": text}, conversation=chat).outputs["said"] for text in "ab"]
    assert said == [["a", 1], ["a", 1, "b", 3]]


@pytest.mark.parametrize("settings", [{}, {"key": ""}, {"query": ""}, {"everything": True, "collection": ""}])
def test_a_flow_cannot_forget_everything_by_mistake(settings):
    @stepwire.flow
    async def tidy():
        yield step("memory", op="remember", key="name", value="Ann")
        yield step("memory", op="forget", **settings)

    assert stepwire.run(tidy).error["kind"] == "arguments"
