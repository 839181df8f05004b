"""Times calls in a row, and runs on 1, 2 and 4 workers; then kills workers under 200 runs and counts what was lost.

    source scripts/ci_services.sh && python benchmarks/temporal.py [limits]

`limits` times the largest cases instead: a 60 MB value, long loops and a wide fan-out.
"""

import asyncio
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from stepwire.engine.events import CallEnded
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import load_program
from support.fleet import Fleet
from support.graphs import NUMBER, branch, call, document, finish, required, value

SLOTS = 4
WAIT = 1.5
CHAOS_RUNS = 200
STEPS = ("a", "b", "c")
ONE_CALL = document("start-a-done", a=call("kit.say", {"text": 1}))
SAY = call("kit.say", {"text": "{{ n + 1 }}"}, output="n")
CALCULATE = call("calculator", {"expression": "{{ n }} + 1"}, output="n")
WORK = """
async def work(name, wait):
    mark(f"began {name}")
    await asyncio.sleep(wait)
    mark(f"ended {name}")
    return [name, os.getpid()]
"""


def chain(wait, **more):
    nodes = {step: call("kit.work", {"name": "{{ n }}" + step, "wait": wait}, **more) for step in STEPS}
    return document(f"start-{'-'.join(STEPS)}-done", {"n": required("integer")}, **nodes, done=finish(*STEPS))


def make_fleet(folder, name, **graphs):
    (folder / name).mkdir()
    fleet = Fleet(folder / name)
    with (fleet.folder / "kit.py").open("a") as tools:
        tools.write(WORK)
    fleet.save(**graphs)
    return fleet


async def run_many(fleet, names, listener=None):
    cluster, programs = fleet.cluster(), {name: load_program(fleet.path(name)) for name in set(names)}

    async def one(number, name):
        run = await cluster.start(programs[name], RunSpec(inputs={"n": number}))
        if listener:
            run.listen(listener)
        return await run.execute()

    return await asyncio.gather(*(one(number, name) for number, name in enumerate(names)))


def scaling(folder):
    runs = 16
    print(f"| Workers ({SLOTS} calls at once each) | {runs} runs of three {WAIT:g} s calls | Speed-up |\n|---|---|---|")
    with make_fleet(folder, "scaling", graph=chain(WAIT)) as fleet:
        times = []
        for count in (1, 2, 4):
            while len(fleet.workers) < count:
                fleet.add_worker("graph", options=["--concurrency", str(SLOTS)])
            began = time.perf_counter()
            results = asyncio.run(run_many(fleet, ["graph"] * runs))
            times.append(time.perf_counter() - began)
            assert all(result.status == "finished" for result in results)
            print(f"| {count} | {times[-1]:.1f} s | {times[0] / times[-1]:.1f}x |", flush=True)


async def chaos(fleet):
    names, chance = ["safe", "risky"], random.Random(1)
    alive = [fleet.add_worker(*names) for _ in range(3)]
    answered = {}

    def note(event):
        if isinstance(event, CallEnded) and event.answer.value:
            answered[event.answer.value[0]] = event.answer.value[1]

    began, killed = time.perf_counter(), []
    running = asyncio.ensure_future(run_many(fleet, names * (CHAOS_RUNS // 2), note))
    while len(killed) < 5 and not (await asyncio.wait([running], timeout=chance.uniform(1, 3)))[0]:
        killed.append(alive.pop(chance.randrange(len(alive))))
        killed[-1].kill()
        alive.append(await asyncio.to_thread(fleet.add_worker, *names))
    results = await running
    outcomes = Counter(result.error["kind"] if result.error else result.status for result in results)
    calls = [(process, *text.split()) for process, text in fleet.calls()]
    starts = Counter(name for _, what, name in calls if what == "began")
    last_start = {name: process for process, what, name in calls if what == "began"}
    is_safe = {name: int(name[:-1]) % 2 == 0 for name in starts}
    ends = Counter(name for _, what, name in calls if what == "ended")
    rows = {
        "Workers killed": len(killed),
        "Runs finished": outcomes.pop("finished", 0),
        "Runs ended as `unknown_outcome`": outcomes.pop("unknown_outcome", 0),
        "Runs lost, or ended otherwise": outcomes.total(),
        "Idempotent calls moved to another worker": sum(count > 1 and is_safe[name] for name, count in starts.items()),
        "Of those, had ended but not yet been reported": sum(count > 1 for count in ends.values()),
        "Calls repeated after their answer was recorded": sum(last_start[n] != pid for n, pid in answered.items()),
        "Other calls begun twice": sum(count > 1 and not is_safe[name] for name, count in starts.items()),
        "Seconds": round(time.perf_counter() - began),
    }
    print(f"\n| {CHAOS_RUNS} runs of three calls, half of them idempotent, on 3 workers | |\n|---|---|")
    print("\n".join(f"| {name} | {count} |" for name, count in rows.items()))


def loop(rounds, body):
    wires = f"start-add-check check:again-add({rounds}) check:else-done"
    limits = {"limits": {"steps": 3 * rounds}}
    return document(wires, {"n": NUMBER}, limits, add=body, check=branch(again=f"n < {rounds}"), done=finish("n"))


def in_a_row(folder):
    cases = {
        "A Python tool": (200, SAY),
        "An idempotent Python tool": (200, SAY | {"idempotent": True}),
        "A `code` node": (1000, {"type": "code", "source": "n + 1", "inputs": {"n": "{{ n }}"}, "output": "n"}),
        "`calculator`": (1000, CALCULATE),
    }
    print("| Calls in a row | Calls | Each |\n|---|--:|--:|")
    for title, seconds in timed_runs(folder, {title: loop(*case) for title, case in cases.items()}):
        print(f"| {title} | {cases[title][0]:,} | {1000 * seconds / cases[title][0]:.1f} ms |", flush=True)
    print()


def limits(folder):
    cases = {
        "One call": ONE_CALL,
        "A 60 MB value, from one call to the next": document(
            "start-a-b-done", a=call("kit.noise", {"size": 60_000_000}), b=call("kit.measure", {"text": "{{ a }}"})
        ),
        "A loop of 200,000 steps with no calls": loop(100_000, value("{{ n + 1 }}", output="n")),
        "A loop of 10,000 `calculator` calls": loop(10_000, CALCULATE),
        "A loop of 1,000 calls of a Python tool": loop(1000, SAY),
        "2,000 calls at once": document(
            "start-a-done", a=call("kit.say", {"text": "{{ item }}"}, for_each=[*range(2000)], concurrency=2000)
        ),
    }
    print("| One run on one worker | Seconds |\n|---|---|")
    for title, seconds in timed_runs(folder, cases):
        print(f"| {title} | {seconds:.2f} |", flush=True)


def timed_runs(folder, cases):
    graphs = {f"case{number}": graph for number, graph in enumerate(cases.values())}
    with make_fleet(folder, "single", first=ONE_CALL, **graphs) as fleet:
        fleet.add_worker("first", *graphs)
        fleet.run("first")
        for title, name in zip(cases, graphs, strict=True):
            began = time.perf_counter()
            result = fleet.run(name)
            assert result.status == "finished", result
            yield title, time.perf_counter() - began


def main(folder):
    if sys.argv[1:] == ["limits"]:
        return limits(folder)
    in_a_row(folder)
    scaling(folder)
    with make_fleet(folder, "chaos", safe=chain(WAIT, idempotent=True), risky=chain(WAIT)) as fleet:
        asyncio.run(chaos(fleet))


if __name__ == "__main__":
    if not os.environ.get("STEPWIRE_TEST_TEMPORAL"):
        sys.exit("Source scripts/ci_services.sh first, or set STEPWIRE_TEST_TEMPORAL to a server's address.")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["STEPWIRE_HOME"] = scratch
        main(Path(scratch))
