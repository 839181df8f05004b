import json
from functools import partial

import httpx
import pytest
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QApplication, QLabel, QLineEdit, QMenu

from stepwire_studio import debugger
from support.graphs import document, finish, question, required
from support.triggered import HOOK, SECRET, signed

GRAPH = document(
    "start-done",
    {"text": required("string")},
    {"secrets": ["HOOK_KEY"], "triggers": {"order": HOOK}},
    done=finish("text"),
)


@pytest.fixture
def opened(monkeypatch):
    urls = []
    monkeypatch.setattr("stepwire_studio.debugger.sharing._FIRST_PORT", 0)
    monkeypatch.setattr(QDesktopServices, "openUrl", lambda url: urls.append(url.toString()))
    return urls


def ask_to_share(studio, *choices, graph=GRAPH):
    window = studio.open(graph)
    studio.trigger("run.share")
    for text in (*choices, "Share"):
        studio.dialog()
        studio.press(text)
    return debugger.of(window)


def choose(studio, parts, text):
    parts.sharing.fill_menu(menu := QMenu())
    studio.call(next(action for action in menu.actions() if action.text() == text).trigger)


def test_a_shared_graph_has_a_page_shows_its_runs_and_stops_with_its_tab(studio, opened, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_HOOK_KEY", SECRET)
    parts = ask_to_share(studio, "Let its triggers start runs")
    assert parts.sharing.server is None
    studio.press("Allow")
    (link,) = studio.wait(lambda: opened)
    server = parts.sharing.server
    assert "at http://127.0.0.1:" in server.printed
    assert link.startswith("http://127.0.0.1:") and "<html" in httpx.get(link, trust_env=False).text
    choose(studio, parts, "Copy the Link")
    assert QApplication.clipboard().text() == link and server.token not in link

    run = httpx.post(f"{server.url}/hooks/graph/order", trust_env=False, **signed({"note": "lamp"})).json()["run"]
    studio.wait(lambda: parts.hub.view.run and parts.hub.view.run.status == "finished")
    assert parts.hub.view.run.id == run and len(studio.window.tabs) == 1

    studio.call(studio.document.set_graph_setting, "name", "Edited")
    choose(studio, parts, "Save and Share the Edits")
    newer = studio.wait(
        lambda: parts.sharing.server not in (None, server) and parts.hub.remote and parts.sharing.server
    )
    assert newer.link == link and json.loads(studio.document.path.read_text())["name"] == "Edited"

    studio.run(studio.window.files.close(studio.window.tab))
    studio.wait(lambda: newer.process.poll() is not None)
    assert (server.process.returncode, newer.process.returncode, parts.hub.remote) == (0, 0, None)


def test_sharing_with_the_network_leaves_triggers_off_and_stops_with_the_window(studio, opened, monkeypatch):
    monkeypatch.setattr("stepwire_studio.debugger.shared_server.network_address", lambda: "localhost")
    parts = ask_to_share(studio, "Anyone on my network who has the link")
    studio.press("Allow")
    studio.wait(lambda: opened)
    server = parts.sharing.server
    assert "http://0.0.0.0:" in server.printed and opened[0].startswith("http://localhost:")
    assert "Its triggers are off." in studio.messages()
    listed = httpx.get(f"{server.url}/triggers", headers={"Authorization": f"Bearer {server.token}"}, trust_env=False)
    assert listed.json() == {"triggers": []}
    studio.call(studio.window.close)
    assert server.process.wait(60) == 0


def test_a_server_that_cannot_start_says_why(studio, opened):
    parts = ask_to_share(studio, "Let its triggers start runs")
    studio.press("Allow")
    studio.wait(lambda: "The secret 'HOOK_KEY' has no value" in studio.messages())
    assert parts.sharing.server is None and not opened


def test_the_operator_answers_on_the_canvas_and_the_visitors_question_is_left_to_the_visitor(studio, opened):
    nodes = {"ok": question("Pay?"), "mail": question("Your address?", [], audience="chat")}
    parts = ask_to_share(studio, graph=document("start-ok ok:yes-mail-done", **nodes))
    studio.wait(lambda: opened)
    server, view = parts.sharing.server, parts.hub.view
    operator = {"Authorization": f"Bearer {server.token}"}
    start = partial(httpx.post, f"{server.url}/runs", json={}, headers=operator, trust_env=False)
    start()
    studio.wait(lambda: view.run and view.run.waiting and not view.run.going)
    studio.press("yes")
    studio.wait(lambda: [one["prompt"] for one in view.run.waiting] == ["Your address?"])
    studio.wait(lambda: "Waiting for the visitor to answer." in [one.text() for one in view.tab.findChildren(QLabel)])
    assert not any(field.isVisible() for field in view.tab.findChildren(QLineEdit))
    studio.wait(lambda: not view.run.going)
    later = start().json()["run"]
    studio.wait(lambda: view.run.id == later)
