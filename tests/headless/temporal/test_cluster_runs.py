"""One worker that stays up, and holds every graph here."""

import asyncio
import json
import random
import subprocess

import pytest

import stepwire
from stepwire import launch
from stepwire.engine.events import CallStarted, RunEnded, RunStarted, StepEnded, Waiting
from stepwire.errors import UsageError
from stepwire.headless.temporal import following
from stepwire.headless.temporal.references import HoldValue
from stepwire.journal.store import default_journal
from support.fleet import COMMAND, Fleet, replay, wait_until
from support.graphs import NUMBER, branch, call, collect, document, finish, include, question, required, value
from support.reference import random_graph

SECRET = "hush-0123456789"
NAMED = {"name": required("string")}


def say(text, wait=0, **more):
    return call("kit.say", {"text": text, "wait": wait}, **more)


def loop(rounds, body):
    return document(
        f"start-add-check check:again-add({rounds}) check:else-done",
        {"n": NUMBER},
        {"limits": {"steps": 3 * rounds}},
        add=body,
        check=branch(again=f"n < {rounds}"),
        done=finish("n"),
    )


def code(source, **more):
    return {"type": "code", "source": source} | more


def drawn_at_random(seed):
    """Some of its calls are activities, and some quick calls."""
    chance = random.Random(seed)
    graph = random_graph(chance)
    for node in graph["nodes"]:
        if tool := node.get("tool"):
            node["tool"] = f"kit.{tool}"
            if chance.random() < 0.6:
                for setting in ("tool", "args", "idempotent"):
                    node.pop(setting, None)
                node |= code(repr(node["id"]) if tool == "say" else "1 / 0")
    return graph


ADD = call("calculator", {"expression": "{{ n }} + 1"}, output="n")


FLOWS = {
    "uneven": document(
        "start-slow-all start-quick-later-all-done",
        slow=say("slow", 0.3),
        quick=say({"z": 1, "a": "你好\0"}),
        later=say("{{ quick }}"),
        all=collect("object"),
        done=finish("all"),
    ),
    "items": document(
        "start-each-done",
        each=include(
            document("start-echo-done", {"n": required("integer")}, echo=say("{{ n * 2 }}"), done=finish("echo")),
            {"n": "{{ item }}"},
            for_each=[3, 1, 2],
        ),
        done=finish("each"),
    ),
    "caught": document(
        "start-bad start-slow rescue-done",
        bad=call("kit.boom", {"text": "no"}),
        slow=say("never", 60, idempotent=True),
        rescue={"type": "catch"},
        done=finish(why="error.message"),
    ),
    "unhandled": document("start-bad-done", bad=call("kit.boom", {"text": "no"})),
    "timed_out": document("start-slow-done", slow=say("never", 60, timeout=0.1)),
    "out_of_time": document("start-slow-done", top={"limits": {"seconds": 1}}, slow=say("never", 60)),
    "spinning": document("start-a-a(100)", top={"limits": {"steps": 20}}, a=value(1)),
    "computing": loop(250, ADD),
    "computing_much": document(
        "start-slow-large-each-done start-other-done",
        slow=code("n = 0\nfor i in range(10_000_000):\n    n += i\nn"),
        large=code("'x' * 20_000"),
        each=code("2 * n", inputs={"n": "{{ item }}"}, for_each=list(range(30))),
        other=say("beside"),
        done=finish("slow", "large", "each", "other"),
    ),
    **{f"random{seed}": drawn_at_random(seed) for seed in range(12)},
}
OTHERS = {
    "approve": document(
        "start-before-ask ask:yes-after-done ask:no-done",
        NAMED,
        before=call("kit.hold", {"text": "before {{ name }}"}),
        ask=question("Pay {{ name }}?"),
        after=call("kit.hold", {"text": "after {{ name }}"}),
        done=finish("ask"),
    ),
    "held": document(
        "start-hold-done",
        NAMED,
        hold=call("kit.hold", {"text": "{{ name }}", "until": "{{ name }}"}, idempotent=True, timeout=200),
        done=finish("hold"),
    ),
    "private": document(
        "start-key-sum-bad bad:error-done",
        top={"secrets": ["KEY"]},
        key=say("{{ secrets.KEY }}"),
        sum=code("hidden_name = 20\nhidden_name + 1"),
        bad=call("kit.boom", {"text": "no"}),
        done=finish("key", "sum"),
    ),
    "large": document(
        "start-noise-measure-done",
        noise=call("kit.noise", {"size": 10_000_000}),
        measure=call("kit.measure", {"text": "{{ noise }}"}),
        done=finish("noise", "measure"),
    ),
    "long": loop(10_000, value("{{ n + 1 }}", output="n")),
    "wide": document(
        "start-noise-each-done start-ask ask:yes-done",
        noise=call("kit.noise", {"size": 45_000}),
        each=call("kit.hold", {"text": "{{ item }}:{{ noise }}"}, for_each=list(range(90)), concurrency=90),
        ask=question("Keep them?"),
        done=finish("each"),
    ),
    "stuck": document(
        "start-a-done", a=value("{% for i in range(99999) %}{% set x = range(99999) | sum %}{% endfor %}")
    ),
    "remembering": document("start-keep-done", keep={"type": "memory", "op": "remember", "value": 1}),
}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.save(**FLOWS, **OTHERS)
        fleet.add_worker(*FLOWS, *OTHERS, STEPWIRE_SECRET_KEY=SECRET)
        yield fleet


def events(run):
    return default_journal().open(run).events


def steps(run):
    return {one.step: (one.status, one.port, one.result) for one in events(run) if isinstance(one, StepEnded)}


def assert_replays(fleet, name, run):
    """As when another worker takes the run over: from its history, the workflow must do just the same again."""
    asyncio.run(replay(fleet.path(name), fleet.history(run)[0], fleet.cluster()))


@pytest.mark.parametrize("name", FLOWS)
def test_a_graph_gives_the_same_result_and_steps_as_on_one_machine(fleet, name):
    here, there = stepwire.run(stepwire.load(fleet.path(name))), fleet.run(name)
    assert (there.status, json.dumps(there.outputs), there.error) == (here.status, json.dumps(here.outputs), here.error)
    assert steps(there.run) == steps(here.run)
    assert default_journal().summary(there.run).status == here.status
    assert_replays(fleet, name, there.run)


def test_an_approval_waits_in_the_cluster_and_is_given_later(fleet):
    waiting = fleet.run("approve", {"name": "Ann"})
    assert (waiting.status, waiting.waiting[0]["prompt"]) == ("waiting", "Pay Ann?")
    assert fleet.resume(waiting).waiting == waiting.waiting
    assert default_journal().summary(waiting.run).status == "waiting"
    with pytest.raises(UsageError, match="one of: yes, no"):
        fleet.resume(waiting, {"ask": "perhaps"})
    with pytest.raises(UsageError, match="--temporal"):
        asyncio.run(launch.resume(waiting.run, {"ask": "yes"}))
    assert fleet.resume(waiting, {"ask": "yes"}).outputs == fleet.resume(waiting).outputs == {"ask": "yes"}
    assert [text for text in fleet.texts() if "Ann" in text] == ["before Ann", "after Ann"]
    assert any(
        event.HasField("workflow_execution_signaled_event_attributes") for event in fleet.history(waiting.run)[0].events
    )


def test_an_attended_run_is_answered_while_it_is_followed(fleet):
    async def attend():
        run, told = await fleet.start("approve", {"name": "Bo"}), []
        run.attended = True
        run.listen(told.append)
        run.listen(lambda event: isinstance(event, Waiting) and run.answer(event.step, "No"))
        return await run.execute(), told

    result, told = asyncio.run(attend())
    assert result.outputs == {"ask": "no"}
    assert_replays(fleet, "approve", result.run)
    assert [event.status for event in told if isinstance(event, RunEnded)] == ["finished"]


def test_another_program_can_answer_with_a_signal(fleet):
    waiting = fleet.run("approve", {"name": "Cy"})

    async def signal_and_refresh():
        cluster = fleet.cluster()
        handle = (await cluster.clients())[1].get_workflow_handle(f"stepwire-{waiting.run}")
        for answer in ("nonsense", "no"):
            await handle.signal("answer", args=["ask", answer])
        await handle.result()
        await cluster.refresh(waiting.run)

    asyncio.run(signal_and_refresh())
    assert events(waiting.run)[-1].outputs == {"ask": "no"}


def interrupted(fleet, name, how):
    async def interrupt():
        run = await fleet.start("held", {"name": name})
        result = asyncio.create_task(run.execute())
        await fleet.called(name)
        getattr(run, how)()
        return await result

    return asyncio.run(interrupt())


def test_stopping_cancels_the_call_on_the_worker_and_the_run_can_be_resumed(fleet):
    stopped = interrupted(fleet, "stopped", "stop")
    assert stopped.status == "stopped"
    wait_until(lambda: "cancelled stopped" in fleet.texts())
    fleet.release("stopped")
    assert fleet.resume(stopped).outputs == {"hold": "stopped"}


def test_a_run_goes_on_without_its_follower(fleet):
    left = interrupted(fleet, "left", "wind_down")
    fleet.release("left")
    assert fleet.resume(left).outputs == {"hold": "left"}
    assert fleet.texts().count("left") == 1
    assert sum(isinstance(event, RunStarted) for event in events(left.run)) == 1


def test_neither_code_nor_secrets_pass_through_temporal(fleet):
    result = fleet.run("private")
    assert result.outputs == {"key": "[secret KEY]", "sum": 21}
    sent = fleet.history(result.run)[1]
    assert b"ValueError" in sent
    assert not [text for text in (SECRET, "hidden_name", "private code") if text.encode() in sent]
    [made] = [one for one in events(result.run) if isinstance(one, CallStarted) and one.kind == "code"]
    assert "hidden_name" in made.request["source"]


def test_a_ten_megabyte_value_travels_by_reference(fleet):
    result = fleet.run("large")
    assert result.outputs["measure"] == len(result.outputs["noise"]) == 10_000_000
    assert sum(event.ByteSize() for event in fleet.history(result.run)[0].events) < 100_000


def test_a_value_is_held_until_its_run_has_closed(fleet):
    async def hold_for(run):
        plain = (await fleet.cluster().clients())[1]
        arguments = {"args": [b"piece", f"stepwire-{run}"], "id": f"held-{run}", "task_queue": fleet.queue}
        async for event in (await plain.start_workflow(HoldValue.run, **arguments)).fetch_history_events(
            wait_new_event=True
        ):
            if event.HasField("timer_started_event_attributes"):
                return "held"
        return "released"

    waiting, finished = fleet.run("approve", {"name": "Ed"}), fleet.run("items")
    assert [asyncio.run(hold_for(one.run)) for one in (waiting, finished)] == ["held", "released"]


def test_a_loop_of_twenty_thousand_steps(fleet):
    result = fleet.run("long")
    assert result.outputs == {"n": 10_000} and len(steps(result.run)) == 20_002


def test_calls_that_only_compute_take_few_round_trips(fleet):
    history = fleet.history(fleet.run("computing").run)[0].events
    assert sum(event.HasField("activity_task_scheduled_event_attributes") for event in history) < 50


def test_a_long_history_continues_as_new_and_repeats_nothing(fleet):
    result = fleet.resume(fleet.run("wide"), {"ask": "yes"})
    assert [int(text.partition(":")[0]) for text in result.outputs["each"]] == list(range(90))
    assert fleet.history(result.run)[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id
    assert_replays(fleet, "wide", result.run)
    assert sorted(text for text in fleet.texts() if ":" in text) == sorted(result.outputs["each"])


def test_a_workflow_that_cannot_go_on_fails_with_the_cause(fleet, monkeypatch):
    monkeypatch.setattr(following, "QUIET_SECONDS", 0.5)
    monkeypatch.setattr(following, "MOST_FAULTS", 1)
    error = fleet.run("stuck").error
    assert error["kind"] == "cluster" and "within 2 second" in error["message"]


def test_memory_is_refused_without_a_shared_database(fleet):
    with pytest.raises(UsageError, match="STEPWIRE_DATABASE"):
        fleet.run("remembering")
    assert default_journal().runs() == []


def test_the_command_line_runs_resumes_and_traces(fleet):
    def command(*words):
        done = subprocess.run([*COMMAND, *words, "--json"], capture_output=True, text=True)
        return done.returncode, [json.loads(line) for line in done.stdout.splitlines()]

    code, [waiting] = command("run", fleet.path("approve"), "-i", "name=Di", *fleet.options)
    assert code == 3
    code, [finished] = command("resume", waiting["run"], "--answer", "ask=yes", *fleet.options)
    assert (code, finished["outputs"]) == (0, {"ask": "yes"})
    assert [step["node"] for step in command("trace", waiting["run"])[1]] == ["start", "before", "ask", "after", "done"]
    assert (fleet.workers[0].pid, "after Di") in fleet.calls()
