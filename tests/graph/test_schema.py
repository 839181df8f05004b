import json
import runpy
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from stepwire.graph.checks import check
from stepwire.graph.file import read_document
from stepwire.graph.schema import graph_schema
from support.graphs import document, include, value

ROOT = Path(__file__).parents[2]
SAMPLES = [path for path in (ROOT / "sample_graphs").rglob("*.json") if "nodes" in json.loads(path.read_bytes())]


def test_the_published_schema_and_the_node_reference_are_current():
    for name, text in runpy.run_path(str(ROOT / "scripts/reference.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "Run python scripts/reference.py"


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_a_sample_fits_the_schema_and_has_no_problem(path):
    Draft202012Validator(graph_schema()).validate(read_document(path))
    assert check(read_document(path), path) == []


def test_the_schema_refuses_what_the_models_refuse_in_inline_graphs_too():
    Draft202012Validator.check_schema(graph_schema())
    fits = Draft202012Validator(graph_schema()).is_valid
    good, misspelt = document("start-a-done", a=value(1)), document("start-a-done", a=value(1, outptu="x"))
    assert fits(document("start-s-done", s=include(good)))
    assert fits(document("start-a-done", a={"type": "llm", "prompt": ["two", "lines"], "schema": {"type": "string"}}))
    assert not fits(misspelt)
    assert not fits(document("start-s-done", s=include(misspelt)))
    assert not fits(good | {"format": 2})
    assert not fits(good | {"edges": [{"to": "a"}]})
