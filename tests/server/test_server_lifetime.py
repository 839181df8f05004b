import asyncio
import gc
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import httpx
import pytest

from stepwire.engine.run import Run
from stepwire.graph.program import Program
from stepwire.headless.server.graphs import Graphs
from stepwire.headless.server.host import MOST_CRASHES, Host, Order
from stepwire.headless.server.live import LiveRun, Place
from stepwire.headless.server.stream import follow
from support.databases import fresh_postgres
from support.fleet import Fleet, wait_until
from support.graphs import LIST, document, finish, required, value
from support.served import GRAPHS, Served


def test_a_killed_server_carries_on_where_it_was(tmp_path):
    with Served(tmp_path) as server:
        cut, cancelled = server.begin("gate", {"text": "cut"}, key="k"), server.begin("gate", {"text": "cancelled"})
        paying, waiting = server.begin("pay", {"text": "pay"}), server.post("ask").json()["run"]
        for text in ("held cut", "held cancelled", "paid pay"):
            server.reached(text)
        seen = list(islice(server.events(cut), 8))
        server.http.post(f"/runs/{cancelled}/cancel")
        server.kill()
        for text in ("cut", "cancelled", "pay"):
            server.release(text)

        server.start()
        assert "Resumed 2 unfinished runs" in server.printed
        again = server.post("gate", {"text": "cut"}, key="k").json()
        assert (again["run"], again["outputs"], server.calls("first cut")) == (cut, {"held": "held cut"}, 1)
        assert seen + list(server.events(cut, seen[-1][0])) == list(server.events(cut))
        assert server.get(cancelled)["status"] == "stopped"
        assert server.answer(waiting, ok="no").json()["outputs"] == {"ok": "no"}
        assert (server.get(paying, wait=True)["error"]["kind"], server.calls("paid pay")) == ("unknown_outcome", 1)
        retried = server.http.post(f"/runs/{paying}/resume", json={"retry_unknown": True}).json()
        assert (retried["status"], server.calls("paid pay")) == ("finished", 2)


@pytest.mark.skipif(sys.platform == "win32", reason="terminate() is a kill there")
def test_a_new_server_takes_over_from_one_that_winds_down(tmp_path):
    with Served(tmp_path, options=["--grace", "200", "--max-runs", "1"], token="") as old:
        assert old.url.startswith("http://127.0.0.1:") and len(old.token) >= 32
        run = old.begin("pay", {"text": "slow"}, key="k")
        refused = old.post("ask")
        assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
        assert old.begin("pay", {"text": "slow"}, key="k") == run
        old.reached("paid slow")
        old.process.terminate()
        wait_until(lambda: old.http.get("/health").status_code == 503)
        assert old.post("ask").status_code == 503
        with Served(tmp_path) as new:
            assert new.get(run)["status"] == "running"
            assert new.http.post(f"/runs/{run}/cancel").status_code == 409
            old.release("slow")
            assert new.post("pay", {"text": "slow"}, key="k").json()["outputs"] == {"paid": "paid slow"}
            assert (old.process.wait(60), old.calls("paid slow")) == (0, 1)


def test_what_cannot_be_served_is_said_at_once(server, tmp_path):
    (tmp_path / "echo.json").write_text(json.dumps(GRAPHS["fixed"]))
    for arguments, words in (
        (["kit.py"], "not valid JSON"),
        (["echo.json", str(tmp_path / "echo.json")], "both be 'echo'"),
        (["echo.json", "--port", str(httpx.URL(server.url).port)], "Cannot listen"),
    ):
        done = server.command("serve", *arguments)
        assert (done.returncode, words in done.stderr) == (2, True), done.stderr


def host_of(folder, name=""):
    Served(folder)
    return Host(Graphs([folder / f"{graph}.json" for graph in GRAPHS], name), most_runs=10)


def test_nothing_of_a_run_stays_in_memory(tmp_path):
    def kept():
        gc.collect()
        return sum(type(one) in (Run, LiveRun, Program, asyncio.Lock, asyncio.Task) for one in gc.get_objects())

    async def serve(host, rounds):
        for number in rounds:
            run = await host.start(Order(host.graphs.find("ask"), {}, key=str(number)))
            assert [batch async for batch in follow(host, run, Place(0))]
            await (host.answer(run, {"ok": "yes"}) if number % 2 else host.cancel(run))
            await host.settled(run)

    async def counts():
        host = host_of(tmp_path)
        await serve(host, range(4))
        before = kept()
        await serve(host, range(4, 24))
        return before, kept()

    before, after = asyncio.run(counts())
    assert after <= before


def test_whoever_waits_for_a_run_that_another_server_gave_up_gets_its_result(tmp_path):
    async def check():
        old, new = host_of(tmp_path), host_of(tmp_path)
        run = await old.start(Order(old.graphs.find("gate"), {"text": "over"}))
        await _reached_gate(old, run)
        waiter = asyncio.create_task(new.settled(run))
        await old.close(0, lambda: False)
        (tmp_path / "over").touch()
        assert (await waiter).outputs == {"held": "held over"}

    asyncio.run(check())


def test_servers_with_other_names_share_no_runs(tmp_path):
    async def check():
        one, other = host_of(tmp_path, "one"), host_of(tmp_path, "other")
        runs = [await host.start(Order(host.graphs.find("ask"), {}, key="same")) for host in (one, other)]
        await asyncio.gather(one.settled(runs[0]), other.settled(runs[1]))
        assert [[summary.run for summary in host.ledger.runs(10)] for host in (one, other)] == [runs[:1], runs[1:]]

    asyncio.run(check())


def test_a_run_at_which_the_server_keeps_dying_is_given_up(tmp_path, caplog):
    async def die(host, run):
        """Leaves the journal as a kill would: the run has no end."""
        live = host.live[run]
        await live.saved()
        live.run.recorder.close()
        live.run.recorder = None
        host.closing = True
        live.run.stop()
        await live.task

    async def lives():
        host = host_of(tmp_path)
        run, count = await host.start(Order(host.graphs.find("gate"), {"text": "never"})), 0
        await _reached_gate(host, run)
        while run in host.live:
            await die(host, run)
            host = host_of(tmp_path)
            count += await host.recover()
        return count

    assert asyncio.run(lives()) == MOST_CRASHES
    assert "was not resumed" in caplog.text


async def _reached_gate(host, run):
    await host.accepted(run)
    while "held#1" not in [getattr(event, "step", "") for event in host.ledger.journal.open(run).events]:
        await asyncio.sleep(0.01)


def test_runs_on_temporal_outlive_the_server(tmp_path):
    with Fleet(tmp_path) as fleet:
        served = Served(tmp_path, {name: GRAPHS[name] for name in ("gate", "ask")}, fleet.options)
        fleet.add_worker("gate", "ask")
        with served as server:
            waiting, unwanted = (server.post("ask").json()["run"] for _ in range(2))
            assert server.http.post(f"/runs/{unwanted}/cancel").json()["status"] == "stopped"
            run = server.begin("gate", {"text": "far"}, key="k")
            server.reached("held far")
            server.kill()
            server.release("far")
            server.start()
            assert server.post("gate", {"text": "far"}, key="k").json()["outputs"] == {"held": "held far"}
            assert list(server.events(run))[-1][1]["status"] == "finished"
            assert server.answer(waiting, ok="yes").json()["outputs"] == {"ok": "yes"}
            assert server.get(unwanted)["status"] == "stopped"
        assert [(process, text) for process, text in fleet.calls() if "far" in text] == [
            (fleet.workers[0].pid, "first far"),
            (fleet.workers[0].pid, "held far"),
        ]


def test_servers_share_a_store_in_postgresql(tmp_path):
    state = {"text": required("string"), "said": LIST | {"scope": "conversation"}}
    graphs = {"chat": document("start-add-done", state, add=value("{{ text }}", output="said"), done=finish("said"))}
    with fresh_postgres() as database, ExitStack() as stack:
        servers = []
        for name in "ab":
            (tmp_path / name).mkdir()
            servers.append(stack.enter_context(Served(tmp_path / name, graphs, STEPWIRE_DATABASE=database)))

        def say(number):
            return servers[number % 2].post("chat", {"text": f"{number:02}"}, conversation="c").json()["outputs"]

        with ThreadPoolExecutor(8) as clients:
            list(clients.map(say, range(40)))
        assert sorted(say(40)["said"]) == [f"{number:02}" for number in range(41)]


def test_a_server_does_not_start_without_the_store_that_it_needs(tmp_path):
    done = Served(tmp_path, STEPWIRE_DATABASE="mysql://x").command("serve", "notes.json", "--port", "0")
    assert done.returncode and "STEPWIRE_DATABASE" in done.stderr and "Serving" not in done.stdout
