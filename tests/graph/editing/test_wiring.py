from stepwire.graph.editing import edits, wiring
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.program import build_program
from support.drawings import drawing


def test_a_node_put_into_a_loop_wire_leaves_the_limit_on_the_way_back():
    graph = GraphIndex(edits.add_node(GraphIndex(drawing()), "wait", "set", (0, 400), {}))
    after = wiring.insert(graph, "wait", EdgeId("check", "again", "fetch"))
    assert GraphIndex(after).edges[EdgeId("wait", "next", "fetch")]["max"] == 3
    build_program(after)
