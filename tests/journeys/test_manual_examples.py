"""A block with a title is a file. Console and Python blocks are run, and `…` in an output stands for any text."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from support.graphs import document, finish

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    text = (DOCS / f"{page}.md").read_text(encoding="utf-8")
    return re.findall(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', text, re.MULTILINE | re.DOTALL)


def printed_by(words, folder):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run(words, cwd=folder, encoding="utf-8", **pipes).stdout


@pytest.mark.parametrize(
    "page", ["command-line", "python", "extending", "testing", "evaluation", "export", "files", "teams"]
)
def test_the_examples_do_what_the_page_says(project, page):
    script = ""
    for language, title, body in blocks(page):
        if title:
            project.write(title, body)
        elif language == "python":
            script += body
        elif language == "console":
            for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                program, *words = shlex.split(command)
                printed = printed_by(
                    [sys.executable, *words] if program == "python" else project.words(*words), project.folder
                )
                assert re.fullmatch(".*".join(map(re.escape, expected.split("…"))), printed, re.DOTALL), (
                    command,
                    printed,
                )
    if script:
        assert printed_by([sys.executable, project.write("examples.py", script)], project.folder) == ""


def test_the_custom_node_is_short_and_is_found_by_its_entry_point(project, monkeypatch):
    found = {title or language: body for language, title, body in blocks("extending")}
    assert len(found["wordy.py"].splitlines()) < 30
    ((name, target),) = tomllib.loads(found["toml"])["project"]["entry-points"]["stepwire.nodes"].items()
    project.write("site/wordy.py", found["wordy.py"])
    project.write("site/wordy-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: wordy\nVersion: 1.0\n")
    project.write("site/wordy-1.0.dist-info/entry_points.txt", f"[stepwire.nodes]\n{name} = {target}\n")
    monkeypatch.setenv("PYTHONPATH", str(project.folder / "site"), prepend=os.pathsep)
    graph = project.graph(document("start-n n:short-done", n={"type": name, "text": "a b"}, done=finish("n")))
    assert project.command("run", graph).stdout == "2\n"
    project.command("export", graph, "out")
    assert "wordy==1.0" in (project.folder / "out/requirements.txt").read_text()
