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


def test_an_end_with_no_outputs_gives_what_is_inserted_before_it():
    assert inserted(document("start-done"), "llm", ("start", "next", "done")).nodes["done"]["outputs"] == {
        "result": "{{ new }}"
    }


@pytest.mark.parametrize(("end", "expected"), [(finish(result="a"), finish(result="b")), (finish("a"), finish("a"))])
def test_a_guess_follows_its_wire_to_another_source_and_the_users_own_setting_stays(end, expected):
    graph = GraphIndex(document("start-a-b a-done", a=value(1), b=value(2), done=end))
    after = GraphIndex(wiring.reconnect(graph, EdgeId("a", "next", "done"), EdgeId("b", "next", "done")))
    assert after.nodes["done"] == {"id": "done"} | expected


def test_a_wire_moved_onto_a_new_node_fills_it_in():
    graph = GraphIndex(edits.add_node(GraphIndex(document("start-a-done", a=value(1))), "new", "llm", (0, 0), {}))
    after = wiring.attach(graph, wiring.Loose("a", "next", EdgeId("a", "next", "done")), "new")
    assert GraphIndex(after).nodes["new"]["prompt"] == "{{ a }}"
