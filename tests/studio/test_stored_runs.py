"""The history, run files, tests of graphs and a server's runs, as the studio shows them."""

import json
import os
import subprocess
import sys

import httpx
import pytest
from PySide6.QtCore import Qt

from stepwire.errors import UsageError
from stepwire.journal.store import default_journal
from support.debugging import Debugging
from support.graphs import call, document, finish, question, value

GREETING = document("start-a-done", a=call("calculator", {"expression": "6 * 7"}), done=finish("a"))


def listed(d, count):
    history = d.panel("history")
    d.studio.wait(lambda: len(history.summaries) == count)
    return history


def headless(d):
    command = [sys.executable, "-m", "stepwire", "run", d.studio.folder / "graph.json", "--json"]
    return json.loads(subprocess.run(command, capture_output=True).stdout)["run"]


def test_an_old_run_opens_on_the_graph_as_it_was_and_reruns_on_the_graph_as_it_is(studio):
    d = Debugging(studio, GREETING)
    old, editable = headless(d), studio.document
    studio.call(editable.set_setting, "a", "args", {"expression": "6 * 8"})
    d.click_row(listed(d, 1).rows.topLevelItem(0), double=True)
    studio.wait(lambda: d.view.run and not d.view.run.going)
    assert studio.document.read_only and studio.document.node_at("a")["args"] == {"expression": "6 * 7"}
    assert d.view.run.id == old and d.status("done") == "finished"
    assert d.do("debug.rerun").trace.ended.outputs == {"a": 48} and studio.document is editable
    studio.wait(lambda: d.parts.panels["compare"].comparison)
    assert "6 * 7" in d.text("compare") and "6 * 8" in d.text("compare")

    studio.call(editable.add_node, "set", (0, 300))
    d.do("debug.rerun")
    assert "set\u2028added" in d.panel("compare").sheet.document().toRawText()

    history = listed(d, 3)
    history.field.setText("a=42")
    d.click_row(listed(d, 1).rows.topLevelItem(0))
    studio.key(Qt.Key.Key_Delete)
    studio.press("Delete")
    listed(d, 0)
    assert len(default_journal().runs()) == 2


def test_a_headless_run_that_waits_is_answered_in_place(studio):
    d = Debugging(studio, document("start-ok ok:yes-done", ok=question("Go?"), done=finish("ok")))
    waiting = headless(d)
    studio.call(d.parts.open_run, waiting)
    studio.press("yes")
    studio.wait(lambda: d.view.run.status == "finished")
    assert d.view.run.id == waiting and len(d.view.run.trace.steps) == 3


def test_a_run_travels_as_a_file(studio):
    d = Debugging(studio, GREETING)
    run, file = d.do(), studio.folder / "one.stepwire-run"
    studio.trigger("run.save_file")
    studio.choose(file)
    studio.wait(lambda: "Saved" in studio.messages())
    default_journal().delete(run.id)
    studio.trigger("run.clear")
    studio.trigger("run.open_file")
    studio.choose(file)
    assert studio.wait(lambda: d.view.run and d.view.run.trace.ended).outputs == {"a": 42}


def test_a_run_becomes_a_test_whose_failure_opens_in_the_debugger(studio):
    d = Debugging(studio, GREETING)
    d.do()
    studio.trigger("run.save_test")
    studio.wait(lambda: "Saved the test" in studio.messages())
    studio.call(studio.document.set_setting, "a", "args", {"expression": "6 * 8"})
    studio.press("Run the tests")
    results = d.parts.panels["tests"]
    studio.wait(lambda: results.outcomes and not results.running)
    assert results.headline.text() == "1 failed, 0 passed" and "6 * 8" in d.text("tests")
    d.follow("tests", "Open in the debugger")
    studio.wait(lambda: d.view.run.id == results.outcomes[0]["run"] and d.view.step.step == "a#1")
    d.follow("tests", "Record again")
    studio.press("Record")
    studio.wait(lambda: results.headline.text() == "1 passed")
    assert "6 * 8" in next(studio.folder.glob("*.test.json")).read_text()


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
    d.click_row(listed(d, 1).rows.topLevelItem(0), double=True)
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


def test_a_run_whose_graph_is_closed_but_unchanged_opens_that_file(studio):
    d = Debugging(studio, GREETING)
    run = headless(d)
    studio.trigger("file.close")
    studio.call(d.parts.open_run, run)
    studio.wait(lambda: d.view and d.view.run and not d.view.run.going)
    assert studio.document.path == studio.folder / "graph.json" and not studio.document.read_only
