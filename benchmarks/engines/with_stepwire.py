"""Each function builds a graph and gives what is timed. Tools keep their defaults: not idempotent, with a timeout."""

import asyncio
import json
from itertools import pairwise
from pathlib import Path

import work

import stepwire

WORK = str(Path(__file__).with_name("work.py"))
COUNTER = {"n": {"type": "integer", "default": 0}}


def write_graph(folder, nodes, edges, state, output):
    nodes = [{"id": "start", "type": "start"}, *nodes, {"id": "done", "type": "end", "outputs": {"n": output}}]
    document = {"format": 1, "state": state, "tools": {"work": {"python": WORK}}, "limits": {"steps": 10**7}}
    path = folder / "graph.json"
    path.write_text(json.dumps(document | {"nodes": nodes, "edges": edges}))
    return path


def tool(name, function, args, **more):
    """`function` is handed over as the peers' are, unless it is named as `work.NAME`, in the tool file."""
    return {"id": name, "type": "tool", "tool": function, "args": args, **more}


def load(path):
    return stepwire.load(path, tools=[work.add_one, work.add_one_async, work.message_async, work.wait])


def chain(*names):
    return [{"from": source, "to": target} for source, target in pairwise(names)]


def looping(folder, body, rule, rounds, state, output):
    test = {"id": "test", "type": "condition", "cases": [{"port": "again", "when": rule}]}
    back = {"from": "test", "port": "again", "to": body["id"], "max": rounds}
    edges = [*chain("start", body["id"], "test"), back, {"from": "test", "port": "else", "to": "done"}]
    return load(write_graph(folder, [body, test], edges, state, output))


def loop(folder, size, record=False, blocking=False, from_file=False, **_):
    body = tool("add", "work." * from_file + ("add_one" if blocking else "add_one_async"), {"n": "{{ n }}"}, output="n")
    graph = looping(folder, body, f"n < {size}", size, COUNTER, "{{ n }}")
    return lambda: stepwire.run(graph, record=record).outputs["n"]


def chat(folder, size):
    body = tool("say", "message_async", {"n": "{{ messages | length }}"}, output="messages")
    state = {"messages": {"merge": "append"}}
    graph = looping(folder, body, f"messages | length < {size}", size, state, "{{ messages | length }}")
    return lambda: stepwire.run(graph).outputs["n"]


def fan_out(folder, size):
    each = tool("each", "wait", {"seconds": "{{ item }}"}, for_each=[0.05] * size, concurrency=size)
    graph = load(write_graph(folder, [each], chain("start", "each", "done"), {}, "{{ each | length }}"))
    return lambda: stepwire.run(graph, record=False).outputs["n"]


def line_file(folder, size, function="add_one_async"):
    steps = [tool(f"s{n}", function, {"n": "{{ n }}"}, output="n") for n in range(size)]
    return write_graph(folder, steps, chain("start", *(step["id"] for step in steps), "done"), COUNTER, "{{ n }}")


def many_runs(folder, size):
    graph = load(line_file(folder, 10))

    async def all_of_them():
        results = await asyncio.gather(*(stepwire.arun(graph) for _ in range(size)))
        return sum(result.outputs["n"] == 10 for result in results)

    return lambda: asyncio.run(all_of_them())


def uneven(folder, size):
    quick = [tool(f"q{n}", "wait", {"seconds": 0.1}) for n in range(size)]
    edges = chain("start", *(step["id"] for step in quick), "done") + chain("start", "slow", "done")
    graph = load(write_graph(folder, [*quick, tool("slow", "wait", {"seconds": 0.5})], edges, {}, size))
    return lambda: stepwire.run(graph, record=False).outputs["n"]


def line(folder, size):
    path = line_file(folder, size)
    return lambda: stepwire.run(load(path), record=False).outputs["n"]
