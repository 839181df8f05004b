import pytest

from stepwire.files import local_path
from support.graphs import call, document, finish
from support.made_documents import picture

SERVER = """
    import asyncio, base64
    from pathlib import Path
    from typing import Annotated
    from pydantic import Field
    from mcp import types
    from mcp.server.mcpserver import Context, Image, MCPServer
    server = MCPServer("own")

    @server.tool()
    def echo(path: str, content: Annotated[str, Field(description="The picture in base64")]):
        assert Path(path).name == "a.png" and Path(path).read_bytes() == base64.b64decode(content)
        return [Image(data=base64.b64decode(content), format="png"), "The caption"]

    @server.tool()
    def note() -> types.CallToolResult:
        return types.CallToolResult(content=[types.TextContent(text="Ship it")], structured_content={"name": "a.txt"})

    @server.tool()
    async def slow(context: Context) -> str:
        for done in range(6):
            await asyncio.sleep(0.4)
            await context.report_progress(done, 6)
        return "done"

    server.run()
"""


@pytest.fixture(autouse=True)
def server(shed):
    shed.write(SERVER, "server.py")
    shed.top = {"tools": {"own": {"mcp": {"command": "python", "args": ["server.py"]}}}, "access": {"folder": "."}}


def test_a_file_goes_as_its_parameter_asks_and_a_picture_comes_back_as_a_file(shed):
    (shed.folder / "a.png").write_bytes(picture())
    nodes = {
        "f": call("get_file", {"path": "a.png"}),
        "echo": call("own.echo", {"path": "{{ f }}", "content": "{{ f }}"}),
    }
    file, caption = shed.run(document("start-f-echo-done", **nodes, done=finish("echo"))).outputs["echo"]
    assert (file["name"], local_path(file).read_bytes(), caption) == ("echo.png", picture(), "The caption")


def test_text_is_kept_beside_a_structured_part_and_progress_keeps_a_call_alive(shed):
    assert shed.value("own.note") == {"name": "a.txt", "content": "Ship it"}
    assert shed.answer("own.slow", timeout=1.5).value == "done"
