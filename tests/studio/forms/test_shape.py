from support.editor import asking


def test_the_field_builder_makes_a_schema_and_keeps_keywords_that_it_does_not_show(studio, inspector):
    inspector.open(asking(), "ask")
    inspector.choose("Answer type", "Fields")
    inspector.fill("Field name", "kind", enter=True)
    inspector.choose("Field 1 type", "One of")
    inspector.fill("Choice 1", "refund")
    studio.call(studio.document.set_setting, "ask", ("schema", "properties", "kind", "maxLength"), 9)
    inspector.fill("Field 1 description", "Which")
    studio.press("Add field")
    inspector.choose("Field 2 type", "List")
    inspector.choose("Item type", "Number")
    studio.press("Optional")
    assert inspector.node("ask")["schema"] == {
        "type": "object",
        "properties": {
            "kind": {"type": "string", "enum": ["refund", "no"], "maxLength": 9, "description": "Which"},
            "field": {"type": "array", "items": {"type": "number"}},
        },
        "required": ["kind"],
        "additionalProperties": False,
    }
