"""An approval holds for the one call that the person saw."""

import json

from support.asking import asking
from support.scripted_server import Refuse, Say, use

LONG = "x" * 5000


def agent(prompt="Refund"):
    return asking(prompt, tools=["say"], approve=["say"], retries=0)


def shown_arguments(result):
    (question,) = result.waiting
    return json.loads(question["prompt"].removeprefix("Allow say with ").removesuffix("?"))


def test_the_question_holds_the_whole_call_and_hides_nothing(bench, serve):
    text = f"{LONG} pay \u202e005\u202c \U000e0041 五"
    serve(use("say", text=text))
    waiting = bench.run(agent())
    assert shown_arguments(waiting) == {"text": text}
    assert waiting.waiting[0]["prompt"].isprintable() and "五" in waiting.waiting[0]["prompt"]


def test_the_same_call_again_needs_its_own_yes(bench, serve):
    serve(use("say", text="pay 5"), use("say", text="pay 5"), "Done")
    again = bench.resume(bench.run(agent()), {"ask#1/say#1": "yes"})
    assert [question["step"] for question in again.waiting] == ["ask#1/say#2"] and bench.calls == ["pay 5"]


def test_one_yes_does_not_serve_two_equal_calls_in_a_rerun(bench, serve):
    call = ("say", {"text": "pay 5"})
    serve(Say(calls=[call]), "Done", Say(calls=[call, call]))
    first = bench.resume(bench.run(agent()), {"ask#1/say#1": "yes"})
    assert len(bench.rerun(first, agent("Refund twice"), allow_effects=True).waiting) == 1
    assert bench.calls == ["pay 5"]


def test_a_rerun_asks_again_when_only_the_end_of_a_long_call_differs(bench, serve):
    serve(use("say", text=f"{LONG} 5"), "Done", use("say", text=f"{LONG} 5000"))
    first = bench.resume(bench.run(agent()), {"ask#1/say#1": "yes"})
    rerun = bench.rerun(first, agent("Refund more"), allow_effects=True)
    assert shown_arguments(rerun) == {"text": f"{LONG} 5000"} and bench.calls == [f"{LONG} 5"]


def test_a_resume_after_a_failure_asks_about_the_models_new_call(bench, serve):
    serve(use("say", text="pay 5"), Refuse(400), use("say", text="pay 5000"))
    failed = bench.resume(bench.run(agent()), {"ask#1/say#1": "yes"})
    assert failed.status == "failed"
    assert shown_arguments(bench.resume(failed)) == {"text": "pay 5000"} and bench.calls == ["pay 5"]
