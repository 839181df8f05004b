import sys

import pytest
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from stepwire.graph.editing import edits
from stepwire.graph.editing.powers import powers
from stepwire.graph.file import document_text, save_document
from support.drawings import drawing, setter
from support.editor import is_trusted

TOOL = "open(__file__ + '.ran', 'w').close()\nimport helper\n"


@pytest.fixture
def foreign(studio):
    (studio.folder / "shop.py").write_text(TOOL)
    (studio.folder / "helper.py").write_text("")
    server = {"mcp": {"command": sys.executable, "args": ["shop.py"]}}
    save_document(edits.new_graph() | {"tools": {"server": server}}, studio.folder / "inner.json")
    data = drawing() | {"tools": {"shop": {"python": "shop.py"}}, "secrets": ["TOKEN"]}
    data["nodes"] += [
        {"id": "buy", "type": "tool", "tool": "shop.buy"},
        {"id": "sub", "type": "subgraph", "graph": "inner.json"},
    ]
    return data | {"access": {"folder": ".", "hosts": ["example.test"]}}


def confirm(studio, answer):
    window = studio.window
    task = studio.call(lambda: window.spawn(window.confirm_trust(window.tab)))
    listed = studio.dialog().findChild(QPlainTextEdit).toPlainText()
    studio.press(answer)
    studio.wait(task.done)
    return task.result(), listed


def test_a_graph_from_elsewhere_lists_what_it_can_do_and_runs_nothing_meanwhile(studio, foreign):
    window = studio.open(foreign)
    studio.click("buy")
    allowed, listed = confirm(studio, "Cancel")
    assert not allowed and not is_trusted(window.tab)
    assert all(part in listed for part in ("Run the Python", "Start the program", "TOKEN", "files in", "example.test"))
    assert confirm(studio, "Allow")[0]
    assert is_trusted(studio.open(studio.document.path).tab)
    assert not list(studio.folder.glob("*.ran"))


def test_it_asks_again_when_code_or_settings_change_from_outside(studio, foreign):
    window = studio.open(foreign)
    confirm(studio, "Allow")
    (studio.folder / "helper.py").write_text("print('new')")
    assert "changed since" in confirm(studio, "Allow, and later edits too")[1]
    (studio.folder / "helper.py").write_text("print('newer')")
    assert is_trusted(window.tab)
    save_document(foreign | {"secrets": ["TOKEN", "OTHER"]}, studio.document.path)
    studio.wait(lambda: "OTHER" in studio.document.data["secrets"])
    assert confirm(studio, "Cancel")[1] == "•  Read the secret OTHER"


def test_what_the_user_sets_up_is_allowed_but_not_what_is_pasted_or_merely_touched_up(studio, foreign):
    window = studio.open(drawing())
    studio.call(studio.document.set_graph_setting, ("tools", "mine"), {"python": "mine.py"})
    assert is_trusted(window.tab)
    QApplication.clipboard().setText(document_text(foreign | {"nodes": [setter("a", 1)], "secrets": []}))
    studio.trigger("edit.paste")
    assert not is_trusted(window.tab)
    studio.call(studio.document.set_graph_setting, ("tools", "shop", "python"), "helper.py")
    assert not is_trusted(window.tab)
    assert not list(studio.folder.glob("*.ran"))


def test_the_open_web_is_named_in_plain_words(tmp_path):
    agent = {"id": "ask", "type": "llm", "prompt": "About web_search", "tools": ["web_search"]}
    found = powers({"access": {"hosts": ["*"]}, "nodes": [agent]}, tmp_path)
    assert [power.description for power in found] == ["Search the web", "Reach any public host"]
    assert powers({"nodes": [agent | {"tools": []}]}, tmp_path) == []
