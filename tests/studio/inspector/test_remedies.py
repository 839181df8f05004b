import json

from PySide6.QtWidgets import QFileDialog, QLineEdit

from support.graphs import document, finish, required, value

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
