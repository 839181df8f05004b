from stepwire.graph.editing import edits
from stepwire.graph.editing.data_flow import MOST_LINKS, DataFlow
from stepwire.graph.editing.index import GraphIndex
from support.graphs import collect, document, finish, required, value

GRAPH = GraphIndex(
    document(
        "start-a-ab-all-done start-other-all",
        {"topic": required("string")},
        a=value("{{\ntopic }} a"),
        ab=value("{{ a }}", output="shared"),
        other=value("a, shared and topic are only words here", output="shared"),
        all=collect(),
        done=finish("shared", "a"),
    )
)


def test_links_follow_keys_and_not_words_that_look_like_them():
    flow = DataFlow(GRAPH)
    assert flow.links("a") == ({"start": ["topic"]}, {"ab": ["a"], "done": ["a"]})
    assert flow.links("start") == ({}, {"a": ["topic"]})
    assert flow.links("done").sources == {"a": ["a"], "ab": ["shared"], "other": ["shared"]}


def test_an_aggregator_reads_whatever_is_wired_to_it():
    flow = DataFlow(GRAPH)
    assert flow.links("all").sources == {"ab": [], "other": []}
    assert flow.links("other").readers == {"all": [], "done": ["shared"]}


def test_links_follow_edits_however_unfinished():
    flow, edited = DataFlow(GRAPH), GraphIndex(edits.set_setting(GRAPH, "ab", "value", "{{ a"))
    edited = GraphIndex(edits.remove(edited, ["done"]))
    flow.follow(edited, ["ab", "done"])
    assert flow.links("a").readers == {} and flow.links("ab").sources == {}


def test_only_so_many_readers_are_found():
    graph = document("", a=value(1), **{f"n{number}": value("{{ a }}") for number in range(200)})
    assert len(DataFlow(GraphIndex(graph)).links("a").readers) == MOST_LINKS
