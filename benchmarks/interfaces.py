"""Each feature through each interface, at a usual size and at ten times that: python benchmarks/interfaces.py

All runs are recorded. A time is the quickest of three, from the call, command, request or Run button to the result.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import qasync
from debugger import Bench
from PySide6.QtWidgets import QApplication

import stepwire
from server import Server

REPEATS = 3


def graph(*nodes, edges=None, **more):
    names = ["start", *(node["id"] for node in nodes), "done"]
    wires = edges or [{"from": source, "to": target} for source, target in pairwise(names)]
    nodes = [{"id": "start", "type": "start"}, *nodes, {"id": "done", "type": "end"}]
    return {"format": 1, "nodes": nodes, "edges": wires, "limits": {"steps": 10**6}, **more}


def each(size, **node):
    return {"id": "each", "for_each": f"{{{{ range({size}) | list }}}}", **node}


def adding(name, value):
    return {"id": name, "type": "tool", "tool": "calculator", "args": {"expression": f"{value} + 1"}}


def loop(size):
    test = {"id": "test", "type": "condition", "cases": [{"port": "more", "when": f"n < {size}"}]}
    wires = [("start", "next", "n"), ("n", "next", "test"), ("test", "else", "done")]
    edges = [{"from": source, "port": port, "to": target} for source, port, target in wires]
    back = {"from": "test", "port": "more", "to": "n", "max": size}
    return graph(adding("n", "{{ n }}"), test, edges=[*edges, back], state={"n": {"default": 0}})


def branches(size):
    nodes = [adding(f"b{number}", number) for number in range(size)]
    edges = [{"from": a, "to": b} for node in nodes for a, b in pairwise(["start", node["id"], "all"])]
    return graph(*nodes, {"id": "all", "type": "aggregator"}, edges=[*edges, {"from": "all", "to": "done"}])


def subgraphs(size):
    inner = graph(adding("add", "{{ n }}"), state={"n": {"input": True}})
    return graph(each(size, type="subgraph", graph=inner, inputs={"n": "{{ item }}"}))


def code(size):
    return graph(each(size, type="code", source="sum(range(n))", inputs={"n": "{{ item }}"}))


def memory(size):
    remember = each(size, type="memory", op="remember", key="k{{ item }}", value="note {{ item }}")
    return graph(remember, {"id": "found", "type": "memory", "op": "recall", "query": "note 7", "by": "words"})


def large_value(size):
    passing = [{"id": f"s{number}", "type": "set", "value": "{{ text }}"} for number in range(20)]
    return graph({"id": "text", "type": "set", "value": f"{{{{ '十 bytes ' * {size * 100_000} }}}}"}, *passing)


def model_calls(size):
    return graph(
        each(size, type="llm", prompt="What is {{ item }} plus one? Give the number.", temperature=0, stop=["."])
    )


FEATURES = {
    "Loop, {} rounds": (loop, 100),
    "{} parallel branches": (branches, 50),
    "A subgraph for each of {} items": (subgraphs, 100),
    "Code for each of {} items": (code, 50),
    "Remember {} notes, recall one": (memory, 50),
    "{} MB passed through 20 steps": (large_value, 1),
    "Embedded model calls: {}": (model_calls, 1),
}


async def quickest(work, *arguments):
    times = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        own = await work(*arguments)
        times.append(own or time.perf_counter() - started)
    return f"{min(times) * 1000:,.0f} ms"


async def in_python(path):
    assert (await stepwire.arun(stepwire.load(path))).status == "finished"


async def on_the_command_line(path):
    subprocess.run([sys.executable, "-m", "stepwire", "run", path], check=True, capture_output=True)


async def over_http(http, path):
    async with http.post("/runs", json={"graph": path.stem, "inputs": {}}) as response:
        assert (await response.json())["status"] == "finished"


async def in_the_studio(bench):
    await bench.run()
    return bench.seconds


async def without_a_window(folder, paths):
    server = Server(["-m", "stepwire", "serve", *map(str, paths.values()), "--port"], folder)
    await server.start()
    try:
        async with server.session() as http:
            ways = ((in_python,), (on_the_command_line,), (over_http, http))
            return {name: [await quickest(*way, path) for way in ways] for name, path in paths.items()}
    finally:
        server.kill()


async def with_a_window(folder, paths, rows):
    bench = Bench(folder)
    print("| Work | Python | Command line | HTTP | Studio |\n|---|---|---|---|---|")
    for name, path in paths.items():
        await bench.open(path.stem, json.loads(path.read_text()))
        print(f"| {name} | {' | '.join(rows[name])} | {await quickest(in_the_studio, bench)} |", flush=True)
    bench.window.close_without_asking()


def main(folder):
    paths = {}
    for name, (make, usual) in FEATURES.items():
        for size in (usual, usual * 10):
            path = paths[name.format(f"{size:,}")] = folder / f"{make.__name__}{size}.json"
            path.write_text(json.dumps(make(size)))
    rows = asyncio.run(without_a_window(folder, paths))
    application = QApplication([])
    application.setQuitOnLastWindowClosed(False)
    with asyncio.Runner(loop_factory=lambda: qasync.QEventLoop(application)) as runner:
        runner.run(with_a_window(folder, paths, rows))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["STEPWIRE_HOME"] = scratch
        main(Path(scratch))
