import asyncio

import pytest

from stepwire.errors import UsageError
from support.graphs import LIST, NUMBER, document, finish, question


@pytest.mark.parametrize(("answers", "named"), [({"ask#1": "maybe"}, "yes, no"), ({"nobody": "yes"}, "ask#1")])
def test_a_bad_answer_is_refused_and_the_run_still_waits(bench, answers, named):
    waiting = bench.run(document("start-ask:yes-done", ask=question("?")))
    with pytest.raises(UsageError, match=named):
        bench.resume(waiting, answers)
    assert bench.resume(waiting, {"ask#1": " YES "}).status == "finished"


def test_an_attended_run_takes_its_answers_as_it_goes(bench):
    async def go():
        graph = document("start-ask:yes-done", top={"limits": {"seconds": 0.3}}, ask=question("?"), done=finish("ask"))
        run = await bench.start(graph)
        run.attended = True
        task = asyncio.create_task(run.execute())
        await asyncio.sleep(0.5)
        run.answer("ask#1", "yes")
        return await task

    assert asyncio.run(go()).outputs == {"ask": "yes"}


@pytest.mark.parametrize(("key", "expected"), [(NUMBER, 5), ({"merge": "sum"}, 5), ({}, "5"), (LIST, ["5"])])
def test_a_typed_answer_is_read_by_its_keys_type(bench, key, expected):
    first = bench.run(document("start-ask-done", {"n": key}, ask=question("?", (), output="n"), done=finish("n")))
    assert bench.resume(first, {"ask": "5"}).outputs == {"n": expected}
