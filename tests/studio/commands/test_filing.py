import json
import subprocess
import sys


def test_export_saves_first_and_makes_a_project_that_runs(studio, path):
    studio.open(path)
    studio.call(studio.document.set_setting, "fetch", "value", "Exported {{ topic }}")
    studio.trigger("file.export")
    studio.choose(studio.folder)
    studio.wait(lambda: "run.py" in studio.messages())
    command = [sys.executable, studio.folder / "graph_export" / "run.py", "-i", "topic=cats", "--json"]
    assert json.loads(subprocess.check_output(command))["outputs"] == {"text": "fetch it: Exported cats"}
