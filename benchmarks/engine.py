"""Stepwire's engine beside LangGraph and Burr, in one run. The peers: pip install -r benchmarks/requirements.txt

python benchmarks/engine.py [--alone] [WORD]     WORD picks the rows whose names hold it
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).with_name("engines")
PEERS = ("langgraph", "burr")
ENGINES = ("stepwire", *PEERS, "bare")
CANNOT = {"burr": ("uneven",), "bare": ("chat", "many_runs", "uneven", "line")}
REPEATS = 5
PATIENCE = 20
ROWS = {
    "2,000 rounds of a tool node and a test node": ("loop", 2000, {"test_node": True}),
    "The same, with our tool a plain `def`": ("loop", 2000, {"test_node": True, "blocking": True}),
    "The same, with our `async` tool in a tool file": ("loop", 2000, {"test_node": True, "from_file": True}),
    "2,000 rounds, the peers' test on a wire": ("loop", 2000, {}),
    "2,000 rounds, test on a wire, our tool a plain `def`": ("loop", 2000, {"blocking": True}),
    "2,000 recorded rounds of a tool node and a test node": ("loop", 2000, {"record": True, "test_node": True}),
    "The same, with Burr's persister as it ships": ("loop", 2000, {"record": True, "test_node": True, "tuned": False}),
    "2,000 recorded rounds, the peers' test on a wire": ("loop", 2000, {"record": True}),
    "2,000 appended 1 KB messages, recorded": ("chat", 2000, {}),
    "1,000 parallel 50 ms calls": ("fan_out", 1000, {}),
    "500 recorded runs of 10 steps": ("many_runs", 500, {}),
    "Branches of 5 x 100 ms and 500 ms, joined": ("uneven", 5, {}),
    "Load and run a line of 1,000 nodes": ("line", 1000, {}),
}


def measure(engine, case, size, options):
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, HERE / "measure.py", engine, case, str(size), json.dumps(options), folder]
        try:
            return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout)
        except subprocess.TimeoutExpired:
            return {"seconds": float("inf"), "disk": 0, "memory": 0}


def medians(engines, take):
    """Engines take turns, so that a busy moment on the machine hits them alike."""
    taken = {engine: [] for engine in engines}
    for _ in range(REPEATS):
        for engine, found in taken.items():
            if not found or found[0]["seconds"] < PATIENCE / 4:
                found.append(take(engine))
    return {
        engine: {key: statistics.median(one[key] for one in found) for key in found[0]}
        for engine, found in taken.items()
    }


def whole_process(engine):
    sys.path.insert(0, str(HERE))
    from with_stepwire import line_file

    with tempfile.TemporaryDirectory() as folder:
        ours = ["-m", "stepwire", "run", line_file(Path(folder), 3, "work.add_one_async")]
        command = [sys.executable, *(ours if engine == "stepwire" else [HERE / f"with_{engine}.py"])]
        for _ in range(2):
            started = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True, env=os.environ | {"STEPWIRE_HOME": folder})
        return {"seconds": time.perf_counter() - started, "disk": 0}


def cell(found):
    if not found or found["seconds"] > PATIENCE:
        return f"over {PATIENCE} s" if found else ""
    return f"{found['seconds'] * 1000:,.0f} ms" + (f", {found['disk'] / 1e6:,.1f} MB" if found["disk"] else "")


def show(name, found):
    peers = [found[engine]["seconds"] for engine in found if engine in PEERS]
    ratio = f"{min(peers) / found['stepwire']['seconds']:.1f}x" if peers else ""
    print(f"| {name} | {' | '.join(cell(found.get(engine)) for engine in ENGINES)} | {ratio} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("word", nargs="?", default="")
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    arguments = parser.parse_args()
    engines = ENGINES[:1] if arguments.alone else ENGINES
    rows = {name: row for name, row in ROWS.items() if arguments.word in name}
    ours = {}
    print("| Work | Stepwire | LangGraph | Burr | No engine | Against the faster |\n|---|---|---|---|---|---|")
    for name, row in rows.items():
        able = [engine for engine in engines if row[0] not in CANNOT.get(engine, ())]
        found = medians(able, lambda engine, row=row: measure(engine, *row))
        ours[name] = found["stepwire"]
        show(name, found)
    if arguments.word in (name := "Whole process, three nodes"):
        show(name, medians(engines[:-1] or engines, whole_process))
    print("\n| Stepwire at ten times the size | Time | Growth | Peak memory |\n|---|---|---|---|")
    for name, (case, size, options) in rows.items():
        if case != "uneven" and "test_node" not in options:
            large, small = measure("stepwire", case, size * 10, options), ours[name]
            memory = f"{small['memory'] / 1e6:.0f} to {large['memory'] / 1e6:.0f} MB"
            print(f"| {name} | {cell(large)} | {large['seconds'] / small['seconds']:.1f}x | {memory} |", flush=True)


if __name__ == "__main__":
    main()
