import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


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
