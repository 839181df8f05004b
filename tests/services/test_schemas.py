import pytest

from stepwire.errors import Failure
from stepwire.services.schemas import fitting_value

SIZE = {"type": "object", "properties": {"size": {"enum": ["S", "L"]}}, "required": ["size"]}
NAMES = {"type": "array", "items": {"$ref": "#/$defs/name"}, "$defs": {"name": {"type": "string"}}}


@pytest.mark.parametrize(
    ("text", "schema", "value"),
    [
        ('Sure!\n```json\n{"size": "S"}\n```\nAnything {else}?', SIZE, {"size": "S"}),
        ("Here: {'size': 'L',} Enjoy.", SIZE, {"size": "L"}),
        ('{"size": "S", "note": "```x```"}', SIZE, {"size": "S", "note": "```x```"}),
        ('{"n": 1.50, // of 2\n "é": "\\u00e9",}', {"type": "object"}, {"n": 1.5, "é": "é"}),
        ("yes", {"enum": ["yes", "no"]}, "yes"),
        ("7", {"type": "string"}, "7"),
        ("7", {"type": "integer"}, 7),
        ("null", {"type": ["null", "string"]}, None),
        ("[]", NAMES, []),
        ('{size: "S"\n "ok": True, "a": [None,]', {}, {"size": "S", "ok": True, "a": [None]}),
        ("{'say': 'it\\'s \"so\"\\n \n'}", {}, {"say": 'it\'s "so"\n \n'}),
        (r'{"pattern": "\d+ \pi"}', {}, {"pattern": r"\d+ \pi"}),
        (r'{"a": "\\frac\tthe\nend\ttext"}', {}, {"a": "\\frac\tthe\nend\ttext"}),
        (r'{"tex": "\\times // \ud83d\ude00",}', {}, {"tex": r"\times // 😀"}),
        (r'"{\"size\": \"S\"}"', SIZE, {"size": "S"}),
        (r'{"names": "[\"7\"]"}', {"properties": {"names": NAMES}, "$defs": NAMES["$defs"]}, {"names": ["7"]}),
    ],
)
def test_a_value_is_found_in_a_reply(text, schema, value):
    assert fitting_value(text, schema) == value


@pytest.mark.parametrize(
    ("text", "schema"),
    [
        ('Either {"size": "S"} or {"size": "L"}', SIZE),
        ("I cannot list them [", NAMES),
        ("I cannot say [sorry].", NAMES),
        ("No.", {"properties": {"size": {}}}),
        ('{"total": 12 * 3}', {"type": "object"}),
        ('{"total": 1 000}', {"type": "object"}),
        (r'{"note": "$\pi r^2 \times \frac{1}{2}$"}', {"type": "object"}),
        (r'{"note": "2 \times 3",}', {"type": "object"}),
        (r'{"note": "\frac{1}{2} \times 3"}', {"type": "object"}),
        (r'It is {"note": "\nabla f"}', {"type": "object"}),
        (r'{"note": "\nabla f",}', {"type": "object"}),
        (r'{"path": "C:\Users\new"}', {"type": "object"}),
        ('{"note": "He said "no", twice"}', {"type": "object"}),
        ('{"note": "cut of', {"type": "object"}),
        ('{"total": 1,200}', {"type": "object"}),
        ('{"total": undefined}', {"type": "object"}),
        ("NaN", {"type": "number"}),
        ('"soon"', {"type": "string", "format": "date"}),
        ("[" * 5000, NAMES),
    ],
)
def test_no_value_is_made_up(text, schema):
    with pytest.raises(Failure, match="does not fit"):
        fitting_value(text, schema)
