import asyncio
import json
import re
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from support.graphs import call, document, finish


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_graphs_are_mcp_tools(server, mode):
    async def use():
        async with (
            httpx2.AsyncClient(headers=server.headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
        ):
            calls = [("echo", {"text": "ab", "times": 2}), ("echo", {}), ("broken", {}), ("ask", {}), ("nothing", {})]
            return (await client.list_tools()).tools, [await client.call_tool(*call) for call in calls]

    tools, (said, incomplete, failed, waiting, unknown) = asyncio.run(use())
    echo = next(tool for tool in tools if tool.name == "echo")
    assert (echo.title, echo.description, echo.input_schema["required"]) == ("Echo it", "Repeats a text.", ["text"])
    assert (said.is_error, said.structured_content) == (False, {"said": "abab"})
    for result, words in ((incomplete, "'text' is missing"), (failed, "no luck"), (unknown, "no tool")):
        assert result.is_error and words in result.content[0].text
    assert "not finished" in waiting.content[0].text
    assert server.answer(waiting.structured_content["run"], ok="yes").json()["status"] == "finished"


def test_a_graph_calls_a_served_one_as_the_manual_says(server, bench, monkeypatch):
    manual = (Path(__file__).parents[3] / "docs" / "serve.md").read_text(encoding="utf-8")
    settings = re.search(r'```json\n("secrets".*?)```', manual, re.DOTALL)[1].replace(
        "http://127.0.0.1:8000", server.url
    )
    monkeypatch.setenv("STEPWIRE_SECRET_DESK_TOKEN", server.token)
    graph = document(
        "start-a-done", top=json.loads(f"{{{settings}}}"), a=call("desk.echo", {"text": "hi"}), done=finish("a")
    )
    assert bench.outputs(graph) == {"a": {"said": "hi"}}
