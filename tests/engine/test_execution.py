import asyncio

from support.graphs import call, document, finish


def test_for_each_holds_to_its_concurrency(bench):
    running, most = set(), []

    async def work(item: int):
        running.add(item)
        most.append(len(running))
        await asyncio.sleep(0.001 * (item % 3))
        running.remove(item)
        return item

    bench.tools["work"] = work
    each = call("work", {"item": "{{ item }}"}, for_each="{{ range(20) | list }}", concurrency=3)
    assert bench.outputs(document("start-each-done", each=each, done=finish("each"))) == {"each": list(range(20))}
    assert max(most) == 3


def test_items_stop_once_their_results_are_too_large_together(bench):
    async def large():
        bench.calls.append("large")
        return "x" * 10_000_000

    bench.tools["large"] = large
    error = bench.error(document("start-each-done", each=call("large", for_each=[0] * 100, concurrency=1)))
    assert error["kind"] == "type" and "the limit is 64,000,000" in error["message"]
    assert len(bench.calls) == 7
