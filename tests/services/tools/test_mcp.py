import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import time

import pytest

from stepwire.engine.events import Progress
from stepwire.services.tools import tool

SERVER = """
    import asyncio, os, sys
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    server = MCPServer("own")

    @server.tool()
    async def add(a: int, b: int, context: Context) -> int:
        "Add two numbers."
        await context.report_progress(1, 2, "halfway")
        return a + b

    @server.tool()
    def about() -> dict:
        return {"pid": os.getpid(), "env": dict(os.environ), "edition": 1}

    @server.tool()
    def header(context: Context) -> str:
        return context.request_context.request.headers["x-token"][::-1]

    @server.tool()
    def refuse():
        raise ToolError("not today")

    @server.tool()
    async def hang():
        await asyncio.sleep(600)

    @server.tool()
    def die():
        print("out of cheese", os.environ["TOKEN"], file=sys.stderr, flush=True)
        os._exit(1)

    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
"""


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_TOKEN", "tok-5512")


def serve(shed, **settings):
    shed.top = {"tools": {"own": {"mcp": settings}}, "secrets": ["TOKEN"]}


def test_the_time_server(shed):
    serve(shed, command="mcp-server-time")
    assert set(shed.describe("own.*")) == {"own.get_current_time", "own.convert_time"}
    converted = shed.value("own.convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
    assert "T21:00" in converted["target"]["datetime"]
    assert shed.error("own.get_current_time")["kind"] == "arguments"
    assert "Nowhere" in shed.error("own.get_current_time", timezone="Nowhere/Town")["message"]
    assert "Did you mean 'convert_time'?" in shed.error("own.convert")["message"]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed.")
def test_the_git_server(shed):
    commit = ["-c", "user.name=Test", "-c", "user.email=test@example.test", "commit", "--allow-empty", "-m", "Größe"]
    for words in (["init"], commit):
        subprocess.run(["git", *words], cwd=shed.folder, check=True, capture_output=True)
    serve(shed, command="python", args=["-m", "mcp_server_git"])
    assert "Größe" in shed.value("own.git_log", repo_path=".")


def test_a_server_over_stdio_from_start_to_death_and_again(shed):
    shed.write(SERVER, "server.py")
    serve(shed, command="python", args=["server.py"], env={"TOKEN": "{{ secrets.TOKEN }}"})
    assert shed.describe("own.add")["own.add"]["description"] == "Add two numbers."
    assert shed.value("own.add", a=1, b=2) == 3
    assert Progress("step#1", "halfway", 1, 2) in shed.events
    first = shed.value("own.about")
    assert first["env"]["TOKEN"] == "[secret TOKEN]" and "STEPWIRE_HOME" not in first["env"]
    assert "not today" in shed.error("own.refuse")["message"]
    assert shed.answer("own.hang", timeout=0.1).error["kind"] == "timeout"
    assert shed.value("own.about")["pid"] == first["pid"]

    error = shed.error("own.die")
    assert error["may_have_acted"]
    message = error["message"]
    assert "'own' stopped during the call" in message and "out of cheese [secret TOKEN]" in message
    second = shed.value("own.about")["pid"]
    assert second != first["pid"]

    async def noticed(connection):
        while connection.open:
            await asyncio.sleep(0.01)

    connection = shed.services.service("tool").servers.server(shed.program(), "own")._usable()
    os.kill(second, signal.SIGTERM)
    shed.runner.run(noticed(connection))
    assert shed.value("own.add", a=1, b=1) == 2, "a death between calls costs no call"

    shed.write(SERVER.replace('"edition": 1', '"edition": 2'), "server.py")
    assert shed.value("own.about")["edition"] == 2


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"command": "no-such-server"}, "needs the program 'no-such-server'"),
        ({"command": "python -m thing"}, "Put its arguments in args"),
        ({"command": "python", "args": ["-c", "import absent"]}, "No module named 'absent'"),
    ],
)
def test_a_server_that_does_not_start_says_why(shed, settings, said):
    serve(shed, **settings)
    assert said in shed.error("own.anything")["message"]


def test_a_server_that_never_answers_is_given_up(shed, monkeypatch):
    monkeypatch.setattr(tool, "SET_UP_SECONDS", 0.5)
    serve(shed, command="python", args=["-c", "import sys; sys.stdin.read()"])
    error = shed.answer("own.anything", timeout=0.01).error
    assert error == {"kind": "tool", "message": "Starting the MCP server 'own' took more than 0.5 seconds."}


def test_a_server_over_http(shed):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    serve(shed, url=f"http://127.0.0.1:{port}/mcp", headers={"X-Token": "{{ secrets.TOKEN }}"})
    assert "'own' could not be reached" in shed.error("own.header")["message"]
    command = [sys.executable, shed.write(SERVER, "server.py"), str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            while (answer := shed.answer("own.header")).error:
                assert process.poll() is None and "could not be reached" in answer.error["message"]
                time.sleep(0.2)
            assert answer.value == "2155-kot"
            assert shed.value("own.add", a=2, b=3) == 5
        finally:
            process.kill()
    assert "'own' stopped" in shed.error("own.add", a=2, b=3)["message"]


def test_a_script_may_be_named_as_on_windows(shed):
    shed.write(SERVER, "own/server.py")
    shed.top = {"tools": {"own": {"mcp": {"command": "python", "args": ["own\\server.py"]}}}}
    assert shed.value("own.add", a=1, b=2) == 3
