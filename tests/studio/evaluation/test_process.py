import asyncio

from stepwire_studio.evaluation.process import Latest
from support.graphs import document


def test_a_refresh_right_after_cancelling_is_not_lost(studio):
    latest, begun = Latest(studio.open(document("start-done")).spawn), []

    async def work():
        begun.append(True)
        await asyncio.Event().wait()

    studio.call(latest.refresh, work)
    studio.wait(lambda: begun)
    studio.call(lambda: (latest.cancel(), latest.refresh(work)))
    studio.wait(lambda: len(begun) == 2)
