import json
import random

import pytest

from stepwire.errors import GraphError
from stepwire.graph.file import document_text, save_document
from stepwire.graph.program import build_program, inspect_document, load_program
from support.graphs import branch, call, document, include, value
from support.shared_graphs import SOUND


@pytest.mark.parametrize(
    ("graph", "named"),
    [
        (document("start-a-done", a=value(1, ouput="x")), "Did you mean 'output'"),
        (document("start-a-done", a={"type": "set"}), "'value' is missing"),
        (document("start-a-done", a=value(1, for_each=3)), "for_each: should be"),
        (document("start-a(2)-done", a=value(1)), "has a max"),
        (document("start-a-start", a=value(1)), "nothing may lead to a start"),
        (document("start-item", item=value(1)), "reserved"),
        (document("start-a", a=value(1, output="two words")), "not a name"),
        (document("start-a", a=value("{{ item }}")), "only under for_each"),
        (document("start-a", a=value("{{ a + }}")), "Bad syntax"),
        (document("start-a", a=branch(yes="{{ a }}")), "leave out the {{ }}"),
        (document("start-a", a=branch(yes="a = 1")), "write =="),
        (document("start-a", top={"secrets": ["K"]}, a=value("{{ secrets.K }}")), "only in tool arguments"),
        (
            document("start-a", top={"secrets": ["K"]}, a=call("calculator", {"expression": "{{ secrets.K[0] }}"})),
            "plain",
        ),
        (document("start-a", a=call("calculator", {"expression": "{{ secrets.K }}"})), "not declared"),
        (document("start-done", {"n": {"type": "integer", "default": "1"}}), "state.n: the default"),
        (document("start-done", {"n": {"type": "string", "merge": "sum"}}), "needs the type number"),
        (document("start-a", a=include(document("start-b", b=value("{{ x }}")))), "a/b: value reads 'x'"),
        (document("start-a", a=include("missing.json")), "missing.json"),
        (
            document(
                "start-n0 " + " ".join(f"n{n}-n{n + 1}-n{n}" for n in range(120)),
                **{f"n{n}": value(1) for n in range(121)},
            ),
            "nested past the limit of 100 deep",
        ),
        ({"format": 1, "nodes": []}, "no start"),
        ({"format": 2, "nodes": []}, "format 2"),
    ],
)
def test_a_graph_that_cannot_start_says_why(graph, named):
    with pytest.raises(GraphError) as caught:
        build_program(graph)
    assert named in str(caught.value)


def test_a_subgraph_that_includes_itself_is_refused(tmp_path):
    (tmp_path / "parts").mkdir()
    save_document(document("start-b", b=include("parts\\b.json")), tmp_path / "a.json")
    save_document(document("start-a", a=include("../a.json")), tmp_path / "parts" / "b.json")
    with pytest.raises(GraphError, match="includes itself"):
        load_program(tmp_path / "a.json")


def test_a_mutated_graph_gives_problems_and_never_a_crash():
    rng = random.Random(0)
    junk = [None, True, -1, 1.5, "", "a", "start", "{{", "\0", [], [[]], {}, {"a": 1}]
    refused = 0
    for _ in range(1500):
        graph = holder = json.loads(json.dumps(SOUND))
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], dict | list)) or rng.random() < 0.15:
                break
            holder = holder[key]
        holder[key] = rng.choice(junk)
        refused += bool(inspect_document(graph)[1])
        assert json.loads(document_text(graph)) == graph
    assert 1000 < refused < 1500
