import asyncio
import json

import pytest

from support.asking import answers, asking, contents, roles, steps
from support.scripted_server import Refuse, Say, use


def test_calls_in_one_round_run_at_once_as_nested_steps(bench, serve):
    barrier = asyncio.Barrier(2)

    async def meet(name: str):
        """Waits for the other call."""
        await barrier.wait()
        return {"met": name}

    bench.tools["meet"] = meet
    server = serve(Say(calls=[("meet", {"name": "甲"}), ("meet", {"name": "B"})]), "Met")
    result = bench.run(asking(tools=["meet"]))
    assert result.outputs == {"ask": "Met"}
    assert server.requests[0]["tools"][0]["function"]["description"] == "Waits for the other call."
    assert contents(server.requests[1], "tool") == ['{"met": "甲"}', '{"met": "B"}']
    ended = steps(result)
    assert {step for step in ended if "/" in step} == {
        f"ask#1/{name}#{n}" for name in ("model", "meet") for n in (1, 2)
    }
    assert ended["ask#1"].notes["ended"] == "answer"
    assert bench.resume(result).outputs == result.outputs and len(server.requests) == 2


def test_every_fault_of_a_call_goes_back_to_the_model(bench, serve):
    calls = [
        ("boom", {"text": "it broke"}),
        ("count", {}),
        ("say", {"txet": 1}),
        ("say", '{"text": "a'),
        ("say", "[1]"),
    ]
    server = serve(Say(calls=[*calls, ("say", {"text": "fine"})]), "Done")
    result = bench.run(asking(tools=["say", "boom"]))
    assert result.outputs == {"ask": "Done"} and sorted(bench.calls) == ["fine", "it broke"]
    expected = ["it broke", "no tool", "txet", "JSON object", "JSON object", "fine"]
    assert all(part in told for part, told in zip(expected, contents(server.requests[1], "tool"), strict=True))
    assert steps(result)["ask#1/boom#1"].status == "failed"


@pytest.mark.parametrize(
    "chosen", ['{"tool": "say", "args": {"text": "hi"}}', '<tool_call>{"name": "say", "arguments": {"text": "hi"}}']
)
def test_a_model_without_tool_calling_may_use_a_form_of_its_own(bench, serve, configure, chosen):
    server = serve(chosen, '{"thought": "Enough.", "tool": null, "answer": "Done"}', default=False)
    configure(model="own", profiles={"own": {"model": "openai/own", "api_base": server.url, "native_tools": False}})
    assert (bench.outputs(asking(tools=["say"])), bench.calls) == ({"ask": "Done"}, ["hi"])


def test_null_stands_for_no_arguments(bench, serve):
    serve(Say(calls=[("count", "null")]), "Done")
    bench.outputs(asking(tools=["count"]))
    assert bench.calls == ["count"]


def test_a_tool_is_not_given_latex_that_has_lost_its_backslashes(bench, serve):
    server = serve(Say(calls=[("say", r'{"text": "2 \times 3"}')]), use("say", text=r"2 \times 3"), "Done")
    bench.outputs(asking(tools=["say"]))
    assert bench.calls == [r"2 \times 3"]
    assert "backslash" in server.requests[1]["messages"][-1]["content"]


def test_the_nodes_retries_never_repeat_a_tool_that_may_have_acted(bench, serve):
    serve(use("drop", times=1), "Done")
    bench.outputs(asking(tools=["drop"], retries=3))
    assert bench.calls == ["drop"]


def test_a_person_approves_each_call(bench, serve):
    server = serve(Say(calls=[("say", {"text": "pay 5"}), ("say", {"text": "pay 500"}), ("count", {})]), "Done")
    waiting = bench.run(asking(tools=["say", "count"], approve=["say"]))
    assert bench.calls == ["count"]
    asked = {one["step"]: one["prompt"] for one in waiting.waiting}
    assert "pay 500" in asked["ask#1/say#2"]
    assert bench.resume(waiting, {"ask#1/say#1": "yes", "ask#1/say#2": "no"}).outputs == {"ask": "Done"}
    assert bench.calls == ["count", "pay 5"] and "refused" in contents(server.requests[1], "tool")[1]


def test_an_approval_that_guards_nothing_stops_the_agent(bench, serve):
    serve(use("say", text="unasked"))
    assert "approve" in bench.error(asking(tools=["say"], approve=["boom"]))["message"]
    assert bench.calls == []


@pytest.mark.parametrize(
    ("reply", "settings", "kind", "ended", "calls"),
    [
        (use("count"), {"rounds": 4}, "loop_limit", "rounds", 4),
        (use("say", text="same"), {}, "repeating", "repetition", 3),
    ],
)
def test_a_loop_without_an_answer_ends_and_says_how(bench, serve, reply, settings, kind, ended, calls):
    serve(reply)
    result = bench.run(asking(tools=["count", "say"], **settings))
    assert (result.error["kind"], len(bench.calls)) == (kind, calls)
    assert steps(result)["ask#1"].notes["ended"] == ended


def test_a_budget_ends_the_loop(bench, serve):
    serve(use("count"))
    result = bench.run(asking(tools=["count"], top={"limits": {"tokens": 120}}))
    assert (steps(result)["ask#1/model#3"].error["kind"], len(bench.calls)) == ("budget", 2)


def test_an_agent_can_answer_to_a_schema(bench, serve):
    serve(use("count"), "It is 1.", '{"n": 1}')
    schema = {"type": "object", "required": ["n"]}
    assert bench.outputs(asking(tools=["count"], schema=schema)) == {"ask": {"n": 1}}


def test_a_model_without_tool_calling_gets_it_through_a_schema(bench, serve):
    def reply(body):
        if "tools" in body:
            return Refuse(400, "homemade does not support tools")
        decision = (
            {"answer": "It said hi"}
            if "Result of" in contents(body)[-1]
            else {"tool": "say", "arguments": {"text": "hi"}}
        )
        return json.dumps({"value": decision})

    server = serve(reply)
    result = bench.run(asking(tools=["say"], model="openai/homemade"))
    assert result.outputs == {"ask": "It said hi"} and bench.calls == ["hi"]
    assert ["tools" in request for request in server.requests] == [True, False, False]
    assert roles(server.requests[-1]) == ["system", "user", "assistant", "user"]
    assert "- say" in answers(result)[-1].notes["sent"][0]["content"]


def test_a_model_that_falls_silent_after_a_tool_is_asked_for_its_answer(bench, serve):
    serve(use("count"), "", "One")
    assert bench.outputs(asking(tools=["count"])) == {"ask": "One"} and bench.calls == ["count"]


def test_a_fork_may_give_plain_text_for_a_round_of_the_model(bench, serve):
    serve(use("say", text="hi"), "Wrong")
    graph = asking(tools=["say"])
    fork = bench.rerun(bench.run(graph), graph, results={"ask#1/model#2": "Right"})
    assert (fork.outputs, bench.calls) == ({"ask": "Right"}, ["hi"])
