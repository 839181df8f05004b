"""Seeded random graphs. STEPWIRE_TEST_SEEDS=5000 tries many more."""

import asyncio
import os
import random

from pydantic_core import from_json, to_json

from stepwire.engine.calls import Answer
from stepwire.engine.events import CallEnded, CallStarted, RunEnded, StepEnded
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import RunSpec
from stepwire.journal.packing import Packer, Unpacker
from stepwire.journal.trace import Trace
from support.graphs import document, finish, include, question
from support.reference import Reference, random_graph

SEEDS = int(os.environ.get("STEPWIRE_TEST_SEEDS", 300))


class Jittery:
    """Answers the bench's tools after a random number of turns of the event loop."""

    def __init__(self, rng):
        self.rng, self.made = rng, []

    def prepare(self, call):
        call.idempotent = bool(call.idempotent)

    async def perform(self, call, emit):
        self.made.append(call.step)
        for _ in range(self.rng.choice([0, 1, 2, 5, 20])):
            await asyncio.sleep(0)
        text = call.request["args"]["text"]
        return Answer(None, {"kind": "tool", "message": text}) if call.request["tool"] == "boom" else Answer(text)


async def execute(program, rng, earlier=None, supervisor=None):
    outside, told = Jittery(rng), []
    run = Run(program, RunSpec(), outside, replay=earlier and Replay(earlier), retry_unknown=True)
    run.listen(told.append)
    if supervisor:
        run.supervise(supervisor)
    run.questions.given = {"ask#c1": "yes"}
    return await asyncio.wait_for(run.execute(), 30), told, outside.made


def statuses(told):
    return {event.step: event.status for event in told if isinstance(event, StepEnded)}


def through_json(told):
    packer = Packer()
    for event in told:
        packer.add(event)
    return list(Unpacker().events(from_json(to_json(packer.records))))


def test_any_timing_gives_the_steps_and_outputs_that_the_rules_say(bench):
    async def check(seed):
        rng = random.Random(seed)
        graph = random_graph(rng)
        expected, program = Reference(graph, rng), bench.program(graph)
        for _ in range(3):
            result, told, _ = await execute(program, rng)
            assert statuses(told) == expected.steps, seed
            assert result.outputs.get("log") == expected.log, seed
            assert result.status == "finished" or result.error["kind"] == "dead_end", seed
        return len(program.plan.loops), "skipped" in expected.steps.values(), result.status

    async def check_all():
        return [await check(seed) for seed in range(SEEDS)]

    seen = asyncio.run(check_all())
    assert any(loops > 1 and skipped and status == "finished" for loops, skipped, status in seen)


def test_the_trace_shows_the_state_that_each_step_really_saw(bench):
    class Watching:
        def __init__(self):
            self.seen = {}

        async def before(self, step):
            self.seen[step.step] = step.branch.state.values()

        async def after(self, step):
            pass

        async def failed(self, step, failure):
            return False

        async def failed_for_good(self, step, failure, handler):
            pass

    async def check_all():
        for seed in range(SEEDS // 3):
            rng, watching = random.Random(seed), Watching()
            program = bench.program(random_graph(rng))
            trace = Trace(program, through_json((await execute(program, rng, supervisor=watching))[1]))
            assert {step: trace.state(trace.by_id[step]) for step in watching.seen} == watching.seen, seed

    asyncio.run(check_all())


async def check_every_cut(program, rng, seed):
    whole, told, _ = await execute(program, rng)
    told = through_json(told)
    for cut in range(1, len(told)):
        kept = told[:cut]
        result, more, made = await execute(program, rng, kept)
        assert (result.status, result.outputs) == (whole.status, whole.outputs), (seed, cut)
        assert not {event.step for event in kept if isinstance(event, CallEnded)} & set(made), (seed, cut)
        yield Trace(program, [*kept, *more]), told


def test_a_journal_cut_at_any_record_resumes_to_the_same_end_and_repeats_no_finished_call(bench):
    async def check_all():
        for seed in range(SEEDS // 10):
            rng = random.Random(seed)
            graph = random_graph(rng)
            if seed % 2:
                graph = document(
                    "start-sub-done sub:error-done",
                    sub=include(graph, for_each=[1, 2]),
                    done=finish(sub="sub | default(0)"),
                )
            async for trace, told in check_every_cut(bench.program(graph), rng, seed):
                if not any(isinstance(event, StepEnded) and event.step == "sub#1" and event.error for event in told):
                    assert {step.step: step.status for step in trace.steps} == statuses(told), seed

    asyncio.run(check_all())


def test_a_journal_cut_after_a_catch_goes_on_from_that_catch(bench):
    async def check_all():
        caught = 0
        for seed in range(SEEDS):
            rng = random.Random(seed)
            graph = random_graph(rng)
            graph["edges"] = [edge for edge in graph["edges"] if edge["port"] != "error" or edge["to"] != "done"]
            rescue = document(
                "rescue-ask:yes-sorry", rescue={"type": "catch"}, ask=question("?"), sorry=finish("error", "log")
            )
            program = bench.program(
                graph | {"nodes": graph["nodes"] + rescue["nodes"][1:], "edges": graph["edges"] + rescue["edges"]}
            )
            whole, told, _ = await execute(program, rng)
            asked = [n for n, event in enumerate(told) if isinstance(event, CallStarted) and event.kind == "human"]
            if asked:
                caught += 1
                result, more, made = await execute(program, rng, through_json(told[: asked[0]]))
                assert (result.outputs, made) == (whole.outputs, []), seed
                assert isinstance(more[-1], RunEnded)
        assert caught

    asyncio.run(check_all())
