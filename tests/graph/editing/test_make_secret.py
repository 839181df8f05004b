import copy

import pytest

from stepwire.graph.editing.make_secret import make_secret
from stepwire.graph.program import build_program
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.values.updates import EditError

KEY = "made-up-0123456789abcdef0123"


def graph_with(node):
    return {"format": 1, "nodes": [{"id": "start", "type": "start"}, node], "edges": [{"from": "start", "to": "t"}]}


def test_every_copy_of_the_key_becomes_one_declared_secret():
    args = {"url": f"https://ada:sesame@a.test/?api_key={KEY}&token={KEY}", "headers": {"X-Api-Key": KEY}}
    document = graph_with({"id": "t", "type": "tool", "tool": "http_get", "args": args})
    document["access"] = {"hosts": ["a.test"]}
    before = copy.deepcopy(document)
    changed = make_secret(document, find_typed_keys(document)[1])
    assert document == before
    assert changed["nodes"][1]["args"] == {
        "url": "https://ada:sesame@a.test/?api_key={{ secrets.API_KEY }}&token={{ secrets.API_KEY }}",
        "headers": {"X-Api-Key": "{{ secrets.API_KEY }}"},
    }
    assert build_program(changed).secrets == ["API_KEY"]
    assert [key.value for key in find_typed_keys(changed)] == ["sesame"]


def test_a_key_in_a_prompt_cannot_become_a_secret():
    document = graph_with({"id": "t", "type": "llm", "prompt": f"api_key: {KEY}"})
    with pytest.raises(EditError, match="only in a tool's arguments"):
        make_secret(document, *find_typed_keys(document))
