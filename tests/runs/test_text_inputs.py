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
        (None, "9.50", 9.5),
        (None, "1.5e-7", 1.5e-7),
        (None, "0.30000000000000004", 0.30000000000000004),
        (None, "007", "007"),
        (None, "4111111111111111", "4111111111111111"),
        (None, "12E3", "12E3"),
        (None, "1712345678.123450", "1712345678.123450"),
        ("integer", "4111111111111111", 4111111111111111),
        (None, "seven", "seven"),
        (["string", "null"], "7", "7"),
        (["string", "null"], "null", None),
    ],
)
def test_a_typed_value_follows_the_inputs_type(kind, text, expected):
    assert typed("x", text, StateKey(type=kind)) == expected
