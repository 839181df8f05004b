from PySide6.QtWidgets import QLabel

from support.evaluation_page import ROUTER, TICKETS


def test_a_variant_takes_a_nodes_settings_but_not_its_wires(e, studio):
    e.open(ROUTER, cases=TICKETS)
    before = e.tab.document.data
    studio.press("Other settings…")
    dialog = studio.dialog()
    studio.press("Remove this case")
    studio.wait(lambda: any("do it on the canvas" in label.text() for label in dialog.findChildren(QLabel)))
    studio.press("Add")
    assert dialog.isVisible()
    e.form.widget("Node").setCurrentText("other")
    e.form.choose("Node", "other")
    e.form.fill("Value", "billing")
    studio.press("Add")
    assert e.file["variants"] == {"now": {}, "new_value": {"nodes": {"other": {"value": "billing"}}}}
    assert e.tab.document.data is before
