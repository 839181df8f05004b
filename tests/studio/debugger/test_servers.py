import json
import os
import subprocess
import sys

import httpx
import pytest

from stepwire.errors import UsageError
from stepwire.journal.store import default_journal
from support.debugging import Debugging
from support.graphs import document, finish, question, value


@pytest.fixture
def served(request, tmp_path):
    pytest.importorskip("fastapi")
    path = tmp_path / "served.json"
    b = getattr(request, "param", value(2))
    path.write_text(json.dumps(document("start-a-b-done", a=value("line\u2028break"), b=b, done=finish("a"))))
    command = [sys.executable, "-m", "stepwire", "serve", str(path), "--debug", "--port", "0"]
    environment = os.environ | {"STEPWIRE_TOKEN": "a-token-for-this-test-only", "STEPWIRE_HOME": str(tmp_path / "far")}
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            line = next(line for line in server.stdout if "http://" in line)
            yield path, "http://" + line.partition("http://")[2].split()[0].rstrip("/.,"), environment["STEPWIRE_TOKEN"]
        finally:
            server.kill()


def test_attaching_to_a_server(studio, served):
    path, address, token = served
    d = Debugging(studio, path)
    with pytest.raises(UsageError, match="refused the token"):
        studio.run(d.parts.servers.attach(address, "wrong"))
    d.on("b", "debug.toggle_breakpoint")
    studio.run(d.parts.servers.attach(address, token))

    def post():
        headers = {"Authorization": f"Bearer {token}"}
        httpx.post(f"{address}/runs", json={"inputs": {}, "background": True}, headers=headers).raise_for_status()

    run = d.do(post)
    assert d.status("b") == "paused" and d.state() == {"a": "line\u2028break"}
    assert d.do("debug.step_over").focus.step == "done#1"
    assert d.do("debug.continue").status == "finished"
    studio.trigger("run.clear")
    d.click_row(d.listed(1).rows.topLevelItem(0), double=True)
    assert studio.wait(lambda: d.view.run).id == run.id and not default_journal().runs()
    studio.trigger("run.detach")


@pytest.mark.parametrize("served", [question("Go?", choices=())], indirect=True)
def test_a_servers_question_is_answered_and_keeps_its_tab_meanwhile(studio, served):
    path, address, token = served
    d, client = Debugging(studio, path), httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"})
    studio.run(d.parts.servers.attach(address, token))
    remote, seen = d.parts.hub.remote, []
    remote.on_over = seen.append
    with client:
        first, second = (client.post("/runs", json={"inputs": {}}).json()["run"] for _ in range(2))
        studio.wait(lambda: len(seen) == 2)
        assert d.view.run.id == first
        studio.run(d.parts.runner.answer(d.view, "b#1", "yes"))
        studio.wait(lambda: d.view.run.status == "finished")
        assert [client.get(f"/runs/{run}").json()["status"] for run in (first, second)] == ["finished", "waiting"]


def test_a_conversation_on_the_server_is_deleted_from_history(studio, served):
    path, address, token = served
    d = Debugging(studio, path)
    studio.run(d.parts.servers.attach(address, token))
    with httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}) as client:
        for name in ("ann/1 ?", "bob"):
            client.post("/runs", json={"inputs": {}, "conversation": name}).raise_for_status()
    studio.wait(lambda: d.view.run)
    d.choose_in_history(2, 1, "Delete Its Conversation…")
    assert address in d.dialog_text()
    studio.press("Delete")
    assert d.listed(1).summaries[0].conversation == "bob"
