"""`stepwire serve` under 200 concurrent clients, on loopback: python benchmarks/server.py

Each run makes three recorded tool calls in a row. A run is lost unless its client got the right outputs and, for
Stepwire, the journal holds it as finished. The peer needs benchmarks/requirements.txt.
"""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path

import aiohttp

from stepwire.journal.store import Journal

CLIENTS = 200
TOKEN = os.urandom(16).hex()
MOST_SECONDS = 90
"""For one row of the table."""

TOOLS = """
import asyncio

async def add_one(number: int, wait: float):
    await asyncio.sleep(wait)
    return number + 1

add_one.idempotent = True
"""
CALL = {"type": "tool", "tool": "kit.add_one", "args": {"number": "{{ number }}", "wait": "{{ wait }}"}}
GRAPH = {
    "format": 1,
    "tools": {"kit": {"python": "kit.py"}},
    "state": {"number": {"type": "integer", "input": True}, "wait": {"type": "number", "input": True}},
    "nodes": [
        {"id": "start", "type": "start"},
        *({"id": name, "output": "number"} | CALL for name in "abc"),
        {"id": "done", "type": "end", "outputs": {"number": "{{ number }}"}},
    ],
    "edges": [{"from": one, "to": other} for one, other in pairwise(["start", *"abc", "done"])],
}
STEPWIRE = ["-c", "from stepwire.headless.cli import main; raise SystemExit(main())", "serve", "graph.json", "--port"]
LANGGRAPH = [str(Path(__file__).absolute().with_name("server_peer.py"))]


class Server:
    def __init__(self, arguments, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.command, self.folder = [sys.executable, *arguments, str(self.port)], folder

    async def start(self, **variables):
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPWIRE_")}
        environment |= {"STEPWIRE_HOME": str(self.folder), "STEPWIRE_TOKEN": TOKEN} | variables
        self.process = subprocess.Popen(self.command, cwd=self.folder, env=environment, stdout=subprocess.DEVNULL)
        while self.process.poll() is None:
            with suppress(aiohttp.ClientError):
                async with self.session() as http, http.get("/health"):
                    return
            await asyncio.sleep(0.1)
        raise SystemExit("The server did not start.")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def session(self):
        return aiohttp.ClientSession(f"http://127.0.0.1:{self.port}", headers={"Authorization": f"Bearer {TOKEN}"})

    async def megabytes(self):
        found = await self._metric("process_resident_memory_bytes")
        return f"{found / 1e6:.0f} MB" if found else "unknown"

    async def processor_seconds(self):
        found = await self._metric("process_cpu_seconds_total")
        return f"{found:.1f} s" if found else "unknown"

    async def _metric(self, name):
        async with self.session() as http, http.get("/metrics") as response:
            found = re.search(rf"^{name} (\S+)", await response.text(), re.MULTILINE)
        return found and float(found[1])


async def waiting(http, inputs, headers=None):
    async with http.post("/runs", json={"inputs": inputs}, headers=headers) as response:
        return await response.json()


async def keyed(http, inputs):
    """Sends the request again until it is answered, as a careful client does."""
    key = {"Idempotency-Key": os.urandom(16).hex()}
    while True:
        try:
            return await waiting(http, inputs, key)
        except aiohttp.ClientError:
            await asyncio.sleep(0.2)


async def streaming(http, inputs):
    async with http.post("/runs", json={"inputs": inputs, "background": True}) as response:
        run = (await response.json())["run"]
    async with http.get(f"/runs/{run}/events") as response:
        return json.loads((await response.text()).rpartition("data: ")[2]) | {"run": run}


async def measure(server, name, work, request, each, wait, kill=False):
    """Prints a row, and gives the ids of the runs that came back right and the number of those that did not."""
    latencies, right, total = [], [], CLIENTS * each

    async def client(first):
        async with server.session() as http:
            for number in range(first, first + each):
                began = time.perf_counter()
                result = await request(http, {"number": number, "wait": wait})
                latencies.append(time.perf_counter() - began)
                if result.get("outputs") == {"number": number + 3}:
                    right.append(result["run"])

    async def kill_halfway():
        while len(latencies) < total // 2:
            await asyncio.sleep(0.01)
        server.kill()
        await server.start()

    began = time.perf_counter()
    async with asyncio.timeout(MOST_SECONDS):
        await asyncio.gather(*(client(n * each) for n in range(CLIENTS)), *([kill_halfway()] if kill else ()))
    rate, lost = total / (time.perf_counter() - began), total - len(set(right))
    median, slow = (sorted(latencies)[int(total * share)] * 1000 for share in (0.5, 0.99))
    print(f"| {work} | {name} | {total:,} | {rate:,.0f} | {median:,.0f} ms | {slow:,.0f} ms | {lost} |", flush=True)
    return right, lost


async def main(folder):
    (folder / "kit.py").write_text(TOOLS)
    (folder / "graph.json").write_text(json.dumps(GRAPH))
    shared = [("Instant tools", waiting, 0), ("50 ms tools", waiting, 0.05)]
    own = [
        ("Instant tools, idempotency keys", keyed, 10, 0),
        ("50 ms tools, background and event stream", streaming, 5, 0.05),
        ("50 ms tools, idempotency keys, killed halfway", keyed, 10, 0.05, True),
    ]
    print(f"| Work, {CLIENTS} clients | Server | Runs | Runs/s | Median | p99 | Lost |\n|---|---|--:|--:|--:|--:|--:|")
    answered, lost, memory = set(), 0, []
    server = Server(STEPWIRE, folder)
    try:
        await server.start()
        for row in [*((work, request, 15, wait) for work, request, wait in shared), *own]:
            right, wrong = await measure(server, "Stepwire", *row)
            answered, lost = answered | set(right), lost + wrong
            memory.append(f"{await server.megabytes()} after {len(answered):,} runs")
        if find_spec("aiosqlite"):
            server.kill()
            await (server := Server(LANGGRAPH, folder)).start()
            for work, request, wait in shared:
                await measure(server, "LangGraph, FastAPI", work, request, 2, wait)
    finally:
        server.kill()
    with closing(Journal(folder / "runs.sqlite")) as journal:
        recorded = {summary.run: summary.status for summary in journal.runs()}
    agrees = recorded == dict.fromkeys(answered, "finished")
    print(
        f"\nThe journal holds {len(recorded):,} runs: {'' if agrees else 'NOT '}exactly those answered, all finished."
    )
    print(f"Resident memory: {memory[0]}, and {memory[-2]}.")
    return 0 if agrees and not lost else 1


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        raise SystemExit(asyncio.run(main(Path(scratch))))
