"""Graph documents in a line or two."""

import re
from itertools import pairwise

NUMBER = {"type": "integer", "default": 0}
LIST = {"type": "array", "merge": "append", "default": []}

_STOP = re.compile(r"(?P<node>\w+)(?:\((?P<max>\d+)\))?(?::(?P<port>\w+))?")


def document(chains, state=None, top=None, **nodes):
    """`chains` reads like "start-a-b b:yes-c c-a(3)": `:yes` leaves by that port, `(3)` is the max of the wire in.

    `start` and, if it is not given, `done` are added.
    """
    edges = []
    for chain in chains.split():
        for source, target in pairwise(_STOP.fullmatch(stop) for stop in chain.split("-")):
            edge = {"from": source["node"], "port": source["port"], "to": target["node"]}
            edge["max"] = target["max"] and int(target["max"])
            edges.append({key: value for key, value in edge.items() if value is not None})
    nodes = {"start": {"type": "start"}} | nodes
    if any(edge["to"] == "done" for edge in edges):
        nodes.setdefault("done", finish())
    listed = [{"id": name} | settings for name, settings in nodes.items()]
    return {"format": 1, "state": state or {}, "nodes": listed, "edges": edges} | (top or {})


def finish(*keys, **expressions):
    named = {key: key for key in keys} | expressions
    return {"type": "end", "outputs": {name: "{{ " + source + " }}" for name, source in named.items()}}


def value(setting, **more):
    return {"type": "set", "value": setting} | more


def call(tool, args=None, **more):
    return {"type": "tool", "tool": tool, "args": args or {}} | more


def branch(**cases):
    return {"type": "condition", "cases": [{"port": port, "when": rule} for port, rule in cases.items()]}


def collect(mode="list", **more):
    return {"type": "aggregator", "mode": mode} | more


def question(prompt, choices=("yes", "no"), **more):
    return {"type": "human", "prompt": prompt, "choices": list(choices)} | more


def include(graph, inputs=None, **more):
    return {"type": "subgraph", "graph": graph, "inputs": inputs or {}} | more


def required(kind):
    return {"type": kind, "input": True}


def reply(text, **more):
    return {"type": "reply", "text": text} | more
