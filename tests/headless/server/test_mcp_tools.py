import asyncio
import json
import re
from contextlib import closing
from pathlib import Path

import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from stepwire.journal.store import Journal
from support.fleet import wait_until
from support.graphs import call, document, finish, required
from support.served import Served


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
    assert "Go ahead?" not in waiting.model_dump_json()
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


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    """Serves a graph whose second step must not begin once the call is cancelled."""
    graph = document(
        "start-paid-later-done",
        {"text": required("string")},
        paid=call("kit.hold", {"text": "paid {{ text }}", "until": "{{ text }}"}, timeout=300),
        later=call("kit.hold", {"text": "later {{ text }}"}),
        done=finish("later"),
    )
    with Served(tmp_path_factory.mktemp("steps"), {"steps": graph}) as served:
        yield served
        assert "Traceback" not in served.printed, served.printed


def summary_of(server, text):
    with closing(Journal(server.folder / "home" / "runs.sqlite")) as journal:
        return journal.runs(search=text)[0]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_cancelled_call_records_what_had_begun_and_begins_nothing_more(steps, mode):
    mine, other = f"mine-{mode}", f"other-{mode}"

    async def use(text, started):
        async with (
            httpx2.AsyncClient(headers=steps.headers, timeout=120, trust_env=False) as http,
            Client(streamable_http_client(f"{steps.url}/mcp", http_client=http), mode=mode) as client,
        ):
            calling = asyncio.create_task(client.call_tool("steps", {"text": text}))
            await asyncio.to_thread(steps.reached, f"paid {text}")
            await started.wait()
            if text == other:
                return await calling
            calling.cancel()
            await asyncio.to_thread(wait_until, lambda: summary_of(steps, mine).labels.get("cancelled"))
            steps.release(mine)
            steps.release(other)

    async def both():
        started = asyncio.Barrier(2)
        return await asyncio.gather(use(mine, started), use(other, started))

    assert asyncio.run(both())[1].structured_content == {"later": f"later {other}"}
    run = summary_of(steps, mine).run
    assert (steps.get(run, wait=True)["status"], steps.calls(f"later {mine}")) == ("stopped", 0)
    assert steps.http.post(f"/runs/{run}/resume").json()["status"] == "finished"
    assert steps.calls(f"paid {mine}") == 1


def post(server, session, timeout=120, **message):
    headers = {"Accept": "application/json, text/event-stream", "Mcp-Protocol-Version": "2025-06-18"}
    headers |= {"Mcp-Session-Id": session} if session else {}
    return server.http.post("/mcp", json={"jsonrpc": "2.0", **message}, headers=headers, timeout=timeout)


def calling(text):
    return {"id": 7, "method": "tools/call", "params": {"name": "steps", "arguments": {"text": text}}}


def test_before_2026_a_lost_connection_cancels_nothing_and_a_repeat_joins_its_run(steps):
    for _ in range(2):
        with pytest.raises(httpx.ReadTimeout):
            post(steps, "one", timeout=1, **calling("dropped"))
    steps.release("dropped")
    assert steps.get(summary_of(steps, "dropped").run, wait=True)["status"] == "finished"
    assert steps.calls("paid dropped") == 1


def test_a_cancellation_counts_without_a_session_or_ahead_of_its_call(steps):
    cancel = {"method": "notifications/cancelled", "params": {"requestId": 7}}
    assert post(steps, "two", **cancel).status_code == 202
    assert "Request cancelled" in post(steps, "two", **calling("early")).text
    with pytest.raises(httpx.ReadTimeout):
        post(steps, None, timeout=1, **calling("bare"))
    steps.reached("paid bare")
    post(steps, None, **cancel)
    steps.release("bare")
    assert steps.get(summary_of(steps, "bare").run, wait=True)["status"] == "stopped"
    assert (steps.calls("paid early"), steps.calls("later bare")) == (0, 0)
