"""The cost of a tool call, beside the plainest way to do the same work. Run: python benchmarks/tools.py"""

import asyncio
import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from mcp import Client, StdioServerParameters
from pydantic import validate_call
from pydantic_monty import AsyncMonty

from stepwire.engine.calls import Call
from stepwire.graph.program import build_program
from stepwire.services.dispatch import Services

SERVER = Path(__file__).parent.parent / "sample_graphs" / "mcp_agent" / "server.py"


async def add_async(a: int, b: int) -> int:
    return a + b


def add(a: int, b: int) -> int:
    return a + b


async def compare(name, count, ours, other_name, other):
    """The two take turns, so that other load on the machine falls on both."""
    seconds = {ours: [], other: []}
    for _ in range(5):
        for work, found in seconds.items():
            began = perf_counter()
            for _ in range(count):
                await work()
            found.append((perf_counter() - began) / count)
    print(f"| {name} | {median(seconds[ours]) * 1e6:,.0f} | {other_name} | {median(seconds[other]) * 1e6:,.0f} |")


async def main(folder):
    document = {
        "format": 1,
        "nodes": [{"id": "start", "type": "start"}],
        "tools": {"library": {"mcp": {"command": sys.executable, "args": [str(SERVER)]}}},
    }
    program, services = build_program(document, folder / "graph.json", {"add": add, "add_async": add_async}), Services()

    def calling(kind, **request):
        async def work():
            services.prepare(call := Call(kind, request, "step", program))
            assert (await services.perform(call, print)).error is None

        return work

    print("| Call | Stepwire, µs | Beside | µs |\n|---|--:|---|--:|")
    args, checked, checked_async = {"a": 1, "b": 2}, validate_call(add), validate_call(add_async)
    ours, other = calling("tool", tool="add_async", args=args), "`validate_call` in `wait_for`"
    await compare("Async function", 2000, ours, other, lambda: asyncio.wait_for(checked_async(**args), 30))
    ours, other = calling("tool", tool="add", args=args), "the same with `to_thread`"
    await compare(
        "Blocking function", 1000, ours, other, lambda: asyncio.wait_for(asyncio.to_thread(checked, **args), 30)
    )
    async with AsyncMonty() as pool:

        async def monty():
            async with pool.checkout() as session:
                await session.feed_run("a + b", inputs=args)

        await compare("Code node", 200, calling("code", source="a + b", inputs=args, memory=256), "Monty alone", monty)
    async with Client(StdioServerParameters(command=sys.executable, args=[str(SERVER)])) as client:
        book = {"title": "Dracula"}
        ours = calling("tool", tool="library.find_book", args=book)
        await compare("MCP over stdio", 100, ours, "the MCP client alone", lambda: client.call_tool("find_book", book))
    await services.aclose()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(Path(scratch)))
