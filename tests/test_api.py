import asyncio

import pytest

import stepwire
from stepwire.graph.file import read_document
from support.graphs import document, finish, question


def double(n: int) -> int:
    return 2 * n


def doubler():
    builder = stepwire.Builder("Doubler").input("n", "integer")
    builder.node("tool", "twice", tool="double", args={"n": "{{ n }}"}, output="n")
    builder.node("condition", "big", cases=[{"port": "no", "when": "n < 10"}])
    builder.node("end", "done", outputs={"n": "{{ n }}"})
    return builder.wire("start", "twice", "big.no", "twice", max=5).wire("big.else", "done")


def test_a_built_graph_runs_and_is_an_ordinary_file(tmp_path):
    path = doubler().save(tmp_path / "doubler.json")
    assert read_document(path) == doubler().document()
    for graph in (doubler().build([double]), stepwire.load(path, {"double": double})):
        assert stepwire.run(graph, {"n": 3}, record=False).outputs == {"n": 12}


def test_a_run_is_not_resumed_without_its_functions():
    builder = stepwire.Builder().node("human", "n", prompt="How many?").node("end", "done")
    builder.node("tool", "twice", tool="double", args={"n": "{{ n }}"}).wire("start", "n", "twice.error", "done")
    waiting = stepwire.run(builder.build([double]))
    with pytest.raises(stepwire.UsageError, match="double"):
        stepwire.resume(waiting.run, {"n": 1})


def test_mistakes_are_named_where_they_are_made():
    with pytest.raises(stepwire.GraphError, match="Did you mean 'prompt'"):
        stepwire.Builder().node("llm", "a", promt="")
    with pytest.raises(TypeError, match="conversaton"):
        stepwire.run(doubler().build([double]), {"n": 1}, conversaton="a")


def test_run_works_inside_a_running_loop_as_in_a_notebook():
    async def cell():
        with pytest.raises(stepwire.UsageError, match="missing"):
            stepwire.run(doubler().build([double]))
        return stepwire.run(doubler().build([double]), {"n": 5})

    result = asyncio.run(cell())
    assert result.outputs == {"n": 10} and len(stepwire.trace(result.run)) == 4


def test_a_stream_gives_events_takes_answers_and_stops_when_left(project):
    graph = project.graph(document("start-ok ok:yes-done", ok=question("Go?"), done=finish("ok")))

    async def follow(answer, attended=True):
        async with stepwire.stream(graph, attended=attended) as run:
            async for event in run:
                if isinstance(event, stepwire.events.Waiting) and attended:
                    if not answer:
                        break
                    run.answer(event.step, answer)
        return run.result

    assert asyncio.run(follow("yes")).outputs == {"ok": "yes"}
    assert asyncio.run(follow(None, attended=False)).status == "waiting"
    left = asyncio.run(follow(None))
    assert left.status == "stopped" and stepwire.resume(left.run, {"ok": "yes"}, graph=graph).status == "finished"


def test_every_public_name_can_be_had():
    assert all(getattr(stepwire, name) for name in stepwire.__all__)
