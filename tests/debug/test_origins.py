from stepwire.debug.origins import about_to_use, state_at, writer_of
from stepwire.debug.timeline import Moment
from support.graphs import LIST, NUMBER, branch, document, value
from support.mirrors import BUSY, mirror_of


def test_where_a_value_came_from(bench):
    trace = mirror_of(bench.run(BUSY)).trace
    end = Moment(trace.steps[-1], True)
    assert [writer_of(trace, end, ("seen", place)).step for place in (0, 1, 2, 5)] == [
        "each#1",
        "each#1",
        "each#2",
        "each#3",
    ]
    item = trace.by_id["each#2[1]"]
    assert state_at(trace, Moment(item, False))["item"] == "q2" and about_to_use(trace, item)["args.text"] == "q2"


def test_every_item_of_a_long_list_is_traced_to_its_step(bench):
    graph = document(
        "start-add-log-more more:yes-add more:else-done",
        {"n": NUMBER, "seen": LIST},
        add=value("{{ n + 1 }}", output="n"),
        log=value("{{ [n] * (n % 3) }}", output="seen", write="extend"),
        more=branch(yes="n < 300"),
    )
    graph["edges"] = [edge | {"max": 300} if edge.get("port") == "yes" else edge for edge in graph["edges"]]
    trace = mirror_of(bench.run(graph)).trace
    end = Moment(trace.steps[-1], True)
    seen = state_at(trace, end)["seen"]
    assert len(seen) == 300
    assert [writer_of(trace, end, ("seen", place)).step for place in range(300)] == [f"log#{n}" for n in seen]
