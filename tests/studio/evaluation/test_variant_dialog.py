from PySide6.QtWidgets import QLabel

from stepwire.settings import load_settings
from stepwire_studio.settings.dialog import SettingsDialog
from support.evaluation_page import ROUTER, TICKETS
from support.evaluations import COLOURS, two_calls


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


def test_a_second_model_is_set_up_without_becoming_the_default(e, studio):
    e.open(two_calls(), cases=COLOURS)
    studio.press("Another model…")
    studio.press("Set up a model…")
    settings = studio.wait(lambda: studio.window.findChild(SettingsDialog))
    studio.call(settings.use, "my-large", {"model": "hosted_vllm/large", "api_base": "http://127.0.0.1:1/v1"})
    studio.wait(lambda: not studio.window.findChild(SettingsDialog))
    studio.press("Add")
    assert studio.wait(lambda: e.file.get("variants")) == {"now": {}, "my-large": {"model": "my-large"}}
    assert (load_settings().model, list(load_settings().profiles)) == (None, ["my-large"])
