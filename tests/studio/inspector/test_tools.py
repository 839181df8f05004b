from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from stepwire.services.tools.tool import ToolInfo
from stepwire_studio.inspector.subject import server_key
from support.graphs import call, document, required

QUESTION = {"question": required("string")}


ENTER = Qt.Key.Key_Return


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


def test_arguments_have_the_types_of_the_parameters(studio, inspector, tmp_path):
    (tmp_path / "shop.py").write_text("def find(n: int, code: str, deep: bool = False): ...\nraise SystemExit")
    top = {"tools": {"shop": {"python": "shop.py"}}}
    inspector.open(document("start-t-done", None, top, t=call("shop.find", {"gone": 1})), "t")
    inspector.fill("n", "7")
    inspector.fill("code", "007")
    studio.press("deep (optional): True")
    assert inspector.node("t")["args"] == {"gone": 1, "n": 7, "code": "007", "deep": True}
    studio.press("Remove this argument")
    inspector.fill("n", "{{ 3 }}")
    assert inspector.node("t")["args"] == {"n": "{{ 3 }}", "code": "007", "deep": True}
