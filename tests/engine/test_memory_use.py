import gc
import weakref

from support.graphs import call, document, finish, value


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


def test_items_stop_once_their_results_are_too_large_together(bench):
    async def large():
        bench.calls.append("large")
        return "x" * 10_000_000

    bench.tools["large"] = large
    error = bench.error(document("start-each-done", each=call("large", for_each=[0] * 100, concurrency=1)))
    assert error["kind"] == "type" and "the limit is 64,000,000" in error["message"]
    assert len(bench.calls) == 7


def test_forks_after_many_writes_see_them_and_still_find_a_conflict(bench):
    line = {f"k{number}": value(number) for number in range(100)}
    wires = f"start-side-done start-{'-'.join(line)} k99-left-done k99-right-done"
    ends = {"left": value("{{ k0 + 1 }}", output="k1"), "right": value("{{ k98 }}"), "done": finish("k1", "right")}
    assert bench.outputs(document(wires, side=value(0), **line, **ends)) == {"k1": 1, "right": 98}
    error = bench.error(document(wires, side=value("other", output="k2"), **line, **ends))
    assert error["kind"] == "conflict" and "'side' and 'k2'" in error["message"]
