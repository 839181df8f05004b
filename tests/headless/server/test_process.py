import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import islice

import httpx
import pytest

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
    graphs = {
        "chat": document(
            "start-add-done", state, {"id": "chat"}, add=value("{{ text }}", output="said"), done=finish("said")
        )
    }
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
