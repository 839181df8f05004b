from stepwire.graph.editing import edits, fragments
from stepwire.graph.editing.index import GraphIndex
from support.drawings import drawing


def test_pasted_nodes_get_fresh_ids_and_refer_to_each_other():
    graph = GraphIndex(drawing())
    pasted = fragments.paste(graph, fragments.extract(graph, {"start", "fetch", "fetch2"}), (0, 500))
    after = GraphIndex(pasted.data)
    assert pasted.nodes == ["fetch_2", "fetch2_2"]
    assert after.nodes["fetch2_2"]["value"] == "fetch it: {{ fetch_2 }}"
    assert after.nodes["fetch_2"]["value"] == "About {{ topic }}"
    assert after.edges.keys() - graph.edges.keys() == {("fetch_2", "next", "fetch2_2")}
    assert all(after.nodes[node] is graph.nodes[node] for node in graph.nodes)


def test_a_paste_brings_the_declarations_that_its_nodes_need():
    data = drawing() | {"tools": {"shop": {"python": "shop.py"}, "other": {"python": "x.py"}}, "secrets": ["KEY", "X"]}
    data["nodes"].append({"id": "buy", "type": "tool", "tool": "shop.buy", "args": {"key": "{{ secrets.KEY }}"}})
    after = fragments.paste(
        GraphIndex(edits.new_graph()), fragments.extract(GraphIndex(data), {"fetch", "buy"}), (0, 0)
    ).data
    assert (list(after["state"]), list(after["tools"]), after["secrets"]) == (["topic"], ["shop"], ["KEY"])
