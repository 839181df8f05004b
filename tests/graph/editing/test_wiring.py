import pytest

import stepwire
from stepwire.graph.editing import edits, wiring
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.program import build_program
from support.drawings import drawing
from support.graphs import NUMBER, branch, document, finish, required, value


def test_a_node_put_into_a_loop_wire_leaves_the_limit_on_the_way_back():
    graph = GraphIndex(edits.add_node(GraphIndex(drawing()), "wait", "set", (0, 400), {}))
    after = wiring.insert(graph, "wait", EdgeId("check", "again", "fetch"))
    assert GraphIndex(after).edges[EdgeId("wait", "next", "fetch")]["max"] == 3
    build_program(after)


def inserted(data, node_type, edge, **settings):
    graph = GraphIndex(edits.add_node(GraphIndex(data), "new", node_type, (0, 400), settings))
    return GraphIndex(wiring.insert(graph, "new", EdgeId(*edge)))


@pytest.mark.parametrize(
    ("node_type", "prompt", "expected"),
    [
        ("llm", "{{ q }}", "{{ new }}"),
        ("code", "{{ q }}", "{{ new }}"),
        ("memory", "{{ q }}", "{{ new }}\n\n{{ q }}"),
        ("condition", "{{ q }}", "{{ q }}"),
        ("human", "{{ q }}", "{{ q }}"),
        ("tool", "{{ q }}", "{{ q }}"),
        ("llm", "Answer {{ q }}", "Answer {{ q }}"),
    ],
)
def test_the_node_after_an_inserted_one_reads_it_unless_the_user_wrote_otherwise(node_type, prompt, expected):
    data = document("start-ask", {"q": required("string")}, ask={"type": "llm", "prompt": prompt})
    assert inserted(data, node_type, ("start", "next", "ask")).nodes["ask"]["prompt"] == expected


@pytest.mark.parametrize("edge", [("gate", "again", "count"), ("count", "next", "gate"), ("gate", "limit", "done")])
def test_a_loop_still_leaves_by_its_limit_after_a_node_is_inserted(edge):
    data = document(
        "start-count-gate gate:again-count(2) gate:limit-done",
        {"n": NUMBER},
        count=value("{{ n + 1 }}", output="n"),
        gate=branch(again="true"),
        done=finish("n"),
    )
    assert stepwire.run(build_program(inserted(data, "set", edge).data), record=False).outputs == {"n": 3}
