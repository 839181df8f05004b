"""Kills runs with SIGKILL at random moments, resumes them, and checks that nothing was lost or done twice.

python scripts/soak.py [KILLS] [SEED]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from stepwire.engine.events import CallEnded
from stepwire.journal.store import Journal

ROUNDS = 150
TOOLS = """
import asyncio, pathlib, random

async def act(name: str) -> str:
    with pathlib.Path(__file__).with_name("calls.txt").open("a") as file:
        file.write(name + "\\n")
    await asyncio.sleep(random.random() / 500)
    return name
"""


def acting(name, **more):
    return {"id": name, "type": "tool", "tool": "soak.act", "args": {"name": name + "{{ n }}"}, "output": "log", **more}


GRAPH = {
    "format": 1,
    "state": {"n": {"default": 0}, "log": {"merge": "append", "scope": "conversation"}},
    "tools": {"soak": {"python": "tools.py"}},
    "nodes": [
        {"id": "start", "type": "start"},
        {"id": "n", "type": "set", "value": "{{ n + 1 }}"},
        acting("look", idempotent=True),
        acting("pay"),
        {"id": "test", "type": "condition", "cases": [{"port": "again", "when": f"n < {ROUNDS}"}]},
        {"id": "done", "type": "end", "outputs": {"log": "{{ log }}"}},
    ],
    "edges": [
        *(
            {"from": a, "to": b}
            for a, b in [("start", "n"), ("n", "look"), ("n", "pay"), ("look", "test"), ("pay", "test")]
        ),
        {"from": "test", "port": "again", "to": "n", "max": ROUNDS},
        {"from": "test", "port": "else", "to": "done"},
    ],
}
EXPECTED = [f"{name}{n}" for n in range(1, ROUNDS + 1) for name in ("look", "pay")]


def one_run(folder, rng):
    """Give the kills that it took to finish, and how many of them left a payment's outcome unknown."""
    (folder / "tools.py").write_text(TOOLS)
    (folder / "graph.json").write_text(json.dumps(GRAPH))
    (calls := folder / "calls.txt").touch()
    environment = os.environ | {"STEPWIRE_HOME": str(folder)}
    arguments, kills, unknown, finished = ["run", folder / "graph.json", "--conversation", "c"], 0, 0, set()
    while True:
        before = calls.read_text().split()
        goal = calls.stat().st_size + rng.randrange(1, 200)
        command = [sys.executable, "-m", "stepwire", *arguments, "--json"]
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            while process.poll() is None and calls.stat().st_size < goal:
                time.sleep(0.001)
            time.sleep(rng.random() / 200)
            killed = process.poll() is None
            process.kill()
            printed = process.stdout.read()
        made = calls.read_text().split()[len(before) :]
        assert not finished & set(made), "a finished call was made again"
        assert "--retry-unknown" in arguments or not {name for name in made if "pay" in name} & set(before), (
            "paid twice"
        )
        assert max(Counter(made).values(), default=1) == 1
        journal = Journal(folder / "runs.sqlite")
        assert journal.rows("PRAGMA integrity_check") == [("ok",)]
        finished = {event.answer.value for event in journal.open("last").events if isinstance(event, CallEnded)}
        assert len(set(before + made) - finished) <= 2, "an answer that had been acted on was lost"
        journal.close()
        arguments = ["resume", "last"]
        if killed:
            kills += 1
        elif (result := json.loads(printed))["status"] == "finished":
            assert result["outputs"]["log"] == EXPECTED
            break
        else:
            assert result["error"]["kind"] == "unknown_outcome", result
            arguments, unknown = [*arguments, "--retry-unknown"], unknown + 1
    command = [sys.executable, "-m", "stepwire", "run", folder / "graph.json", "--conversation", "c", "--json"]
    second = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
    assert second["outputs"]["log"] == EXPECTED * 2, "the conversation was not written exactly once"
    return kills, unknown


def main(wanted=200, seed=0):
    rng, kills, unknown, runs = random.Random(seed), 0, 0, 0
    while kills < wanted:
        with tempfile.TemporaryDirectory() as folder:
            killed, left_unknown = one_run(Path(folder), rng)
        kills, unknown, runs = kills + killed, unknown + left_unknown, runs + 1
    print(
        f"{kills} kills in {runs} runs: nothing lost, no finished call repeated, {unknown} unknown outcomes reported."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
