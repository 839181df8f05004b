"""Follows each page of the manual as its reader would, in a copy of the clone's samples.

A block with a title is a file. Console and Python blocks are run, and `…` in an output stands for any text.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import ExitStack

import pytest

from support.fleet import wait_until
from support.graphs import document, finish
from support.manual import DOCS, PAGES, ROOT, blocks

SERVER = "http://127.0.0.1:8000"
WITH_EXAMPLES = [page for page in PAGES if any(block.language in ("console", "python") for block in blocks(page))]


class Terminal(ExitStack):
    """It knows `export`, `$VARIABLES`, and `&` after a server. That gets a free port in place of the manual's."""

    def __init__(self, project):
        super().__init__()
        self.project, self.variables, self.server = project, dict(os.environ), SERVER

    def enter(self, command):
        command = re.sub(r"\$([A-Z_]+)", lambda name: self.variables[name[1]], command)
        match shlex.split(command.replace(SERVER, self.server)):
            case ["export", assignment]:
                self.variables.update([assignment.split("=", 1)])
                return ""
            case ["stepwire", *words, "&"]:
                self._serve(words)
                return ""
            case ["stepwire", *words]:
                return self._run(self.project.words(*words)).stdout
            case ["python", *words]:
                return self._run([sys.executable, *words]).stdout
            case ["curl", *words]:
                curl = shutil.which("curl") or pytest.skip("curl is not installed")
                return self._run([curl, "--noproxy", "*", *words]).stdout.rstrip() + "\n"
        raise AssertionError(f"This test cannot run: {command}")

    def run_python(self, script):
        return self._run([sys.executable, self.project.write("examples.py", script.replace(SERVER, self.server))])

    def _run(self, words):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(words, cwd=self.project.folder, env=self.variables, encoding="utf-8", **pipes)

    def _serve(self, words):
        log = self.project.folder / "server.log"
        with log.open("w") as file:
            command = self.project.words(*words, "--port", "0")
            process = subprocess.Popen(command, cwd=self.project.folder, env=self.variables, stdout=file, stderr=file)
        self.enter_context(process)
        self.callback(process.kill)
        wait_until(lambda: "Serving" in log.read_text(encoding="utf-8") or process.poll() is not None)
        assert process.poll() is None, log.read_text(encoding="utf-8")
        self.server = re.search(r"http://[\d.:]+", log.read_text(encoding="utf-8"))[0]


def capital(request):
    return "Lima." if "Peru" in request["messages"][-1]["content"] else "Paris."


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.stem)
def test_the_examples_do_what_the_page_says(project, serve, page):
    serve(capital)
    for folder in ("sample_graphs", "docs/examples"):
        shutil.copytree(ROOT / folder, project.folder / folder)
    script = ""
    with Terminal(project) as terminal:
        for language, title, body in blocks(page):
            if title:
                project.write(title, body)
            elif language == "python":
                script += body
            elif language == "console":
                for command, expected in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body, re.MULTILINE):
                    printed = terminal.enter(command)
                    pattern = ".*".join(map(re.escape, expected.split("…")))
                    assert re.fullmatch(pattern, printed, re.DOTALL), f"$ {command}\n{printed}"
        if script:
            done = terminal.run_python(script)
            assert done.returncode == 0, done.stdout


def test_the_custom_node_is_short_and_is_found_by_its_entry_point(project, monkeypatch):
    found = {title or language: body for language, title, body in blocks(DOCS / "extending.md")}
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
