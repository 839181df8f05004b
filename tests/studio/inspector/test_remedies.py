import json

import pytest
from PySide6.QtWidgets import QFileDialog, QLineEdit

from support.graphs import branch, call, document, finish, required, value

QUESTION = {"question": required("string")}


def test_a_folder_chosen_before_the_first_save_is_still_meant_after_it(studio, inspector, tmp_path):
    (project := tmp_path / "project").mkdir()
    (notes := tmp_path / "notes").mkdir()
    inspector.open(document("start-done"))
    doc = studio.call(studio.window.files.new, notes).document
    studio.call(doc.set_graph_setting, "name", "Ask: the 手册!")
    studio.call(lambda: doc.add_node("tool", (300, 0), tool="list_files", args={}))
    studio.press("Choose the folder…")
    studio.choose(notes)
    studio.wait(lambda: "access" in doc.data)
    studio.trigger("file.save")
    suggested = studio.wait(lambda: studio.window.findChild(QFileDialog)).findChild(QLineEdit, "fileNameEdit").text()
    studio.choose(project / suggested)
    studio.wait(lambda: doc.path)
    assert json.loads((project / "ask_the_手册.json").read_bytes())["access"] == {"folder": "../notes"}


def test_a_web_tool_offers_to_allow_the_host_of_its_address(studio, inspector):
    fetch = {"type": "tool", "tool": "http_get", "args": {"url": "https://api.example.com/v1/{{ question }}"}}
    doc = inspector.open(document("start-t-done", QUESTION, t=fetch, done=finish("t")), "t")
    studio.press("Allow a host…")
    studio.press("OK")
    assert studio.wait(lambda: doc.data.get("access")) == {"hosts": ["api.example.com"]}
    assert inspector.problems() == []


def test_reading_an_item_offers_the_list_and_a_list_needs_no_braces(studio, inspector):
    inspector.open(document("start-rows-each-done", rows=value([1]), each=value("{{ item }}")), "each")
    studio.press("Run it for each item of a list")
    assert inspector.node("each")["for_each"] == "{{ rows }}" and inspector.problems() == []
    assert inspector.widget("For each").text() == "rows"
    for typed in ("rows[:1]", "{{ rows[:1] }}"):
        inspector.fill("For each", typed)
        assert inspector.node("each")["for_each"] == "{{ rows[:1] }}"
    inspector.fill("For each", "")
    assert "for_each" not in inspector.node("each")


KEY = "k7Qp2xVb9Lm4Zt8Rw3Yd"
KEYED = call("http_get", {"url": f"https://shop.test/?api_key={KEY}"})


def open_keyed(inspector):
    return inspector.open(document("start-t-done", top={"access": {"hosts": ["shop.test"]}}, t=KEYED), "t")


def test_a_typed_key_becomes_a_secret_in_one_step_that_spares_another_graphs(studio, inspector, stored_keys):
    stored_keys["secret:API_KEY"] = "another graph's"
    doc = open_keyed(inspector)
    trust, before = studio.window.tab.trust, doc.data
    trust.allow(trust.pending())
    (problem,) = inspector.problems()
    assert "looks like a key" in problem.message and "looks like a key" in inspector.text()
    studio.press("Make it a secret")
    assert studio.wait(lambda: doc.data.get("secrets")) == ["API_KEY_2"]
    assert inspector.node("t")["args"] == {"url": "https://shop.test/?api_key={{ secrets.API_KEY_2 }}"}
    assert stored_keys == {"secret:API_KEY": "another graph's", "secret:API_KEY_2": KEY}
    assert inspector.problems() == [] and not trust.pending()
    studio.trigger("edit.undo")
    assert doc.data is before


def test_without_a_keyring_the_key_stays_until_the_environment_has_it(studio, inspector, monkeypatch):
    doc = open_keyed(inspector)
    studio.press("Make it a secret")
    studio.wait(lambda: "STEPWIRE_SECRET_API_KEY" in studio.messages())
    assert not doc.modified and KEY not in studio.messages()
    monkeypatch.setenv("STEPWIRE_SECRET_API_KEY", KEY)
    studio.press("Make it a secret")
    assert studio.wait(lambda: doc.data.get("secrets")) == ["API_KEY"]


def test_a_key_in_a_servers_header_is_offered_on_the_graphs_page(studio, inspector, stored_keys):
    server = {"url": "https://shop.test/mcp", "headers": {"Authorization": f"Bearer {KEY}"}}
    doc = inspector.open(document("start-done", top={"tools": {"shop": {"mcp": server}}}))
    studio.call(inspector.panels.problems.chosen.emit, inspector.problems()[0])
    studio.press("Make it a secret")
    (name,) = studio.wait(lambda: doc.data.get("secrets"))
    assert doc.data["tools"]["shop"]["mcp"]["headers"] == {"Authorization": "Bearer {{ secrets." + name + " }}"}
    assert stored_keys == {f"secret:{name}": KEY}


@pytest.mark.parametrize("typed", ["https://shop.test/v1", "https://shop.test/v1?key=1", "shop.test:8443"])
def test_an_allowed_address_is_not_widened_to_its_host(studio, inspector, typed):
    doc = inspector.open(document("start-t-done", t=call("http_get", {"url": "https://shop.test/v1/a"})), "t")
    studio.press("Allow a host…")
    studio.dialog().findChild(QLineEdit).setText(f" {typed} ")
    studio.press("OK")
    assert studio.wait(lambda: doc.data.get("access")) == {"hosts": [typed.removesuffix("?key=1")]}


def test_a_join_that_can_be_skipped_offers_to_run_with_any_branch(studio, inspector):
    nodes = {"risk": branch(low="question == 'a'"), "a": value(1), "b": value(2), "merge": value("{{ a }}")}
    chains = "start-a-merge-done start-risk risk:low-b-merge a-other"
    inspector.open(document(chains, QUESTION, **nodes, done=finish("merge"), other=finish("a")), "merge")
    assert "It is skipped if a branch went elsewhere" in inspector.text()
    inspector.select("risk")
    studio.press("Run it with any branch")
    inspector.select("merge")
    assert inspector.node("merge")["needs"] == "any" and "whichever branches came" in inspector.text()


def test_reading_the_round_before_offers_an_empty_first_round(studio, inspector):
    nodes = {"draft": value("x{{ review }}"), "review": value("{{ draft }}"), "c": branch(yes="review == 'xx'")}
    inspector.open(document("start-draft-review-c c:yes-done c:else-draft", **nodes, done=finish("draft")), "draft")
    assert "'review' writes it later in the loop" in str(inspector.problems())
    studio.press("Leave “review” empty in the first round")
    assert inspector.problems() == []
