import json
import subprocess
import sys

import pytest
from PySide6.QtCore import Qt

from support.graphs import document, question


def test_export_saves_first_and_makes_a_project_that_runs(studio, path):
    studio.open(path)
    studio.call(studio.document.set_setting, "fetch", "value", "Exported {{ topic }}")
    studio.trigger("file.export")
    studio.choose(studio.folder)
    studio.wait(lambda: "run.py" in studio.messages())
    command = [sys.executable, studio.folder / "graph_export" / "run.py", "-i", "topic=cats", "--json"]
    assert json.loads(subprocess.check_output(command))["outputs"] == {"text": "fetch it: Exported cats"}


@pytest.mark.parametrize("field", ["Node id", "Prompt"])
def test_ctrl_e_exports_while_the_cursor_is_in_a_field(studio, inspector, field):
    inspector.open(document("start-a-done", a=question("Why?", ())), "a")
    inspector.focus(field)
    studio.key(Qt.Key.Key_E, Qt.KeyboardModifier.ControlModifier)
    assert "_export" in studio.dialog().windowTitle()
    studio.call(studio.dialog().reject)
