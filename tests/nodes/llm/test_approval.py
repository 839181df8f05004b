"""An approval holds for the one call that the person saw."""

import json

import pytest

from stepwire.errors import UsageError
from stepwire.graph.checks import check
from support.asking import asking, contents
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


def refund(amount: float, urgent: bool = False):
    PAID.append(amount)
    return f"paid {amount:g}"


PAID = []


@pytest.fixture
def guarded(bench):
    bench.tools["refund"] = refund
    PAID.clear()
    return lambda *tests, **more: asking(
        tools=["refund"], approve=[{"tool": "refund", "when": one} for one in tests], **more
    )


@pytest.mark.parametrize(
    ("tests", "args", "asks"),
    [
        (["args.amount > 100"], {"amount": 100}, False),
        (["args.amount > 100"], {"amount": 101}, True),
        (["args.amount > 100"], {"amount": "5"}, False),
        (["args.amount > 100"], {"amount": "5000"}, True),
        (["args.amount > 100"], {"amount": "5_000"}, True),
        (["args.amount > 100"], {}, True),
        (["args.amont > 100"], {"amount": 5}, True),
        (["args.amount / 0 > 1"], {"amount": 5}, True),
        (["args.urgent"], {"amount": 5}, False),
        (["args.urgent == true"], {"amount": 5, "urgent": "yes"}, True),
        (["false", "args.amount < 10"], {"amount": 5}, True),
    ],
)
def test_a_call_goes_ahead_only_if_no_test_is_true_or_in_doubt(bench, serve, guarded, tests, args, asks):
    serve(use("refund", **args), "Done")
    result = bench.run(guarded(*tests))
    assert (result.status, len(PAID)) == (("waiting", 0) if asks else ("finished", 1))


def test_a_test_may_read_the_state(bench, serve, guarded):
    serve(use("refund", amount=50))
    graph = guarded("args.amount > most") | {"state": {"most": {"default": 20}}}
    assert bench.run(graph).status == "waiting"


def test_changed_arguments_are_checked_and_used_and_the_model_is_told(bench, serve, guarded):
    server = serve(use("refund", amount=500), "Done")
    waiting = bench.run(graph := guarded("args.amount > 100"))
    with pytest.raises(UsageError, match="amount"):
        bench.resume(waiting, {"ask#1/refund#1": {"choice": "yes", "args": {"amount": "lots"}}})
    done = bench.resume(waiting, {"ask#1/refund#1": {"choice": "yes", "args": {"amount": 200}}})
    [told] = contents(server.requests[1], "tool")
    assert PAID == [200] and 'made with {"amount": 200}' in told and told.endswith("paid 200")
    assert bench.rerun(done, graph).outputs == {"ask": "Done"} and PAID == [200] and len(server.requests) == 2


def test_a_change_does_not_carry_over_to_another_call_in_a_rerun(bench, serve, guarded):
    serve(use("refund", amount=500), "Done", use("refund", amount=600))
    answer = {"choice": "yes", "args": {"amount": 200}}
    done = bench.resume(bench.run(guarded("true")), {"ask#1/refund#1": answer})
    assert bench.rerun(done, guarded("true", system="Be kind"), allow_effects=True).waiting and PAID == [200]


def test_the_model_is_told_why_a_call_was_refused(bench, serve, guarded):
    server = serve(use("refund", amount=500), "Sorry")
    bench.resume(bench.run(guarded("true")), {"ask#1/refund#1": {"choice": "no", "reason": "Offer a voucher."}})
    assert not PAID and contents(server.requests[1], "tool")[0].endswith("Their reason: Offer a voucher.")


def test_check_knows_the_arguments_that_a_test_may_read(guarded):
    def findings(test):
        return [problem.message for problem in check(guarded(test), None, {"refund": refund})]

    assert findings("args.amount > 100 or args.get('urgent')") == []
    assert "Did you mean 'amount'" in findings("args.amont > 100")[0]
    assert "nothing declares" in findings("amount > 100")[0]
