from PySide6.QtWidgets import QAbstractButton

from support.graphs import document, value


def test_a_value_changes_type_without_json_and_bad_json_is_not_applied(studio, inspector):
    inspector.open(document("start-a-done", a=value("12")), "a")
    for kind, expected in (("Number", 12), ("List", [12]), ("JSON", [12])):
        studio.call(inspector.page.form.fields["value"].editor.accessory.findChildren(QAbstractButton)[-1].click)
        inspector.menu(kind)
        assert inspector.node("a")["value"] == expected
    inspector.fill("Value", '{"a": [1,')
    assert "Not applied yet" in inspector.text() and inspector.widget("Value").text() == '{"a": [1,'
    studio.type(" 2]}")
    assert inspector.node("a")["value"] == {"a": [1, 2]}
