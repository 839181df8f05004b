import re
import subprocess
import sys

from support.graphs import document, finish, required

ECHO = document("start-done", {"text": required("string")}, done=finish("text"))


def test_a_missing_extra_is_named(project):
    script = "import sys; sys.modules['fastapi'] = None; from stepwire.headless.cli import main; sys.exit(main())"
    done = subprocess.run([sys.executable, "-c", script, "serve", project.graph(ECHO)], capture_output=True, text=True)
    assert done.returncode == 2 and "stepwire[serve]" in done.stderr


def test_a_small_run_loads_no_heavy_library(project):
    words = [sys.executable, "-X", "importtime", "-m", "stepwire", "run", project.graph(ECHO), "-i", "text=a"]
    imported = set(re.findall(r"\| +(\w+)", subprocess.run(words, capture_output=True, text=True).stderr))
    assert "pydantic" in imported
    assert not imported & {"rich", "argcomplete", "litellm", "networkx", "numpy", "keyring", "PySide6", "fastapi"}
