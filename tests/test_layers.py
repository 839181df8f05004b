import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="It checks the source, which is the same everywhere.")

ROOT = Path(__file__).parent.parent
PLANTED = {
    "stepwire.graph.planted_qt": "PySide6",
    "stepwire.graph.planted": "stepwire.engine.run",
    "stepwire.engine.planted": "socket",
    "stepwire.nodes.planted": "sqlite3",
    "stepwire.headless.server.planted": "stepwire.headless.cli.parser",
    "stepwire_studio.document.planted": "stepwire_studio.window",
}
UNLISTED = ("stepwire.unlisted", "stepwire.headless.unlisted", "stepwire_studio.unlisted")


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("planted")
    for package in ("runtime/stepwire", "studio/stepwire_studio"):
        shutil.copytree(ROOT / package, folder / Path(package).name, ignore=shutil.ignore_patterns("__pycache__"))
    circle = {"stepwire.journal.hen": "stepwire.journal.egg", "stepwire.journal.egg": "stepwire.journal.hen"}
    for module, imported in (PLANTED | circle | dict.fromkeys(UNLISTED, "json")).items():
        folder.joinpath(*module.split(".")).with_suffix(".py").write_text(f"import {imported}\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"]
    environment = os.environ | {"PYTHONUTF8": "1", "COLUMNS": "200"}
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8", env=environment).stdout


@pytest.mark.parametrize(("module", "imported"), PLANTED.items())
def test_an_import_against_the_layers_is_found(findings, module, imported):
    assert f"{module} -> {imported}" in findings


@pytest.mark.parametrize("module", UNLISTED)
def test_a_module_that_has_no_layer_is_found(findings, module):
    assert f"- {module}\n" in findings


def test_an_import_circle_is_found(findings):
    assert "No cycles are allowed in stepwire.journal" in findings
