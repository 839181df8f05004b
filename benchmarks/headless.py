"""Times the commands that work through many rows or steps, as whole processes, at one size and at ten times that.

    python benchmarks/headless.py [SIZE]

The run is a loop in which a tool's result is appended to a list, so that a command which rebuilt the list for each
step would show as quadratic.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stepwire

COMMANDS = {
    "batch, a row each": "batch loop.json rows.csv -o out.csv",
    "batch --resume, all done": "batch loop.json rows.csv -o out.csv --resume",
    "run": "run loop.json -i steps={size}",
    "trace --json": "trace last --json",
    "diff": "diff last last",
    "save-run": "save-run last saved.stepwire-run",
    "import-run": "import-run saved.stepwire-run",
    "save-test": "save-test last",
    "test": "test loop.json",
    "export": "export loop.json exported",
}


def timings(size):
    builder = stepwire.Builder(limits={"steps": 2 * size}).input("steps", "integer").state("log", merge="append")
    builder.node("tool", "add", tool="calculator", args={"expression": "{{ log | length }} + 1"}, output="log")
    builder.node("condition", "more", cases=[{"port": "yes", "when": "2 * log | length < steps"}]).node("end", "done")
    builder.wire("start", "add", "more.yes", "add", max=size).wire("more.else", "done")
    with tempfile.TemporaryDirectory() as folder:
        builder.save(Path(folder, "loop.json"))
        Path(folder, "rows.csv").write_text("steps\n" + "1\n" * size)
        for command in COMMANDS.values():
            words = [sys.executable, "-m", "stepwire", *command.format(size=size).split()]
            began = time.perf_counter()
            subprocess.run(
                words, cwd=folder, env=os.environ | {"STEPWIRE_HOME": folder}, capture_output=True, check=True
            )
            yield time.perf_counter() - began


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 500
    print(f"| Command | {size:,} rows or steps | {10 * size:,} |\n|---|---|---|")
    for name, small, large in zip(COMMANDS, list(timings(size)), timings(10 * size), strict=True):
        print(f"| {name} | {small:.2f} s | {large:.2f} s |")
