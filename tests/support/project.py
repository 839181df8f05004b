"""A scratch folder with tools that log their calls, for running the command in."""

import json
import subprocess
import sys
import time

from support.graphs import call, document, finish, required

TOOLS = """
import asyncio
import subprocess
import sys
import time
from pathlib import Path

LOG = Path(__file__).with_name("calls.log")


def note(text, wait: float = 0):
    with LOG.open("a", encoding="utf-8") as file:
        file.write(f"{text}\\n")
    time.sleep(wait)
    return text


def find(text: str):
    return [note(text)]


find.idempotent = True


def fail(text: str, wait: float = 0):
    note(text, wait)
    if not LOG.with_name("mended").exists():
        raise ValueError(text)
    return "mended"


def picky(text: str):
    return fail(text) if text == "bad" else note(text)


async def hog(text: str):
    return note(text, 60)


async def in_thread(text: str):
    return await asyncio.to_thread(note, text, 60)


def noisy():
    print("printed by the tool")
    subprocess.run([sys.executable, "-c", "print('printed by its child')"])
    return 1
"""


class Project:
    """A folder with a graph and its tools, in which the command is run as a user would run it."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        (folder / "kit.py").write_text(TOOLS, encoding="utf-8")

    def graph(self, document, name="graph.json"):
        return self.write(name, json.dumps({"tools": {"kit": {"python": "kit.py"}}} | document))

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def words(self, *arguments):
        return [sys.executable, "-m", "stepwire", *map(str, arguments)]

    def command(self, *arguments, code=0, stdin=""):
        done = subprocess.run(
            self.words(*arguments), cwd=self.folder, input=stdin, capture_output=True, encoding="utf-8", timeout=200
        )
        assert done.returncode == code and "Traceback" not in done.stderr, done.stderr + done.stdout
        return done

    def lines(self, *arguments, **options):
        return [json.loads(line) for line in self.command(*arguments, **options).stdout.splitlines()]

    def spawn(self, *arguments):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(self.words(*arguments), cwd=self.folder, encoding="utf-8", **pipes)

    @property
    def calls(self):
        log = self.folder / "calls.log"
        return log.read_text(encoding="utf-8").splitlines() if log.exists() else []

    def wait_for_call(self, text):
        deadline = time.monotonic() + 100
        while text not in self.calls:
            assert time.monotonic() < deadline, f"{text} was never called"
            time.sleep(0.02)


ROAMER = """
import os, subprocess, sys

def roam():
    os.makedirs("elsewhere", exist_ok=True)
    os.chdir("elsewhere")
    subprocess.run([sys.executable, "-c", "open(0).read()"])
"""


def roaming(project):
    """A graph whose tool changes the current folder, and starts a child that reads standard input."""
    project.write("roamer.py", ROAMER)
    nodes = {"a": call("roamer.roam"), "done": finish(status="text")}
    top = {"tools": {"roamer": {"python": "roamer.py"}}}
    return project.graph(document("start-a-done", {"text": required("string")}, top, **nodes))
