"""A graph's web page, as its visitors' browsers call it, on loopback: python benchmarks/pages.py

The graph is a chat that keeps its history, and each reply has 300 tokens.

1. The time to the first token through the page's endpoint, and from the provider alone, turn about.
2. 500 visitors of one link at once, at 20 tokens a second. Each opens the page, sends a message, has the reply
   formatted and reloads. A visitor is lost unless the stream and the reload both give their own conversation, whole.
   The link's limits are raised to let them in, and are still counted.
"""

import asyncio
import json
import os
import resource
import statistics
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
from clients.work import ANSWER, KEY, MODELS, TOKENS
from providers import provider
from server import STEPWIRE, Server

SAMPLES, TURNS_A_THREAD, WARM_UPS = 60, 10, 3
VISITORS, SECONDS_A_TOKEN, MOST_SECONDS = 500, 0.05, 100
LIMITS = {"dollars_a_day": 1000, "messages_a_minute": 1000, "visitor_messages_a_minute": 1000}
GRAPH = {
    "format": 1,
    "state": {
        "message": {"type": "string", "input": True},
        "history": {"type": "array", "merge": "append", "scope": "conversation"},
    },
    "chat": {"input": "message", "output": "answer"},
    "nodes": [
        {"id": "start", "type": "start"},
        {"id": "talk", "type": "llm", "prompt": "{{ message }}", "history": "history"},
        {"id": "done", "type": "end", "outputs": {"answer": "{{ talk }}"}},
    ],
    "edges": [{"from": "start", "to": "talk"}, {"from": "talk", "to": "done"}],
}


@asynccontextmanager
async def linked_server(pause):
    """Gives the provider's address, the server, a session with no credential, and a link's secret."""
    with provider(pause) as address, tempfile.TemporaryDirectory() as folder:
        Path(folder, "graph.json").write_text(json.dumps(GRAPH))
        Path(folder, "settings.json").write_text(json.dumps({"format": 1, "model": f"openai/{MODELS['openai']}"}))
        os.environ.update(OPENAI_API_BASE=f"{address}/v1", OPENAI_API_KEY=KEY)
        server = Server(STEPWIRE, Path(folder))
        await server.start()
        try:
            async with server.session() as http, http.post("/links", json={"limits": LIMITS}) as response:
                secret = (await response.json())["path"].partition("#")[2]
            base, connector = f"http://127.0.0.1:{server.port}/g/graph/", aiohttp.TCPConnector(limit=0)
            async with aiohttp.ClientSession(base, connector=connector, raise_for_status=True) as http:
                yield address, server, http, secret
        finally:
            server.kill()


async def new_pass(http, secret):
    async with http.post("passes", headers={"Authorization": f"Bearer {secret}"}) as response:
        return {"Authorization": f"Bearer {(await response.json())['pass']}"}


def send(http, headers, thread, text, address="agent"):
    body = {
        "threadId": thread,
        "runId": os.urandom(8).hex(),
        "messages": [{"id": "1", "role": "user", "content": text}],
    }
    return http.post(address, json=body, headers=headers)


async def timed(request):
    """When the request began, when its first token came and when it ended, and its events."""
    began, first, body = time.perf_counter(), None, bytearray()
    async with request as response:
        async for piece in response.content.iter_any():
            body += piece
            first = first or (TOKENS[0].strip().encode() in body and time.perf_counter())
    events = [json.loads(line[6:]) for line in body.splitlines() if line.startswith(b"data: {")]
    return began, first, time.perf_counter(), events


async def first_tokens():
    alone, through = [], []
    async with linked_server(0.001) as (address, _, http, secret):
        headers = await new_pass(http, secret)
        direct = {"model": MODELS["openai"], "stream": True, "messages": [{"role": "user", "content": "Hello"}]}
        for number in range(WARM_UPS + SAMPLES):
            for times, request in (
                (alone, http.post(f"{address}/v1/chat/completions", json=direct)),
                (through, send(http, headers, str(number // TURNS_A_THREAD), "Hello")),
            ):
                began, first, *_ = await timed(request)
                times.append(1000 * (first - began))
    print(f"| First token, {SAMPLES} messages | Median | p95 |\n|---|--:|--:|")
    added = [page - bare for bare, page in zip(alone, through, strict=True)]
    for name, times in (("The provider alone", alone), ("Through the page's endpoint", through), ("Added", added)):
        times = sorted(times[WARM_UPS:])
        print(f"| {name} | {statistics.median(times):.1f} ms | {times[int(0.95 * SAMPLES)]:.1f} ms |", flush=True)


async def visit(http, secret, number):
    """Gives when the visitor's first and last tokens came, or None if they were lost."""
    headers, text = await new_pass(http, secret), f"I am visitor {number}."
    async with http.get("about", headers=headers) as response:
        await response.read()
    _, first, last, events = await timed(send(http, headers, "thread", text))
    async with http.post("markdown", json={"texts": [ANSWER]}, headers=headers) as response:
        await response.read()
    *_, again = await timed(http.get("threads/thread", headers=headers))
    is_streamed = "".join(event.get("delta", "") for event in events) == ANSWER and events[-1]["type"] == "RUN_FINISHED"
    is_kept = [message["content"] for message in again[1]["messages"]] == [text, ANSWER]
    return (first, last) if is_streamed and is_kept else None


async def crowd():
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
    async with linked_server(SECONDS_A_TOKEN) as (_, server, http, secret), asyncio.timeout(MOST_SECONDS):
        began = time.perf_counter()
        visits = await asyncio.gather(
            *(visit(http, secret, number) for number in range(VISITORS)), return_exceptions=True
        )
        seconds, memory, spent = time.perf_counter() - began, await server.megabytes(), await server.processor_seconds()
    spans = [span for span in visits if isinstance(span, tuple)]
    at_once = max(sum(first <= moment < last for first, last in spans) for moment, _ in spans)
    print(
        f"\n{VISITORS} visitors: {VISITORS - len(spans)} lost, {at_once} streaming at once. A reply of "
        f"{len(TOKENS) * SECONDS_A_TOKEN:.0f} s took {statistics.median(last - first for first, last in spans):.1f} s, "
        f"and all were done in {seconds:.1f} s, with {spent} of processor and {memory}."
    )
    return VISITORS - len(spans)


if __name__ == "__main__":
    asyncio.run(first_tokens())
    raise SystemExit(1 if asyncio.run(crowd()) else 0)
