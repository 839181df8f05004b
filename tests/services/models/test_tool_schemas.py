import pytest

from stepwire.services.models.tool_schemas import acceptable_parameters, has_open_object

TEXT = {"type": "string"}


def object_of(required=None, **properties):
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ({}, object_of()),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}, object_of()),
        (object_of(tags={"type": "array"}), object_of(tags={"type": "array", "items": {}})),
        (object_of(["a", "gone"], a=TEXT), object_of(["a"], a=TEXT)),
        (object_of(required=None, items=TEXT, type=TEXT), object_of(items=TEXT, type=TEXT)),
        (
            {"anyOf": [object_of(["a", "b"], a=TEXT, b=TEXT), object_of(["a"], a=TEXT)]},
            object_of(["a"], a=TEXT, b=TEXT),
        ),
        (
            {"$ref": "#/$defs/it", "$defs": {"it": object_of(a=TEXT)}},
            object_of(a=TEXT) | {"$defs": {"it": object_of(a=TEXT)}},
        ),
    ],
)
def test_a_tool_gets_a_plain_object(written, sent):
    assert acceptable_parameters(written) == sent


@pytest.mark.parametrize(
    ("schema", "is_open"),
    [
        (object_of(a=TEXT, additionalProperties=TEXT), False),
        (object_of(rows={"type": "array", "items": {"type": "object"}}), True),
        ({"anyOf": [TEXT, {"type": "object", "additionalProperties": TEXT}]}, True),
    ],
)
def test_a_map_is_found_at_any_depth(schema, is_open):
    assert has_open_object(schema) == is_open
