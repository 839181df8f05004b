import json

import jsonschema

from stepwire.graph.schema import graph_schema
from stepwire.home import shipped
from support.graphs import call, document


def test_the_schema_takes_the_samples_and_finds_a_typo():
    validator = jsonschema.Draft202012Validator(graph_schema())
    samples = [path for path in shipped("sample_graphs").rglob("*.json") if len(path.suffixes) == 1]
    assert samples and all(validator.is_valid(json.loads(path.read_bytes())) for path in samples)
    assert not validator.is_valid(document("start-a", a=call("calculator", timout=3)))
