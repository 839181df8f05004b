"""An agent that calls a provider, in Stepwire and its peers: python benchmarks/providers.py [rows] [streams]

The job is one tool call and then an answer of 300 tokens, from a loopback provider, 20 runs at a time. Times are
processor time for a run, with Stepwire recording and the peers not. The peers need benchmarks/requirements.txt.

Then `stepwire serve` holds 1,000 such runs at once, each followed by a client of its own, at 20 tokens a second.
"""

import asyncio
import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import aiohttp
from clients.work import ANSWER, KEY, MODELS, QUESTION, TOKENS
from server import STEPWIRE, TOKEN, Server

CLIENTS = Path(__file__).absolute().with_name("clients")
LIBRARIES = {
    "Stepwire": "stepwire",
    "OpenAI Agents SDK": "agents_sdk",
    "LangGraph": "langgraph",
    "pydantic-ai": "pydantic_ai",
    "LiteLLM alone": "litellm",
}
LEFT_OUT = {("agents_sdk", "anthropic"), ("litellm", "openai")}
ROWS = {
    "A run, tokens streamed": ("openai", "streamed"),
    "A run, nobody watching tokens": ("openai", "whole"),
    "Anthropic's protocol, tokens streamed": ("anthropic", "streamed"),
    "Anthropic's protocol, nobody watching": ("anthropic", "whole"),
}
QUIET = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYTHONDONTWRITEBYTECODE": "",
}
SECONDS, STARTS = 1.5, 2
STREAMS, SECONDS_A_TOKEN = 1000, 0.05


@contextmanager
def provider(pause=0):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    process = subprocess.Popen([sys.executable, CLIENTS / "provider.py", str(port), str(pause)])
    try:
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()


def measured(library, protocol, mode, address, seconds):
    """None for a peer that is not installed. PEERS may name a folder that holds them."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPWIRE_")} | QUIET
    if library not in ("stepwire", "litellm") and "PEERS" in os.environ:
        environment["PYTHONPATH"] = os.environ["PEERS"]
    command = [sys.executable, CLIENTS / f"with_{library}.py", protocol, address, mode, str(seconds)]
    with tempfile.TemporaryDirectory() as home:
        began = time.time()
        done = subprocess.run(command, env=environment | {"STEPWIRE_HOME": home}, capture_output=True, text=True)
    if "ModuleNotFoundError" in done.stderr:
        return None
    if done.returncode:
        raise SystemExit(f"{library} failed:\n{done.stderr}")
    figures = json.loads(done.stdout.splitlines()[-1])
    return figures.get("ms") or figures["answered"] - began


def print_row(title, figures, unit):
    peers = [figure for name, figure in figures.items() if figure and name not in ("stepwire", "litellm")]
    cells = [f"{figures[name]:.3g} {unit}" if figures.get(name) else "" for name in LIBRARIES.values()]
    lead = f"{min(peers) / figures['stepwire']:.1f}x" if peers else ""
    print(f"| {title} | {' | '.join(cells)} | {lead} |", flush=True)


def rows():
    print(f"| | {' | '.join(LIBRARIES)} | Against the fastest peer |\n|---|{'--:|' * (len(LIBRARIES) + 1)}")
    with provider() as address:
        for title, (protocol, mode) in ROWS.items():
            able = [name for name in LIBRARIES.values() if (name, protocol) not in LEFT_OUT]
            print_row(title, {name: measured(name, protocol, mode, address, SECONDS) for name in able}, "ms")
        starts = {
            name: min(measured(name, "openai", "whole", address, 0) or 0 for _ in range(STARTS))
            for name in LIBRARIES.values()
            if (name, "openai") not in LEFT_OUT
        }
        print_row("Process start to first answer", starts, "s")


async def follow(http):
    """Gives when the answer's first and last tokens came, or None if it was not whole."""
    async with http.post("/runs", json={"inputs": {"question": QUESTION}, "background": True}) as response:
        run = (await response.json())["run"]
    body, first = bytearray(), None
    async with http.get(f"/runs/{run}/events") as response:
        async for piece in response.content.iter_any():
            body += piece
            first = first or (TOKENS[0].encode() in body and time.monotonic())
    ended = json.loads(body.rpartition(b"data: ")[2])
    return (first, time.monotonic()) if ended.get("outputs") == {"answer": ANSWER} else None


async def streams():
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    with provider(SECONDS_A_TOKEN) as address, tempfile.TemporaryDirectory() as folder:
        for name in ("graph.json", "work.py"):
            Path(folder, name).write_bytes((CLIENTS / name).read_bytes())
        Path(folder, "settings.json").write_text(json.dumps({"format": 1, "model": f"openai/{MODELS['openai']}"}))
        os.environ.update(OPENAI_API_BASE=f"{address}/v1", OPENAI_API_KEY=KEY)
        server = Server(STEPWIRE, Path(folder))
        await server.start()
        try:
            async with aiohttp.ClientSession(
                f"http://127.0.0.1:{server.port}",
                headers={"Authorization": f"Bearer {TOKEN}"},
                connector=aiohttp.TCPConnector(limit=0),
            ) as http:
                began = time.monotonic()
                spans = [span for span in await asyncio.gather(*(follow(http) for _ in range(STREAMS))) if span]
            memory, spent = await server.megabytes(), await server.processor_seconds()
        finally:
            server.kill()
    at_once = max(sum(first <= moment < last for first, last in spans) for moment, _ in spans)
    print(
        f"\nserve: {len(spans):,} of {STREAMS:,} runs whole, {at_once:,} streaming at once. A reply of "
        f"{len(TOKENS) * SECONDS_A_TOKEN:.0f} s took {statistics.median(last - first for first, last in spans):.1f} s, "
        f"and all were done in {max(last for _, last in spans) - began:.1f} s, with {spent} of processor and {memory}."
    )


if __name__ == "__main__":
    parts = sys.argv[1:] or ["rows", "streams"]
    if "rows" in parts:
        rows()
    if "streams" in parts:
        asyncio.run(streams())
