"""A graph that answers only with Reply nodes, called by something that is no chat."""

import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from stepwire.runs.batch.results import as_table
from support.batches import run_batch
from support.graphs import document, include, reply, required
from support.served import Served

INNER = document("start-bye-done", bye=reply("Goodbye."))
GRAPH = document("start-hi-sub-done", {"name": required("string")}, hi=reply("Hello, {{ name }}."), sub=include(INNER))
SAID = "Hello, Ann.\n\nGoodbye."


def test_a_batch_has_a_column_for_them(project):
    project.graph(GRAPH)
    [result] = run_batch(project, "name\nAnn\n")
    assert result.as_json()["said"] == dict(zip(*as_table([result]), strict=True))["said"] == SAID


def test_a_run_tells_them_beside_its_outputs(project):
    assert project.command("run", project.graph(GRAPH), "-i", "name=Ann").stderr == "Hello, Ann.\nGoodbye.\n"


def test_an_mcp_client_gets_them_after_the_outputs(tmp_path):
    async def call(server):
        async with (
            httpx2.AsyncClient(headers=server.headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            return await client.call_tool("greet", {"name": "Ann"})

    with Served(tmp_path, {"greet": GRAPH}) as server:
        assert [block.text for block in asyncio.run(call(server)).content] == ["{}", SAID]
