import json

import pytest

from stepwire.evaluation.adopting import adopt, changed_settings, nodes_of, rebased, with_model, with_model_in_nodes
from stepwire.evaluation.file import Variant
from stepwire.values.updates import EditError
from support.graphs import branch, document, include

ASK = {"type": "llm", "prompt": "Hello"}
INNER = document("start-ask-done", ask=ASK)
GRAPH = document(
    "start-ask-own-rule rule:yes-group-done",
    ask=ASK | {"system": "Be brief"},
    own=ASK | {"model": "mine"},
    rule=branch(yes="true"),
    group=include(INNER),
)


def settings(graph, folder, name):
    return {node.path: node.settings[name] for node in nodes_of(graph, folder) if name in node.settings}


def test_a_model_is_written_only_into_the_nodes_that_it_served(tmp_path):
    variant = Variant(model="big", nodes={"ask": {"system": None}, "group/ask": {"prompt": "Hi"}})
    graph, elsewhere = adopt(GRAPH, tmp_path, variant)
    assert settings(graph, tmp_path, "model") == {"ask": "big", "own": "mine", "group/ask": "big"}
    assert (settings(graph, tmp_path, "prompt")["group/ask"], settings(graph, tmp_path, "system")) == ("Hi", {})
    assert (elsewhere, settings(GRAPH, tmp_path, "model")) == ({}, {"own": "mine"})


def test_a_node_in_another_file_is_named_and_left_alone(tmp_path):
    (tmp_path / "inner.json").write_text(json.dumps(INNER))
    graph = document("start-a-b-done", a=include("inner.json"), b=include("inner.json"))
    assert adopt(graph, tmp_path, Variant(nodes={"b/ask": {"prompt": "Hi"}})) == (
        graph,
        {"b/ask": tmp_path / "inner.json"},
    )


def test_a_node_that_is_gone_is_refused(tmp_path):
    with pytest.raises(EditError, match="'draft', and the graph no longer has"):
        adopt(GRAPH, tmp_path, Variant(nodes={"draft": {"prompt": "Hi"}}))


def test_another_model_is_really_tried_where_every_node_names_one(tmp_path):
    assert with_model(INNER, tmp_path, Variant(), "big") == Variant(model="big")
    adopted = adopt(INNER, tmp_path, Variant(model="small")).graph
    in_nodes = Variant(nodes={"ask": {"model": "big"}})
    assert with_model(adopted, tmp_path, Variant(), "big") == in_nodes
    assert with_model_in_nodes(INNER, tmp_path, Variant(model="big")) == in_nodes


def test_an_edit_becomes_a_variants_settings():
    before = {"prompt": ["a", "b"], "system": "x", "retries": 1}
    assert changed_settings(before, {"prompt": "a\nb", "retries": True, "model": "m"}) == {
        "retries": True,
        "model": "m",
        "system": None,
    }


def test_a_file_that_includes_itself_is_walked_once(tmp_path):
    graph = document("start-again-done", again=include("graph.json"))
    (tmp_path / "graph.json").write_text(json.dumps(graph))
    assert len(list(nodes_of(graph, tmp_path))) == 6


@pytest.mark.parametrize("other", [Variant(model="small"), Variant(nodes={"ask": {"prompt": "Other"}})])
def test_the_other_variants_keep_their_meaning_once_one_is_adopted(tmp_path, other):
    best = Variant(model="big", nodes={"ask": {"system": None, "prompt": "Best"}, "group/ask": {"prompt": "Hi"}})
    after = adopt(GRAPH, tmp_path, best).graph
    assert adopt(after, tmp_path, rebased(other, GRAPH, after, tmp_path)) == adopt(GRAPH, tmp_path, other)
    assert rebased(Variant(), GRAPH, after, tmp_path) == Variant()
