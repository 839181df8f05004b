import subprocess
import sys

from support.graphs import call, document, finish


def test_the_only_tool_of_a_new_file_is_given_to_the_model_at_once(studio, inspector, tmp_path):
    (path := tmp_path / "days.py").write_text("def left(name: str) -> int:\n    return 3\n")
    inspector.open(document("start-ask-done", ask={"type": "llm", "prompt": "?"}), "ask")
    studio.press("Add tool")
    inspector.menu("Use a Python file")
    studio.choose(path)
    assert studio.wait(lambda: inspector.node("ask").get("tools"), 10) == ["days.left"]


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
    inspector.widget("The server").setPlainText(f'"{sys.executable}" mcp_adder.py')
    studio.press("Connect")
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


def test_code_that_the_sandbox_cannot_run_becomes_a_tool_that_runs_with_consent(studio, inspector, tmp_path):
    code = {"type": "code", "source": "import uuid\nstr(uuid.UUID(int=n))", "inputs": {"n": 1}}
    doc = inspector.open(document("start-make-done", make=code, done=finish("make")), "make")
    before = doc.data
    studio.press("Make it a Python tool")
    studio.wait(lambda: inspector.node("make").get("tool") == "make_tool.make")
    assert inspector.problems() == [] and studio.window.tab.trust.pending()
    studio.trigger("file.save")
    studio.wait(lambda: not doc.modified)
    command = [sys.executable, "-m", "stepwire", "run", doc.path]
    assert "-000000000001" in subprocess.run(command, capture_output=True, text=True).stdout
    studio.trigger("edit.undo")
    assert doc.data == before
