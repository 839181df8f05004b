import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_layer_check_fails_on_planted_imports(tmp_path):
    for package in ("runtime/stepwire", "studio/stepwire_studio"):
        shutil.copytree(ROOT / package, tmp_path / Path(package).name, ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "stepwire" / "graph" / "planted.py").write_text("import PySide6\nimport stepwire.engine.run\n")
    command = [shutil.which("lint-imports", path=Path(sys.executable).parent), "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(
        command, cwd=tmp_path, capture_output=True, encoding="utf-8", env=os.environ | {"PYTHONUTF8": "1"}
    )
    assert done.returncode == 1
    assert "stepwire.graph.planted -> PySide6" in done.stdout
    assert "stepwire.graph.planted -> stepwire.engine.run" in done.stdout
