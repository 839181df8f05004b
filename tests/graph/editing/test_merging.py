import json

from stepwire.graph.editing import edits
from stepwire.graph.editing.changes import changes, overlaid
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.editing.merging import merge
from stepwire.graph.editing.patching import Patch, patched
from stepwire.graph.file import document_text
from stepwire.graph.model import Edge
from support.graphs import collect, document, finish, value

ASK = {"type": "llm", "prompt": "One\nTwo"}
BASE = document("start-a-all start-b-all all-done", a=value(1), b=ASK, all=collect(), done=finish("all"))


def wire(source, target):
    return Edge.model_validate({"from": source, "to": target})


def edited(**parts):
    return patched(GraphIndex(BASE), Patch(**parts))


def merged(mine, theirs):
    data, conflicts = merge(BASE, mine, theirs)
    return GraphIndex(data), conflicts


def test_edits_of_different_things_are_both_kept():
    mine = edits.move(GraphIndex(edited(nodes=[{"id": "a", "title": "Mine"}], settings={"name": "G"})), {"b": (5, 900)})
    theirs = edited(nodes=[{"id": "a", "value": 2}, {"id": "c"} | value(3)], wires=[wire("a", "c")])
    graph, conflicts = merged(mine, theirs)
    assert graph.nodes["a"] == {"id": "a", "type": "set", "value": 2, "title": "Mine"} and conflicts == []
    assert graph.successors("a") == ["all", "c"] and graph.positions["b"] == (5, 900) and graph.data["name"] == "G"


def test_where_both_changed_a_value_mine_stays():
    graph, conflicts = merged(edited(nodes=[{"id": "a", "value": True}]), edited(nodes=[{"id": "a", "value": 3}]))
    assert graph.nodes["a"]["value"] is True and conflicts == ["a.value"]


def test_two_new_nodes_with_one_id_are_not_mixed():
    graph, conflicts = merged(edited(nodes=[{"id": "c"} | value(1)]), edited(nodes=[{"id": "c"} | ASK]))
    assert graph.nodes["c"] == {"id": "c"} | value(1) and conflicts == ["c"]


def test_a_node_that_i_changed_or_wired_is_not_removed():
    for mine in (edited(nodes=[{"id": "a", "value": 2}]), edited(wires=[wire("a", "b")])):
        graph, conflicts = merged(mine, edited(remove_nodes=["a"]))
        assert graph.nodes["a"] == GraphIndex(mine).nodes["a"] and conflicts == ["a"]
        assert graph.edges.keys() == GraphIndex(mine).edges.keys()


def test_their_wire_to_a_node_that_i_removed_is_left_out():
    graph, conflicts = merged(edited(remove_nodes=["a"]), edited(wires=[wire("a", "b")]))
    assert graph.predecessors("b") == ["start"] and len(graph.incoming("b")) == 1 and conflicts == ["a"]


def test_a_new_order_of_wires_is_a_change_on_either_side():
    reordered, other = edited(remove_wires=[wire("a", "all")], wires=[wire("a", "all")]), edited(settings={"name": "G"})
    for sides in ((reordered, other), (other, reordered)):
        assert merged(*sides)[0].predecessors("all") == ["b", "a"]
    assert set(changes(GraphIndex(BASE), GraphIndex(reordered)).wires.values()) == {"changed"}


def test_saving_a_text_as_lines_changes_nothing():
    saved = json.loads(document_text(BASE))
    assert not changes(GraphIndex(BASE), GraphIndex(saved))
    graph, conflicts = merged(edited(nodes=[{"id": "b", "prompt": "Mine"}]), saved)
    assert graph.nodes["b"]["prompt"] == "Mine" and conflicts == []


def test_changes_are_listed_and_shown_together():
    before = GraphIndex(BASE)
    after = GraphIndex(
        edited(
            remove_nodes=["a"],
            nodes=[{"id": "b", "prompt": "New"}, {"id": "c"} | value(1)],
            wires=[wire("start", "c")],
            settings={"state": {"n": {"default": 1}}},
        )
    )
    found = changes(before, after)
    assert found.nodes == {"a": "removed", "b": "changed", "c": "added"}
    assert found.wires[EdgeId("a", "next", "all")] == "removed" and found.settings == {
        "state.n": (None, {"default": 1})
    }
    both = GraphIndex(overlaid(before, after))
    assert both.edges.keys() == before.edges.keys() | after.edges.keys()
    assert len(set(both.positions.values())) == len(both.nodes) == 6
