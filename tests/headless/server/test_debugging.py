import asyncio

import pytest

from stepwire.debug.remote import Remote
from stepwire.errors import UsageError
from support.served import GRAPHS, Served

BREAK_AT_DONE = {"breakpoints": [{"at": "done"}]}


async def attached(server):
    remote = Remote(server.url, server.token)
    await remote.ready()
    return remote


async def until(condition):
    async with asyncio.timeout(90):
        while not (found := condition()):
            await asyncio.sleep(0.01)
    return found


def test_a_studio_can_only_watch_an_ordinary_server(server):
    async def watch():
        remote, opened = await attached(server), []
        remote.on_opened = opened.append
        with pytest.raises(UsageError, match="--debug"):
            await remote.request("configure", stops=BREAK_AT_DONE)
        result = (await asyncio.to_thread(server.post, "echo", {"text": "seen"})).json()
        await until(lambda: opened and opened[0].trace.ended)
        assert opened[0].trace.ended.outputs == {"said": "seen"}

        server.command("run", "ask.json")
        assert [one["run"] for one in await remote.request("runs", limit=1)] == [result["run"]]
        with pytest.raises(UsageError, match="no run"):
            await remote.request("read", run="last")
        remote.close()

    asyncio.run(watch())


def test_a_breakpoint_holds_a_run_until_the_studio_leaves_and_no_code_is_taken(tmp_path):
    async def debug(server):
        remote = await attached(server)
        await remote.request("configure", stops=BREAK_AT_DONE)
        run = server.begin("echo", {"text": "held"})
        await until(lambda: run in remote.runs and remote.runs[run].paused)
        assert server.get(run)["status"] == "running"
        for do, arguments in (("start", {"document": GRAPHS["fixed"]}), ("retry", {"run": run, "node": {}})):
            with pytest.raises(UsageError, match=r"not accepted|Bad request"):
                await remote.request(do, **arguments)
        await remote.request("edit", run=run, values={"said": "edited"})
        remote.close()
        assert (await asyncio.to_thread(server.get, run, True))["outputs"] == {"said": "edited"}

    with Served(tmp_path, options=["--debug"]) as server:
        asyncio.run(debug(server))
