"""Evaluations in a line or two."""

import asyncio
import json

from stepwire.evaluation.api import evaluate
from stepwire.evaluation.estimate import estimate
from stepwire.evaluation.results import Options
from stepwire.evaluation.suite import load_suite
from support.graphs import document, finish, required

TEXT = {"text": required("string")}
COLOURS = [
    {"text": text, "expected": expected} for text, expected in (("red", "red"), ("blue", "blue"), ("pink", "rose"))
]
LOUD = {"now": {}, "loud": {"nodes": {"second": {"prompt": "Shout {{ first }}"}}}}


def ask(prompt, **more):
    return {"type": "llm", "prompt": prompt} | more


def last_word(request):
    """A model that repeats a prompt's last word; told to shout, with a bang."""
    prompt = request["messages"][-1]["content"]
    return prompt.split()[-1] + "!" * prompt.startswith("Shout")


def judge(request):
    """A model that likes everything but pink."""
    prompt = request["messages"][-1]["content"]
    return json.dumps({"reason": "I looked.", "holds": "pink" not in prompt})


def two_calls(second="Repeat {{ first }}", top=None, **first):
    nodes = {"first": ask("Repeat {{ text }}", **first), "second": ask(second), "done": finish(label="second")}
    return document("start-first-second-done", TEXT, top, **nodes)


def one_node(node, state=TEXT, top=None):
    return document("start-a-done", state, top, a=node, done=finish(label="a"))


def echo():
    return document("start-done", TEXT, done=finish(label="text"))


def write(project, graph=None, cases=COLOURS, **settings):
    if graph:
        project.graph(graph)
    return project.write("graph.eval.json", json.dumps({"format": 1, "graph": "graph.json", "cases": cases} | settings))


def evaluated(project, graph=None, cases=COLOURS, options=None, **settings):
    return evaluate(write(project, graph, cases, **settings), **options or {})


def estimated(path, **options):
    return asyncio.run(estimate(load_suite(path), Options(**options)))


def cells_of(summary, variant="now"):
    return sorted(
        (one for one in summary.evaluation.cells if one.variant == variant), key=lambda one: (one.case, one.repeat)
    )


def labels_of(summary, variant="now"):
    return [cell.outputs.get("label") for cell in cells_of(summary, variant)]


def means_of(summary, variant="now"):
    return {name: score.mean for name, score in summary.variants[variant].scores.items()}
