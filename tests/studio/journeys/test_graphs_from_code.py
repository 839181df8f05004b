import stepwire
from support.debugging import Debugging
from support.graphs import document


def test_a_built_graph_opens_laid_out(studio):
    builder = stepwire.Builder().node("set", "a", value=1).node("end", "done").wire("start", "a", "done")
    studio.open(builder.document())
    assert studio.card("start").left < studio.card("a").left < studio.card("done").left


def test_a_flows_run_opens_with_the_steps_that_it_took(studio):
    @stepwire.flow
    async def sums(count: int):
        parts = yield [stepwire.step("set", "part", value=n * 777) for n in range(count)]
        yield stepwire.step("end", outputs={"total": sum(parts)})

    run = studio.run(stepwire.arun(sums, {"count": 3})).run
    d = Debugging(studio, document("start-done"))
    studio.call(d.parts.open_run, run, "sums#1/part#3")
    studio.wait(lambda: d.view.run and d.view.run.id == run and d.view.moment)
    assert "1554" in d.text("step") and d.status("start") == "finished"
