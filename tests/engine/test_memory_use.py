import gc
import weakref

from support.graphs import call, document, finish


def test_the_collector_waits_longer_only_while_many_strands_live(bench):
    async def threshold():
        return gc.get_threshold()[0]

    bench.tools["threshold"] = threshold
    usual = gc.get_threshold()
    graph = document(
        "start-one-many-done",
        one=call("threshold"),
        many=call("threshold", for_each=[0] * 500, concurrency=500),
        done=finish("one", most="many | max"),
    )
    outputs = bench.outputs(graph)
    assert outputs["one"] == usual[0] < outputs["most"]
    assert gc.get_threshold() == usual


def test_an_ended_run_is_freed_without_the_collector(bench):
    made = []

    async def start():
        run = await bench.start(document("start-count-done", count=call("count")))
        run.listen(lambda event: None)
        made.append(weakref.ref(run))
        return run

    gc.disable()
    try:
        assert bench.execute(start()).status == "finished"
        assert made[0]() is None
    finally:
        gc.enable()
