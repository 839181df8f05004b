"""What someone meets who builds a first agent without the manual."""

import json
import re
import subprocess
import sys
from pathlib import Path

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit, QScrollArea

import stepwire_studio.inspector
from stepwire.graph.editing import edits
from stepwire.services.tools.tool import ToolInfo
from stepwire_studio.inspector.subject import server_key
from support.graphs import call, document, finish, required, value

QUESTION = {"question": required("string")}
ENTER = Qt.Key.Key_Return


def test_the_node_menu_finds_a_tool_by_what_it_does(studio, inspector):
    doc = inspector.open(document("start-done", QUESTION), "start")
    before = doc.data
    studio.trigger("edit.add_after")
    studio.type("documents")
    studio.key(ENTER)
    added = inspector.node("search_files")
    assert (added["tool"], added["args"]) == ("search_files", {"query": "{{ question }}"})
    assert "search_files" in doc.graph.successors("start")
    studio.trigger("edit.undo")
    assert doc.data is before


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


def test_enter_takes_the_tool_that_fits_and_a_name_typed_out_drops_the_old_arguments(studio, inspector):
    sums = {"type": "tool", "tool": "calculator", "args": {"expression": "6 * 7"}}
    inspector.open(document("start-t-done", QUESTION, t=sums), "t")
    studio.call(inspector.focus("Tool").selectAll)
    studio.type("sear")
    studio.call(QTest.keyClick, QApplication.activePopupWidget(), ENTER)
    assert inspector.node("t")["tool"] == "search_files"
    inspector.fill("Tool", "list_files", enter=True)
    assert inspector.node("t") == {"id": "t", "type": "tool", "tool": "list_files"}


def test_a_servers_tool_says_what_it_lacks_and_folds_what_is_optional(studio, inspector):
    git = {"tools": {"git": {"mcp": {"command": "git-server"}}}}
    inspector.open(document("start-t-done", None, git, t=call("git.log")), "t")
    subject, text = inspector.panels.inspector.subject, {"type": "string"}
    parameters = {"properties": {"repo": text, "since": text, "until": text}, "required": ["repo"]}
    subject.server_tools[server_key("git", subject.sources()["git"])] = [ToolInfo("git.log", "", parameters, False)]
    studio.call(subject.stale.emit)
    assert "The tool needs this." in inspector.text() and "since" not in inspector.text()
    inspector.fill("repo", "here")
    studio.press("Optional arguments (2)")
    inspector.fill("since (optional)", "May")
    assert inspector.node("t")["args"] == {"repo": "here", "since": "May"} and "needs this" not in inspector.text()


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


def test_completion_knows_the_fields_that_the_last_run_gave(studio, inspector):
    inspector.open(document("start-t-ask-done", t=call("list_files"), ask={"type": "llm", "prompt": "?"}), "ask")
    stepwire_studio.inspector.of(studio.window).set_last_run(
        lambda tab, address: {"t": [{"path": "a.md", "text": "Hi"}]}
    )
    inspector.fill("Prompt", "")
    studio.type("{{ t[0].te")
    studio.call(QTest.keyClick, QApplication.activePopupWidget(), ENTER)
    assert inspector.node("ask")["prompt"] == "{{ t[0].text }}"


def test_good_news_does_not_pile_up_or_follow_to_another_graph(studio):
    window = studio.open(document("start-done"))
    for text, level in (("Saved.", "success"), ("Disk full.", "error"), ("Exported.", "success")):
        studio.call(window.notify, text, level, {"Show": print})
    assert studio.messages() == "Disk full.\nExported."
    studio.trigger("file.new")
    assert studio.messages() == "Disk full."


def test_drawing_brings_the_inspector_forward(studio, inspector):
    inspector.open(document("start-done"))
    dock = studio.window.docks.by_id["inspector"]
    for draw in (lambda: studio.canvas.place_node("llm", QPointF(0, 300)), studio.window.files.new):
        studio.call(studio.window.show_dock, "step")
        assert dock.visibleRegion().isEmpty()
        studio.call(draw)
        assert not dock.visibleRegion().isEmpty()


def test_the_tutorials_graph_is_drawn_as_it_says(studio, inspector):
    tutorial = (Path(__file__).parents[3] / "docs" / "tutorial.md").read_text(encoding="utf-8")
    expression, prompt = re.findall(r"```text\s+(.+)", tutorial)

    def add_after(node, *typed):
        inspector.select(node)
        studio.activate()
        studio.trigger("edit.add_after")
        for text in typed:
            studio.type(text)
            studio.key(ENTER)

    inspector.open(edits.new_graph())
    add_after("start", "calc")
    inspector.fill("Node id", "total", enter=True)
    inspector.fill("expression", expression)
    for name in ("quantity", "price"):
        inspector.problems()
        studio.press(f"Make “{name}” an input")
    add_after("total", "cond")
    studio.call(studio.document.set_setting, "condition", ("cases", 0, "when"), "total > 100")
    add_after("condition", "yes", "llm")
    inspector.fill("Prompt", prompt)
    add_after("llm", "end")
    add_after("condition", "else", "end")
    assert inspector.problems() == []
    studio.trigger("file.save")
    studio.wait(lambda: not studio.document.modified)
    command = [sys.executable, "-m", "stepwire", "run", studio.document.path, "-i", "price=40", "-i", "quantity=3"]
    assert subprocess.check_output(command, text=True).strip() == "43"


def test_the_run_dialog_leaves_no_gap_under_a_long_description(studio):
    studio.open(document("start-done", {"question": required("string") | {"description": "Ask anything. " * 12}}))
    studio.trigger("run.start")
    area = studio.dialog().findChild(QScrollArea)
    studio.settle()
    assert 0 <= area.height() - area.widget().heightForWidth(area.width()) < 40
    studio.press("Cancel")
