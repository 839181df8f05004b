import asyncio
from contextlib import suppress

import pytest

from support.bench import boom, say
from support.graphs import call, document, finish


@pytest.mark.parametrize(
    ("settings", "status", "attempts"),
    [({}, "failed", 1), ({"idempotent": True}, "failed", 2), ({"retries": 2}, "finished", 3)],
)
def test_retries(bench, monkeypatch, settings, status, attempts):
    monkeypatch.setattr("stepwire.services.dispatch.FIRST_BACKOFF", 0)
    result = bench.run(document("start-t-done", t=call("drop", {"times": 2}, **settings)))
    assert (result.status, len(bench.calls)) == (status, attempts)
    notes = bench.trace(result).by_id["t#1"].calls[0].answer.notes
    assert len(notes.get("failed_attempts", ())) == attempts - 1


def test_timeouts_are_per_call(bench):
    each = say("x", "{{ item }}", for_each=[0, 0.01, 30], timeout=0.3)
    error = bench.error(document("start-each-done", each=each))
    assert (error["kind"], error["step"]) == ("timeout", "each#1[2]")


def test_a_cached_answer_is_shared_between_runs_and_stands_in_when_stale(bench):
    def asking(text, seconds):
        return document(
            "start-t-done", t=boom(text, idempotent=True, cache=seconds, stale_on_error=True), done=finish("t")
        )

    bench.broken = False
    for text in "aab":
        bench.outputs(asking(text, 600))
    assert bench.calls == ["a", "b"]
    bench.broken = True
    result = bench.run(asking("a", 1e-6))
    assert (result.outputs, bench.trace(result).by_id["t#1"].notes) == ({"t": "mended"}, {"stale": True})


def test_a_tool_that_is_not_idempotent_is_never_cached(bench):
    for _ in range(2):
        bench.outputs(document("start-t-done", t=say("pay", cache=600)))
    assert bench.calls == ["pay", "pay"]


def test_a_tool_that_catches_its_cancellation_still_times_out(bench):
    async def stubborn():
        for _ in range(2):
            with suppress(BaseException):
                await asyncio.sleep(3600)
        return "late"

    bench.tools["stubborn"] = stubborn
    graph = document(
        "start-try:error-next-done",
        **{"try": call("stubborn", timeout=0.01)},
        next=say("{{ error.kind }}", 0.01),
        done=finish("next"),
    )
    assert bench.outputs(graph) == {"next": "timeout"}


def test_equal_cached_calls_at_one_time_are_made_once_unless_the_first_fails(bench):
    cached = {"for_each": ["a", "a", "b", "a"], "cache": 60, "idempotent": True}
    graph = document("start-each-done", each=say("{{ item }}", 0.05, **cached), done=finish("each"))
    assert bench.outputs(graph) == {"each": cached["for_each"]}
    assert sorted(bench.calls) == ["a", "b"]
    dropping = call("drop", {"times": 1}, cache=60, idempotent=True, retries=0)
    graph = document("start-a-done start-b-done", a=dropping, b=dropping, done=finish("b"))
    graph["edges"].append({"from": "a", "port": "error", "to": "done"})
    assert bench.outputs(graph) == {"b": "through"}
