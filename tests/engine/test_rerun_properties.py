"""Seeded random graphs, rerun and resumed under random timing. STEPWIRE_TEST_SEEDS=5000 tries many more."""

import asyncio
import os
import random

from stepwire.engine.calls import Answer
from stepwire.engine.events import StepStarted
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from support.graphs import document, finish, include
from support.reference import random_graph

SEEDS = int(os.environ.get("STEPWIRE_TEST_SEEDS", 300)) // 3


class Naming:
    """Answers each call with its step's id, so that an answer given to another step shows. Some fail once."""

    def __init__(self, rng, failing=()):
        self.rng, self.failing, self.made = rng, set(failing), []

    def prepare(self, call):
        call.idempotent = bool(call.idempotent)

    async def perform(self, call, emit):
        for _ in range(self.rng.choice([0, 1, 2, 5, 20])):
            await asyncio.sleep(0)
        if call.step in self.failing:
            self.failing.remove(call.step)
            return Answer(None, {"kind": "tool", "message": "once"})
        self.made.append(call.step)
        return (
            Answer(None, {"kind": "tool", "message": "boom"}) if "boom" in call.request.values() else Answer(call.step)
        )


async def execute(program, outside, spec=None, **options):
    run, told = Run(program, spec or RunSpec(), outside, **options), []
    run.listen(told.append)
    return await asyncio.wait_for(run.execute(), 30), told


def for_finished_runs(bench, check):
    async def check_all():
        for seed in range(SEEDS):
            rng = random.Random(seed)
            graph = random_graph(rng)
            if seed % 2:
                graph = document("start-sub-done", sub=include(graph, for_each=[1, 2]), done=finish("sub"))
            program, outside = bench.program(graph), Naming(rng)
            result, told = await execute(program, outside)
            if result.status == "finished" and outside.made:
                await check(seed, rng, program, result, told, outside.made)

    asyncio.run(check_all())


def test_a_rerun_calls_only_what_follows_from_its_step(bench):
    async def check(seed, rng, program, first, told, made):
        steps = [event for event in told if isinstance(event, StepStarted)]
        start = None if any("/" in one.step for one in steps) else rng.choice(made)
        following = {start}
        for one in steps:
            following |= {one.step} if following.intersection(one.after) else set()
        outside, spec = Naming(rng), RunSpec(parent="old", from_step=start, allow_effects=True)
        result, _ = await execute(program, outside, spec, reusable=Replay(told).reusable(bool(start)))
        assert (result.outputs, set(outside.made)) == (first.outputs, following & set(made)), seed

    for_finished_runs(bench, check)


def test_resuming_after_passing_failures_ends_as_if_there_had_been_none(bench):
    async def check(seed, rng, program, first, told, made):
        inner = program.included.get("sub", program)
        unhandled = [step for step in made if inner.node(step.rpartition("/")[2].partition("#")[0]).tool == "say"]
        outside, told = Naming(rng, rng.sample(unhandled, min(3, len(unhandled)))), []
        for _ in range(4):
            result, more = await execute(program, outside, replay=Replay(told) if told else None)
            told += more
        assert (result.outputs, sorted(outside.made)) == (first.outputs, sorted(made)), seed

    for_finished_runs(bench, check)
