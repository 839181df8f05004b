"""Breakpoints and stepping, from Python."""

import asyncio

import pytest

from stepwire.debug.breakpoints import Breakpoint, Stops
from stepwire.debug.debugger import Debugger
from stepwire.errors import UsageError
from support.bench import boom, say
from support.graphs import LIST, NUMBER, branch, collect, document, finish, include, value

LOOP = document(
    "start-add-more more:yes-add more:else-done",
    {"n": NUMBER},
    add=value("{{ n + 1 }}", output="n"),
    more=branch(yes="n < 5"),
    done=finish("n"),
)
FORK = document("start-a-a2-all start-b-all all-done", a=say("a"), a2=say("a2"), b=say("b"), all=collect())
INNER = document("start-x-y-done", x=say("x"), y=say("y"))
NESTED = document("start-sub-last-done", sub=include(INNER), last=say("last"))


def debug(bench, graph, script, *breakpoints, failures="never"):
    """Run `script(debugger)` beside the graph, and give the run's result."""

    async def both():
        run = await bench.start(graph)
        debugger = Debugger(run, Stops(breakpoints=breakpoints, failures=failures))
        return (await asyncio.wait_for(asyncio.gather(script(debugger), run.execute()), 30))[1]

    return asyncio.run(both())


def visited(bench, graph, commands, *breakpoints):
    """The steps at which the run stops, given these commands and then `resume` for ever."""
    seen = []

    async def script(debugger):
        pending = commands.split()
        while hold := await debugger.next_pause():
            seen.append(hold.step.step + {"after": "+"}.get(hold.phase, ""))
            getattr(debugger, pending.pop(0) if pending else "resume")()

    assert debug(bench, graph, script, *breakpoints).status == "finished"
    return " ".join(seen)


@pytest.mark.parametrize(
    ("point", "stops"),
    [
        (Breakpoint(at="add", condition="n == 2"), "add#3"),
        (Breakpoint(at="add", when="after", condition="n == 2"), "add#2+"),
        (Breakpoint(at="more", hits=4), "more#4 more#5"),
        (Breakpoint(at="n", when="change", condition="n > 3"), "add#4+ add#5+"),
        (Breakpoint(at="more", when="change"), "more#1+ more#5+"),
        (Breakpoint(at="add", enabled=False), ""),
    ],
)
def test_kinds_of_breakpoint(bench, point, stops):
    assert visited(bench, LOOP, "", point) == stops


def test_a_watchpoint_sees_appends_and_keys_of_a_subgraph(bench):
    graph = document("start-a-b-sub-done", {"seen": LIST}, a=value(1, output="seen"), b=value(2), sub=include(INNER))
    points = Breakpoint(at="seen", when="change"), Breakpoint(at="sub/y", when="change")
    assert visited(bench, graph, "", *points) == "a#1+ sub#1/y#1+"


def test_a_log_message_does_not_stop_and_a_broken_condition_does(bench):
    logged = []

    async def script(debugger):
        debugger.on_log = lambda step, message: logged.append(message)
        hold = await debugger.next_pause()
        assert hold.step.step == "done#5" and "nothing" in hold.reason
        debugger.resume()

    debug(bench, LOOP, script, Breakpoint(at="more", log="n={{ n }}"), Breakpoint(at="done", condition="nothing > 1"))
    assert logged == [f"n={n}" for n in range(1, 6)]


def test_a_pause_holds_every_branch_and_stepping_moves_one(bench):
    async def script(debugger):
        await debugger.next_pause()
        await asyncio.sleep(0.02)
        assert list(debugger.holds) == ["a#1", "b#1"] and not bench.calls
        debugger.step_over()
        assert (await debugger.next_pause()).state() == {"a": "a"}
        assert bench.calls == ["a"]
        debugger.step_over()
        assert (await debugger.next_pause()).step.step == "b#1"
        debugger.resume()

    assert debug(bench, FORK, script, Breakpoint(at="a")).status == "finished"


def test_stepping_over_into_and_out_of_a_subgraph(bench):
    at_sub = Breakpoint(at="sub")
    assert visited(bench, NESTED, "step_over", at_sub) == "sub#1 last#1"
    assert visited(bench, NESTED, "step_into step_over step_out", at_sub) == "sub#1 sub#1/start#1 sub#1/x#1 last#1"
    assert visited(bench, NESTED, "step_over step_over", at_sub, Breakpoint(at="sub/y")) == (
        "sub#1 sub#1/y#1 sub#1/done#1"
    )


def test_items(bench):
    graph = document("start-each-done", each=say("{{ item }}", for_each=["p", "q", "r"], concurrency=2))
    assert visited(bench, graph, "", Breakpoint(at="each")) == "each#1"
    assert visited(bench, graph, "", Breakpoint(at="each", condition="item == 'r'")) == "each#1[2]"
    assert visited(bench, graph, "step_into step_over step_over step_over", Breakpoint(at="each")) == (
        "each#1 each#1[0] each#1[1] each#1[2] done#1"
    )


def test_run_to_a_node_and_change_breakpoints_meanwhile(bench):
    async def script(debugger):
        debugger.run_to("more")
        assert (await debugger.next_pause()).step.step == "more#1"
        debugger.configure(Stops(breakpoints=[Breakpoint(at="done")]))
        debugger.resume()
        assert (await debugger.next_pause()).step.step == "done#5"
        with pytest.raises(UsageError, match="integer"):
            debugger.edit({"n": "text"})
        debugger.edit({"n": 42})
        debugger.resume()

    assert debug(bench, LOOP, script).outputs == {"n": 42}


def test_a_failed_step_is_mended_and_tried_again(bench):
    graph = document("start-a-b-done", a=say("a"), b=boom(), done=finish("b"))

    async def script(debugger):
        hold = await debugger.next_pause()
        assert hold.phase == "failure" and "boom" in hold.failure.message
        debugger.retry()
        assert (await debugger.next_pause()).phase == "failure"
        debugger.retry({"id": "b", **say("{{ a }} again")})

    assert debug(bench, graph, script, failures="unhandled").outputs == {"b": "a again"}
    assert bench.calls == ["a", "boom", "boom", "a again"]


@pytest.mark.parametrize(("failures", "pauses"), [("unhandled", False), ("all", True)])
def test_a_handled_failure_pauses_only_on_request(bench, failures, pauses):
    async def script(debugger):
        assert bool(await debugger.next_pause()) is pauses
        debugger.resume()

    assert debug(bench, document("start-b b:error-done", b=boom()), script, failures=failures).status == "finished"


def test_a_pause_uses_up_no_time(bench):
    async def script(debugger):
        await debugger.next_pause()
        before = debugger.run.stopwatch.seconds
        await asyncio.sleep(0.1)
        assert debugger.run.stopwatch.seconds == before
        debugger.resume()

    trace = bench.trace(debug(bench, NESTED, script, Breakpoint(at="sub/y")))
    assert trace.by_id["sub#1"].notes["held"] >= 0.1


def test_a_run_stopped_at_a_breakpoint_resumes(bench):
    async def script(debugger):
        await debugger.next_pause()
        debugger.run.stop()

    stopped = debug(bench, NESTED, script, Breakpoint(at="sub/y"))
    assert stopped.status == "stopped" and bench.calls == ["x"]
    assert bench.resume(stopped).status == "finished" and bench.calls == ["x", "y", "last"]


SHORT_LOOP = LOOP | {"edges": [edge | {"max": 2} if edge.get("port") == "yes" else edge for edge in LOOP["edges"]]}
DEAD_END = document("start-add-more more:yes-done", {"n": NUMBER}, add=value(1, output="n"), more=branch(yes="n > 5"))


@pytest.mark.parametrize(
    ("graph", "kind", "step", "n"),
    [
        (SHORT_LOOP, "loop_limit", "more#3", 3),
        (DEAD_END, "dead_end", "more#1", 1),
        (document("start-sub-done", sub=include(DEAD_END)), "dead_end", "sub#1/more#1", 1),
        (LOOP | {"limits": {"steps": 5}}, "budget", "add#3", 2),
    ],
)
def test_a_limit_or_a_dead_end_pauses_once_at_its_place(bench, graph, kind, step, n):
    async def script(debugger):
        hold = await debugger.next_pause()
        assert (hold.failure.kind, hold.step.step, hold.state()["n"]) == (kind, step, n)
        with pytest.raises(UsageError, match="cannot be tried again"):
            debugger.retry()
        debugger.resume()
        assert await debugger.next_pause() is None

    assert debug(bench, graph, script, failures="unhandled").error["kind"] == kind


def test_a_dead_end_that_an_error_wire_takes_does_not_pause(bench):
    async def script(debugger):
        assert await debugger.next_pause() is None

    graph = document("start-sub sub:error-done", sub=include(DEAD_END))
    assert debug(bench, graph, script, failures="unhandled").status == "finished"
