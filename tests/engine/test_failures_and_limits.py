import asyncio
import html
import json
from contextlib import suppress
from types import MappingProxyType
from urllib.parse import quote

import numpy
import pytest

from stepwire.engine.events import CallStarted
from stepwire.errors import UsageError
from support.bench import boom, say
from support.graphs import LIST, NUMBER, call, document, finish, include, required, value

RESCUE = {"rescue": {"type": "catch"}}


def test_catch_awaits_a_call_that_may_have_acted_and_lists_it(bench):
    graph = document(
        "start-pay-late-done start-look-done start-bad-done rescue-sorry",
        pay=say("pay", 0.2),
        late=say("late"),
        look=say("look", 30, idempotent=True),
        bad=boom(wait=0.05),
        sorry=finish(calls="error.calls"),
        **RESCUE,
    )
    assert bench.outputs(graph) == {"calls": [{"step": "pay#1", "node": "pay", "call": "say", "result": "pay"}]}
    assert "late" not in bench.calls


def test_a_call_awaited_inside_a_cancelled_subgraph_is_listed_too(bench):
    inner = document("start-pay-late-done", pay=say("pay", 0.2), late=say("late"))
    error = bench.error(document("start-sub-done start-bad-done", sub=include(inner), bad=boom(wait=0.05)))
    assert [one["step"] for one in error["calls"]] == ["sub#1/pay#1"]
    assert "late" not in bench.calls


def test_catch_works_once_and_shares_joins_with_the_main_path(bench):
    nodes = {"a": boom("first"), "reply": say("reply"), **RESCUE}
    assert bench.run(document("start-a-reply-done rescue-reply", **nodes)).status == "finished"
    assert bench.error(document("start-a-reply-done rescue-b-reply", b=boom("second"), **nodes))["node"] == "b"


def test_a_subgraph_fails_with_the_kind_and_the_place_of_its_failure(bench):
    error = bench.error(document("start-sub-done", sub=include(document("start-v-done", v=value("{{ 1 / 0 }}")))))
    assert (error["node"], error["kind"], error["step"]) == ("sub", "template", "sub#1/v#1")


@pytest.mark.parametrize("limits", [{"steps": 5}, {"seconds": 0.1}])
def test_a_budget_covers_subgraphs_and_cannot_be_caught(bench, limits):
    inner = document("start-a-a(1000) a:error-done", a=say("a", 0.01))
    graph = document("start-sub:error-done rescue-done", top={"limits": limits}, sub=include(inner), **RESCUE)
    assert bench.error(graph)["kind"] == "budget"


def test_a_loop_that_makes_no_call_still_meets_its_time_limit(bench):
    graph = document(
        "start-a-a(1000000000) a:limit-done", top={"limits": {"seconds": 0.05, "steps": 10**9}}, a=value(1)
    )
    assert "seconds" in bench.error(graph)["message"]


def test_a_spent_error_wire_fails_with_the_loop_limit_and_the_last_cause(bench):
    error = bench.error(document("start-a-done a:error-a(1)", a=boom("no stock")))
    assert (error["kind"], bench.calls) == ("loop_limit", ["no stock"] * 2)
    assert "no stock" in error["message"]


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


def test_for_each_holds_to_its_concurrency(bench):
    running, most = set(), []

    async def work(item: int):
        running.add(item)
        most.append(len(running))
        await asyncio.sleep(0.001 * (item % 3))
        running.remove(item)
        return item

    bench.tools["work"] = work
    each = call("work", {"item": "{{ item }}"}, for_each="{{ range(20) | list }}", concurrency=3)
    assert bench.outputs(document("start-each-done", each=each, done=finish("each"))) == {"each": list(range(20))}
    assert max(most) == 3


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


@pytest.mark.parametrize(
    ("key", "node"),
    [
        (NUMBER, value("1", output="k")),
        (NUMBER, value(True, output="k")),
        ({"default": 1, "constant": True}, value(2, output="k")),
        ({"merge": "sum"}, value([1], output="k")),
        ({"merge": "update"}, value(1, output="k")),
        (LIST, value("ab", output="k", write="extend")),
        ({}, value([1], output="k", write="extend")),
    ],
)
def test_a_write_that_does_not_fit_its_key_is_a_type_failure(bench, key, node):
    assert bench.error(document("start-w-done", {"k": key}, w=node))["kind"] == "type"


def test_merge_rules_apply_across_parallel_branches(bench):
    state = {"sum": {"merge": "sum", "default": 10}, "fields": {"merge": "update"}, "list": LIST}
    graph = document(
        "start-a-b-c-done start-d-e-f-done",
        state,
        a=value(1, output="sum"),
        b=value({"x": 1, "y": 1}, output="fields"),
        c=value([1, 2], output="list", write="extend"),
        d=value(2.5, output="sum"),
        e=value({"y": 2}, output="fields"),
        f=value([3], output="list"),
        done=finish(*state),
    )
    assert bench.outputs(graph) == {"sum": 13.5, "fields": {"x": 1, "y": 2}, "list": [1, 2, [3]]}


def test_a_copy_of_a_growing_list_does_not_grow_and_a_default_is_never_changed(bench):
    graph = document(
        "start-a-copy-b-done",
        {"log": LIST},
        a=value("a", output="log"),
        copy=value(["{{ log }}", "{{ [log] }}", "{{ log | default([]) }}"]),
        b=value("b", output="log"),
        done=finish("copy", "log"),
    )
    for _ in range(2):
        assert bench.outputs(graph) == {"copy": [["a"], [["a"]], ["a"]], "log": ["a", "b"]}


@pytest.mark.parametrize("growth", [["{{ v }}"], "{{ [v] }}"])
def test_a_value_that_nests_without_end_is_refused(bench, growth):
    assert (
        "nested"
        in bench.error(document("start-v-v(500) v:limit-done", {"v": {"default": 0}}, v=value(growth)))["message"]
    )


def test_text_that_looks_like_a_secrets_name_stays_text(bench, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "s3cr3t-value")
    text = {"deep": ["{{ text }} {{ secrets.KEY }}"]}
    graph = document("start-t-done", {"text": required("string")}, {"secrets": ["KEY"]}, t=say(text), done=finish("t"))
    assert bench.outputs(graph, {"text": "{{ secrets.KEY }}"}) == {"t": {"deep": ["{{ secrets.KEY }} [secret KEY]"]}}
    assert bench.calls == [{"deep": ["{{ secrets.KEY }} s3cr3t-value"]}]


@pytest.mark.parametrize(
    "spell",
    [
        lambda text: json.dumps(text).replace("/", "\\/")[1:-1],
        lambda text: json.dumps(json.dumps(text))[3:-3],
        lambda text: quote(text, safe="@+").lower(),
        lambda text: quote(quote(text)),
        lambda text: repr(text.encode())[2:-1],
        html.escape,
    ],
)
def test_a_secret_is_hidden_however_its_signs_are_escaped(bench, monkeypatch, spell):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", secret := 'p@ss/w0rd+"x\\é &1')
    bench.tools["echo"] = lambda: f"<{spell(secret)}>"
    graph = document("start-a-done", top={"secrets": ["KEY"]}, a=call("echo"), done=finish("a"))
    assert bench.outputs(graph) == {"a": "<[secret KEY]>"}


def test_a_short_secret_leaves_the_names_of_inputs_alone(bench, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "test")
    graph = document("start-done", {"latest": required("string")}, {"secrets": ["KEY"]}, done=finish(said="latest"))
    assert bench.outputs(graph, {"latest": "a test"}) == {"said": "a [secret KEY]"}


def test_a_missing_secret_refuses_the_run_before_anything_acts(bench):
    secrets = {"secrets": ["KEY"]}
    with pytest.raises(UsageError, match=r"b: .*STEPWIRE_SECRET_KEY"):
        bench.run(document("start-a-b-done", top=secrets, a=say("pay"), b=say("{{ secrets.KEY }}")))
    assert bench.calls == []
    assert bench.run(document("start-a-done", top=secrets, a=say("needs none"))).status == "finished"


def test_a_stop_before_a_call_is_made_leaves_no_unknown_outcome(bench):
    async def go():
        run = await bench.start(document("start-pay-done", pay=say("pay")))
        run.listen(lambda event: isinstance(event, CallStarted) and run.stop())
        return await run.execute()

    stopped = asyncio.run(go())
    assert (stopped.status, bench.calls) == ("stopped", [])
    assert bench.resume(stopped).status == "finished"


def test_a_tool_may_return_numpy_values_and_rows_but_not_anything(bench):
    results = [[numpy.int64(1), numpy.ones(2), MappingProxyType({"a": 1})], object()]
    bench.tools["give"] = lambda: results.pop(0)
    graph = document("start-t-done", t=call("give"), done=finish("t"))
    assert bench.outputs(graph) == {"t": [1, [1.0, 1.0], {"a": 1}]}
    assert "no JSON form" in bench.error(graph)["message"]


def test_no_part_of_a_secret_shows_in_a_message_or_an_edit(bench, monkeypatch):
    secret = "tok-" + "".join(map(str, range(100)))
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", secret)

    def quote(text: str):
        raise ValueError(f"bad: {text[:30]}...{text[-30:]}.")

    def using(text):
        return document("start-t-done", None, {"secrets": ["KEY"]}, t=call("quote", {"text": text}))

    bench.tools["quote"] = quote
    first = bench.run(using("{{ secrets.KEY }}"))
    assert first.error["message"] == "ValueError: bad: [secret KEY]...[secret KEY]."
    assert "[secret KEY] {{ 1 / 0 }}" in bench.error(using("{{ secrets.KEY }} {{ 1 / 0 }}"))["message"]
    edited = bench.rerun(first, using(""), {"t": secret})
    assert bench.trace(edited).by_id["start#1"].edits == {"t": "[secret KEY]"}


def test_a_value_that_would_fit_in_no_memory_as_text_is_refused_unwritten(bench):
    error = bench.error(document("start-a-done", a=value("{{ ['a' * 10**7] * 100000 }}")))
    assert error["kind"] == "type" and "the limit is 64,000,000" in error["message"]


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
