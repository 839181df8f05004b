from itertools import combinations

import pytest

from stepwire.graph.editing.card_size import CARD_HEIGHT, CARD_WIDTH
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.patching import Patch, patched
from stepwire.graph.model import Edge
from stepwire.values.updates import EditError
from support.graphs import branch, document, finish, required, value

LAYOUT = {"start": [0, 0], "a": [260, 0], "pick": [520, 0], "done": [780, 0]}
NODES = {"a": value("{{ n }}", title="A"), "pick": branch(yes="a > 1"), "done": finish("a")}
GRAPH = document("start-a-pick pick:yes-done pick:else-done", {"n": required("integer")}, {"layout": LAYOUT}, **NODES)


def wire(source, target, **more):
    return Edge.model_validate({"from": source, "to": target} | more)


def edited(graph=GRAPH, **parts):
    return GraphIndex(patched(GraphIndex(graph), Patch(**parts)))


def test_only_what_is_given_changes():
    graph = edited(
        nodes=[{"id": "a", "value": 5, "title": None}], settings={"state": {"m": {"default": 1}}, "name": "G"}
    )
    assert graph.nodes["a"] == {"id": "a", "type": "set", "value": 5}
    assert list(graph.mapped("state")) == ["n", "m"] and graph.data["name"] == "G" and graph.data["layout"] == LAYOUT
    assert edited(settings={"state": {"n": None}, "access": {"folder": None}}).data == GRAPH | {"state": {}}


def test_another_type_starts_afresh_and_keeps_its_wires():
    graph = edited(nodes=[{"id": "a", "type": "llm", "prompt": "Hi"}])
    assert graph.nodes["a"] == {"id": "a", "type": "llm", "prompt": "Hi"} and graph.successors("a") == ["pick"]


def test_an_inline_graph_may_say_wires_too():
    inner = {"nodes": GRAPH["nodes"], "wires": GRAPH["edges"]}
    graph = edited(nodes=[{"id": "sub", "type": "subgraph", "graph": inner}])
    assert graph.nodes["sub"]["graph"] == {"format": 1, "nodes": GRAPH["nodes"], "edges": GRAPH["edges"]}


def test_renames_come_first():
    graph = edited(rename={"a": "b", "n": "count"}, wires=[wire("pick", "b", port="else", max=3)])
    assert graph.nodes["b"]["value"] == "{{ count }}" and graph.edges[EdgeId("pick", "else", "b")]["max"] == 3
    assert "max" not in edited(graph.data, wires=[wire("pick", "b", port="else", max=None)]).data["edges"][-1]


def test_new_nodes_go_between_their_neighbours_and_cover_nothing():
    graph = edited(
        remove_wires=[wire("a", "pick")],
        nodes=[{"id": name} | value(1) for name in ("c", "b", "side")],
        wires=[wire("a", "b"), wire("b", "c"), wire("c", "pick"), wire("a", "side", port="error")],
    )
    across = [graph.positions[node][0] for node in ("start", "a", "b", "c", "pick", "done")]
    assert across == [0, 260, 520, 780, 1040, 1300]
    for (x, y), (other_x, other_y) in combinations(graph.positions.values(), 2):
        assert abs(x - other_x) >= CARD_WIDTH or abs(y - other_y) >= CARD_HEIGHT


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"nodes": [{"id": "pik", "cases": []}]}, "Did you mean 'pick'?"),
        ({"nodes": [{"type": "set"}]}, 'needs an "id"'),
        ({"nodes": [{"id": "b", "type": "llm", "promt": "Hi"}]}, "In nodes[0] ('b'): There is no setting 'promt'."),
        ({"nodes": [{"id": "b", "type": "start"}]}, "only one start node"),
        ({"nodes": [{"id": "loop", "type": "end"}]}, "already means something"),
        ({"settings": {"state": {"n": {"type": "text"}}}}, "state.n.type"),
        ({"settings": {"edges": []}}, "not a setting"),
        ({"wires": [wire("done", "a")]}, "no wire leaves it"),
        ({"wires": [wire("a", "don")]}, "Did you mean 'done'?"),
        ({"remove_wires": [wire("pick", "done")]}, "port 'yes' to 'done', port 'else' to 'done'"),
        ({"remove_nodes": ["zzz"]}, "The nodes are: start, a, pick, done."),
        ({"wires": [wire("a", "done")] * 3001}, "The limit is 3,000"),
        ({"rename": {"a": "pick"}}, "already called"),
    ],
)
def test_a_refusal_names_its_part_and_its_cure(parts, expected):
    with pytest.raises(EditError) as caught:
        edited(**parts)
    assert expected in str(caught.value)


def test_a_broken_node_can_be_mended_one_fault_at_a_time():
    broken = document("start-a", a={"type": "llm", "promt": "Hi", "temperature": 9})
    assert edited(broken, nodes=[{"id": "a", "promt": None, "prompt": "Hi"}]).nodes["a"]["temperature"] == 9
