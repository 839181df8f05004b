import keyword

import pytest

from stepwire.errors import GraphError
from stepwire.graph.checks import check
from stepwire.graph.names import why_unreadable
from stepwire.graph.program import from_bundle
from support.graphs import branch, document, finish, value

NEW_LETTER = "a\u0898"
UNREADABLE = ["true", "false", "none", "True", "False", "None", "not", NEW_LETTER]
WORDS = [
    *keyword.kwlist,
    "null",
    "self",
    "loop",
    "range",
    "dict",
    "namespace",
    "super",
    "set",
    "名字",
    "नाम",
    "ชื่อ",
    "имя",
]


def findings(graph):
    return [(problem.severity, problem.node) for problem in check(graph) if "read the key" in problem.message]


@pytest.mark.parametrize("name", UNREADABLE)
@pytest.mark.parametrize("use", ["{}", "{} + 1", "{}.size", "{} | string", "{} == 1"])
@pytest.mark.parametrize("made_by", ["declaration", "output", "id"])
def test_reading_a_key_that_cannot_be_read_is_an_error(bench, name, use, made_by):
    done = finish(out=use.format(name))
    graph = document("start-a-done", a=value(1, **({"output": name} if made_by == "output" else {})), done=done)
    if made_by == "declaration":
        graph["state"] = {name: {"default": 1}}
    elif made_by == "id":
        graph["nodes"][1]["id"] = graph["edges"][0]["to"] = graph["edges"][1]["from"] = name
    with pytest.raises(GraphError, match=f"cannot read the key '{name}'.*Rename the"):
        bench.program(graph)


@pytest.mark.parametrize("name", [word for word in WORDS if word not in UNREADABLE])
def test_every_other_word_can_be_read(bench, name):
    graph = document("start-done", {name: {"default": 1}}, done=finish(alone=name, summed=f"1 + {name}"))
    assert why_unreadable(name) is None and bench.outputs(graph) == {"alone": 1, "summed": 2}


def test_a_rule_that_reads_such_a_key_is_an_error():
    graph = document("start-c c:yes-done c:else-done", {"true": {"default": False}}, c=branch(yes="true"))
    assert findings(graph) == [("error", "c")]


@pytest.mark.parametrize(
    "use",
    ["a is none", "a is not none", "a == none", "a | default(none)", "a if a else none", "'none'", "{'none': 1}.none"],
)
def test_a_node_with_such_a_name_runs_if_nothing_reads_it(bench, use):
    graph = document("start-a-none-done", a=value(1), none=value("{{ none }}"), done=finish(out=use))
    assert findings(graph) == [("warning", "none")]
    assert bench.run(graph).status == "finished"


def test_the_word_is_free_where_no_key_has_it():
    assert findings(document("start-none", none=finish(out="none"))) == []


def test_a_stored_graph_that_reads_such_a_key_still_opens():
    graph = document("start-done", {"true": {"default": 1}}, done=finish(out="true"))
    assert "true" in from_bundle({"path": None, "file": "old.json", "files": {"old.json": graph}}).keys
