import asyncio

import pytest

from stepwire.debug.session import Session
from support.mirrors import BUSY, ask


@pytest.mark.parametrize(
    ("may_debug", "request_", "words"),
    [
        (False, {"do": "pause", "run": "x"}, "--debug"),
        (True, {"do": "start", "graph": {}}, "not accepted"),
        (True, {"do": ["publish"]}, "not accepted"),
        (True, {"do": "retry", "run": "x", "node": {}}, "Bad request"),
        (True, {"do": "configure", "stops": {"breakpoints": [{"at": 3}]}}, "Bad request"),
        (True, {"do": "go", "run": "x"}, "has ended"),
    ],
)
def test_a_session_refuses(may_debug, request_, words):
    assert words in ask(Session(may_debug), **request_)["error"]


def test_a_paused_run_goes_on_when_its_last_watcher_leaves(bench):
    async def both():
        session, run = Session(may_debug=True), await bench.start(BUSY)
        with session.subscribed(lambda line: None):
            await session.handle({"do": "configure", "stops": {"breakpoints": [{"at": "add"}]}})
            debugger, task = session.adopt(run), asyncio.create_task(run.execute())
            await debugger.next_pause()
        return await asyncio.wait_for(task, 30)

    assert asyncio.run(both()).status == "finished"
