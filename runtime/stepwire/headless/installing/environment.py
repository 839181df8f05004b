"""The application's own Python environment, which uv makes and keeps as a tool."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

from stepwire.errors import StepwireError
from stepwire.home import shipped


def lasting_python() -> Path:
    """The Python for the menu entry. What `uvx` runs is in a cache, so it is first installed for good."""
    if not (uv := os.environ.get("UV")):
        return Path(sys.executable)
    pins = shipped("constraints.txt").as_uri()  # uv would split a path at its spaces.
    python = "{}.{}".format(*sys.version_info)
    _run([uv, "tool", "install", "--force", "--python", python, "--constraints", pins, _requirement()])
    tools = Path(_run([uv, "tool", "dir"]).strip())
    return tools / "stepwire" / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _requirement() -> str:
    """This very Stepwire: the same wheel, folder or commit. Share needs the `serve` extra."""
    installed = distribution("stepwire")
    if not (record := installed.read_text("direct_url.json")):
        return f"stepwire[serve]=={installed.version}"
    origin = json.loads(record)
    if vcs := origin.get("vcs_info"):
        return f"stepwire[serve] @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    return f"stepwire[serve] @ {origin['url']}"


def _run(command: list[str]) -> str:
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    if done.returncode:
        raise StepwireError("uv could not install Stepwire, and gives the reason above.")
    return done.stdout
