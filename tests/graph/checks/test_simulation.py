"""Seeded random graphs, each run for every answer of its conditions and tools. STEPWIRE_TEST_SEEDS tries more."""

import asyncio
import os
import random
import re
from itertools import product

import pytest

from stepwire.engine.calls import Answer
from stepwire.engine.events import StepEnded
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.graph.checks import check
from stepwire.graph.program import build_program
from support.graphs import branch, call, document, finish, required, value

SEEDS = int(os.environ.get("STEPWIRE_TEST_SEEDS", 80))
FLAGS = ["f0", "f1", "f2"]


class Tools:
    """Each tool fails or not as the run's plan says for that visit, and gives a value that no other step gives."""

    def __init__(self, plan):
        self.plan, self.visits = plan, {}

    def prepare(self, call):
        call.idempotent = True

    async def perform(self, call, emit):
        node = call.request["args"]["expression"]
        visit = self.visits[node] = self.visits.get(node, -1) + 1
        fails = self.plan.get((node, min(visit, 1)))
        return Answer(None, {"kind": "tool", "message": "down"}) if fails else Answer(node)


def random_graph(rng, style):
    names = [f"n{number}" for number in range(rng.randint(3, 8))]
    nodes, wires, fallible = {}, [], []
    for number, name in enumerate(names):
        kind = rng.choice(["set", "set", "condition", "condition", "tool" if len(fallible) < 2 else "set"])
        if kind == "condition":
            nodes[name], ports = branch(yes=rng.choice(FLAGS)), ["yes", "else"]
        elif kind == "tool":
            nodes[name], ports = call("calculator", {"expression": name}), ["next", "error"]
            fallible.append(name)
        else:
            nodes[name], ports = value(name, **rng.choice([{}, {"output": "shared"}])), ["next"]
        nodes[name]["needs"] = rng.choice(["all", "all", "no_failure", "any"])
        for port in ports:
            later = [*names[number + 1 :], "done"]
            count = rng.choice([1, 1, 1, 2] + [0] * (port != "error"))
            wires += [f"{name}:{port}-{target}" for target in rng.sample(later, min(count, len(later)))]
        if style == "loops" and kind == "tool":
            wires = [wire for wire in wires if not wire.startswith(f"{name}:error")]
            wires += [f"{name}:error-{rng.choice(names[: number + 1])}", f"{name}:limit-{rng.choice(later)}"]
    wires += [f"start-{target}" for target in {names[0]: 0, rng.choice(names): 0}]
    if style == "catch":
        wires = [wire for wire in wires if ":error" not in wire] + [f"rescue-{rng.choice([*names, 'done'])}"]
        nodes["rescue"] = {"type": "catch"}
    return " ".join(wires), nodes, fallible


async def outcomes(graph, fallible):
    """Every step of every run, and each run's error."""
    program, found = build_program(graph), []
    visits = list(product(fallible, (0, 1)))
    for answers in product((False, True), repeat=len(FLAGS) + len(visits)):
        run = Run(
            program,
            RunSpec(inputs=dict(zip(FLAGS, answers, strict=False))),
            Tools(dict(zip(visits, answers[3:], strict=True))),
        )
        events = []
        run.listen(events.append)
        result = await run.execute()
        found.append(([event for event in events if isinstance(event, StepEnded)], result.error))
    return found


def probed(rng, style):
    """A graph, and the same with a key read in one node: unguarded for the checks, and noted for the engine."""
    wires, nodes, fallible = random_graph(rng, style)
    state = dict.fromkeys(FLAGS, required("boolean"))
    key = rng.choice([settings.get("output", name) for name, settings in nodes.items() if name != "rescue"])
    reader = rng.choice([name for name in nodes if nodes[name]["type"] == "set"] + ["done"])

    def reading(expression):
        text = reader + "{{ " + expression + " }}"
        probe = {"type": "end", "outputs": {"x": text}} if reader == "done" else nodes[reader] | {"value": text}
        return document(wires, state, **({"done": finish()} | nodes | {reader: probe}))

    return reading(key), reading(f"'' if {key} is defined else ' lacks it'"), fallible


@pytest.mark.parametrize("style", ["plain", "loops", "catch"])
def test_warnings_are_of_what_happens_in_some_run(style):
    tally = {"missing": [0, 0], "conflict": [0, 0]}
    for seed in range(SEEDS):
        checked, run, fallible = probed(random.Random(seed), style)
        warnings = " ".join(problem.message for problem in check(checked))
        runs = asyncio.run(outcomes(run, fallible))
        conflicts = "'conflict'" in str(runs)
        assert "will conflict" not in warnings or conflicts, (seed, warnings)
        tally["conflict"][0] += conflicts
        tally["conflict"][1] += "will conflict" in warnings
        if conflicts:  # The run ends there, before what follows can be seen.
            continue
        lacks = any("lacks it" in str(step) for steps, _ in runs for step in steps)
        assert "has no value" not in warnings or lacks, (seed, warnings)
        tally["missing"][0] += lacks
        tally["missing"][1] += "has no value" in warnings
        skipped = {step.step.partition("#")[0] for steps, _ in runs for step in steps if step.status == "skipped"}
        assert set(re.findall(r"skips the join '(\w+)'", warnings)) <= skipped, (seed, warnings)
        if "reaches no end" in warnings:
            assert any(error and error["kind"] == "dead_end" for _, error in runs), (seed, warnings)
    assert tally["missing"][0] > 0
    assert all(warned >= int(0.95 * happened) for happened, warned in tally.values()), tally
