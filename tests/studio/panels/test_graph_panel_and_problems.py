import sys

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit

from support.graphs import call, document, finish, include, required, value

TOPIC = {"topic": required("string")}


def test_the_graph_panel_sets_up_state_access_secrets_chat_and_limits(studio, inspector):
    doc = inspector.open(document("start-a-done", TOPIC, a=value("{{ topic }}"), done=finish("a")))
    inspector.fill("Input name", "subject", enter=True)
    for section in ("State", "Access", "Secrets", "Chat", "Limits"):
        studio.press(section)
    studio.press("Add key")
    inspector.fill("Key name", "a", enter=True)
    studio.press("Key 1 settings")
    inspector.choose("Merge", "Append")
    studio.press("Conversation")
    inspector.fill("Expires after", "60")
    studio.press("Add host")
    studio.type("example.com")
    studio.press("Add secret")
    inspector.fill("Message from", "subject")
    inspector.fill("Tokens", "500")
    assert {key: doc.data[key] for key in ("state", "access", "secrets", "chat", "limits")} == {
        "state": {
            "subject": TOPIC["topic"],
            "a": {"merge": "append", "type": "array", "scope": "conversation", "ttl": 60},
        },
        "access": {"hosts": ["example.com"]},
        "secrets": ["API_KEY"],
        "chat": {"input": "subject"},
        "limits": {"tokens": 500},
    }
    assert inspector.node("a")["value"] == "{{ subject }}" and inspector.problems() == []
    inspector.fill("Tokens", "")
    assert "limits" not in doc.data


def test_renaming_a_source_or_a_secret_takes_what_names_it_along(studio, inspector):
    top = {"tools": {"shop": {"python": "shop.py"}}, "secrets": ["KEY", "KEY2"]}
    inner = document("start-m-done", m={"type": "llm", "prompt": "shop.find", "tools": ["shop.*", "shops.x"]})
    tool = call("shop.find", {"a": "{{ secrets.KEY }} {{ secrets.KEY2 }}"})
    doc = inspector.open(document("start-t-sub-done", None, top, t=tool, sub=include(inner)))
    studio.press("Tools")
    studio.press("Secrets")
    inspector.fill("Source name", "store", enter=True)
    inspector.fill("Secret name", "TOKEN", enter=True)
    assert inspector.node("t") == {"id": "t"} | call("store.find", {"a": "{{ secrets.TOKEN }} {{ secrets.KEY2 }}"})
    assert doc.node_at("sub/m") == {"id": "m", "type": "llm", "prompt": "shop.find", "tools": ["store.*", "shops.x"]}
    assert doc.undo_stack.count() == 2


def test_a_connected_server_lists_its_tools_with_typed_arguments(studio, inspector, tmp_path):
    (tmp_path / "mcp_adder.py").write_text(
        "from mcp.server.mcpserver import MCPServer\n"
        "server = MCPServer('adder')\n"
        "@server.tool()\n"
        "def add(a: int, b: int) -> int:\n    return a + b\n"
        "server.run()\n"
    )
    doc = inspector.open(document("start-t-done", t=call("calculator")), "t")
    studio.press("Add your own tools")
    inspector.menu("Connect an MCP server")
    studio.dialog().findChild(QLineEdit).setText(f'"{sys.executable}" mcp_adder.py')
    studio.press("OK")
    studio.wait(lambda: inspector.node("t")["tool"] == "adder.add")
    studio.activate()
    inspector.fill("a", "2")
    assert doc.data["tools"] == {"adder": {"mcp": {"command": sys.executable, "args": ["mcp_adder.py"]}}}
    assert inspector.node("t")["args"] == {"a": 2}


def test_a_strangers_server_is_not_started_without_consent(studio, inspector, tmp_path):
    server = {"command": sys.executable, "args": ["-c", "open('started', 'w')"]}
    inspector.open(document("start-done", None, {"tools": {"theirs": {"mcp": server}}}))
    studio.press("Tools")
    studio.press("List its tools")
    studio.call(studio.dialog().reject)
    inspector.problems()
    assert not (tmp_path / "started").exists() and "Asking" not in studio.messages()


def test_a_problem_shows_on_its_node_and_its_line_leads_to_the_field_and_the_remedy(studio, inspector):
    inner = document("start-a-done", a=value("{{ city }}"))
    doc = inspector.open(document("start-sub-done", sub=include(inner)))
    (problem,) = inspector.problems()
    assert inspector.panels.problems.counter.text() == "1 error"
    assert studio.window.tab.marks.problems["sub/a"] == [("error", problem.message)]
    studio.call(studio.window.show_dock, "problems")
    view = inspector.panels.problems.view
    place = view.visualRect(view.model().index(0)).center()
    studio.call(lambda: QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=place))
    assert (doc.scope, doc.selection.nodes, inspector.widget("Value").hasFocus()) == (("sub",), ("a",), True)
    studio.press("Make “city” an input")
    assert [problem.node for problem in inspector.problems()] == ["sub"]
    studio.trigger("problems.next")
    inspector.fill("city", "Oslo")
    assert inspector.problems() == [] and inspector.node("sub")["inputs"] == {"city": "Oslo"}


@pytest.mark.parametrize("fault", ["killed", "another tab"])
def test_checking_goes_on_after(studio, inspector, fault):
    doc = inspector.open(document("start-done", lost=value(1)))
    assert len(inspector.problems()) == 1
    if fault == "killed":
        child = inspector.panels.checker._child
        studio.call(lambda: (child.kill(), child.waitForFinished()))
    else:
        studio.call(studio.window.files.new)
        assert [problem.node for problem in inspector.problems()] == ["start"]
        studio.call(studio.window.cycle_tabs, -1)
    studio.call(doc.remove, ["lost"])
    assert inspector.problems() == []
