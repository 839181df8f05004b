import asyncio

from stepwire.debug.release import release_gradually
from support.mirrors import BUSY, mirror_of


def test_a_run_is_taken_apart_only_once_nobody_holds_its_trace(bench):
    runs = [mirror_of(bench.run(BUSY))]

    async def drop():
        trace = runs[0].trace
        steps, count = trace.steps, len(trace.steps)
        release_gradually(runs.pop())
        await asyncio.sleep(0.02)
        assert len(steps) == count
        del trace
        while steps:
            await asyncio.sleep(0.002)

    asyncio.run(asyncio.wait_for(drop(), 10))
