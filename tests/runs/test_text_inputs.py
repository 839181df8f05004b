import pytest

from stepwire.graph.model import StateKey
from stepwire.runs.text_inputs import typed


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("string", "007", "007"),
        ("integer", " 7 ", 7),
        ("boolean", "TRUE", True),
        ("array", '["a"]', ["a"]),
        (None, "7", 7),
        (None, "seven", "seven"),
        (["string", "null"], "7", "7"),
        (["string", "null"], "null", None),
    ],
)
def test_a_typed_value_follows_the_inputs_type(kind, text, expected):
    assert typed("x", text, StateKey(type=kind)) == expected
