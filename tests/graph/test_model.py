import pytest

import stepwire
from stepwire import GraphError, UsageError
from stepwire.graph.program import build_program
from support.graphs import document, include, required, value

TONE = required("string") | {"choices": ["dry", "warm"], "description": "How to say it."}


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        (TONE, "warm", "Warm"),
        ({"input": True, "choices": [1, 2]}, 1, True),
        (required("array") | {"choices": ["a", "b"]}, ["b", "a"], ["a", "c"]),
        (TONE | {"default": None}, None, ""),
    ],
)
def test_an_input_takes_only_its_choices(key, good, bad):
    program = build_program(document("start-done", {"it": key}))
    assert stepwire.run(program, {"it": good}).status == "finished"
    with pytest.raises(UsageError, match="'it' should be one of"):
        stepwire.run(program, {"it": bad})


def test_a_subgraph_holds_to_its_choices_and_a_missing_input_is_described():
    inner = document("start-done", {"tone": TONE})
    outer = document("start-sub-done", {"text": required("string")}, sub=include(inner, {"tone": "{{ text }}"}))
    assert "Did you mean 'warm'?" in stepwire.run(build_program(outer), {"text": "warn"}).error["message"]
    with pytest.raises(UsageError, match=r'missing \(How to say it\)\. Its choices are "dry", "warm"\.'):
        stepwire.run(build_program(inner))


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (TONE | {"default": "cold"}, "the default should be one of"),
        (TONE | {"choices": ["a", 1]}, "the choice 1 is not of type string"),
        (TONE | {"input": False}, "only an input"),
        ({"type": "file", "default": "a.pdf"}, "a file cannot be a default"),
        ({"type": "string", "items": "file"}, "items needs the type array"),
    ],
)
def test_a_key_that_contradicts_itself_is_refused(key, words):
    with pytest.raises(GraphError, match=words):
        build_program(document("start-done", {"it": key}))


@pytest.mark.parametrize(("merge", "written"), [("replace", ["a.pdf"]), ("append", "a.pdf")])
def test_a_list_of_files_takes_nothing_else(merge, written):
    graph = document("start-docs-done", {"docs": {"items": "file", "merge": merge}}, docs=value(written))
    assert stepwire.run(build_program(graph)).error["kind"] == "type"
