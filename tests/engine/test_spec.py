from pydantic import TypeAdapter

from stepwire.engine.spec import RunSpec


def test_a_validated_spec_keeps_any_labels():
    labels = {"customer": [7], "test": True}
    assert TypeAdapter(RunSpec).validate_python({"labels": labels}).labels == labels
