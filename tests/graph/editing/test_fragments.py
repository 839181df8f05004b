import pytest

from stepwire.graph.editing import edits, fragments
from stepwire.graph.editing.index import GraphIndex
from support.drawings import drawing
from support.graphs import LIST, call, document, value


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


def pasted_into(target, source, nodes):
    return GraphIndex(fragments.paste(GraphIndex(target), fragments.extract(GraphIndex(source), nodes), (0, 0)).data)


@pytest.mark.parametrize(
    ("file", "tool"), [("shop.py", "shop.buy"), ("./shop.py", "shop.buy"), ("live.py", "shop_2.buy")]
)
def test_a_pasted_node_calls_the_tool_that_it_called_before(file, tool):
    source = document("", top={"tools": {"shop": {"python": "shop.py"}}}, buy=call("shop.buy"))
    after = pasted_into(document("", top={"tools": {"shop": {"python": file}}}), source, {"buy"})
    assert after.nodes["buy"]["tool"] == tool
    assert after.data["tools"] == {tool.removesuffix(".buy"): {"python": "shop.py"}} | {"shop": {"python": file}}


@pytest.mark.parametrize(
    ("target", "key"),
    [
        (document("", {"notes": LIST}), "notes"),
        (document("", {"notes": {"type": "string"}}), "notes_2"),
        (document("", {"notes": LIST | {"scope": "conversation"}}), "notes_2"),
        (document("", notes=value("a node's result")), "notes_2"),
    ],
)
def test_a_pasted_key_keeps_its_rules_and_changes_none_of_the_graphs(target, key):
    source = document("add-use", {"notes": LIST}, add=value(1, output="notes"), use=value("{{ notes[0] }}"))
    after = pasted_into(target, source, {"add", "use"})
    assert (after.nodes["add"]["output"], after.nodes["use"]["value"]) == (key, "{{ " + key + "[0] }}")
    assert after.data["state"] == target["state"] | {key: LIST}
