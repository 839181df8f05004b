"""Each feature through each interface, at a usual size and at ten times that.

    python benchmarks/interfaces.py [WORDS ...] [--new] [--only INTERFACE]

WORDS keep the rows whose titles hold one of them, and --new those of what 0.3.0 added.
 All runs are recorded. A time is the quickest of up to three, from
the call, command, request or button to the result. Each interface has a process and a journal of its own. The provider
is a scripted server on loopback that answers at once. A cell is empty where the interface does not offer the feature.
"""

import argparse
import asyncio
import json
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from features import outside
from features.workloads import NEW_WORKLOADS, WORKLOADS, Job

INTERFACES = {"python": "Python", "command_line": "Command line", "http": "HTTP", "studio": "Studio"}
REPEATS = 3
ENOUGH_SECONDS = 1


async def quickest(action, job, least):
    times = []
    while len(times) < least or (len(times) < REPEATS and sum(times) < ENOUGH_SECONDS):
        times.append(await action(job))
    return min(times)


async def time_jobs(driver, jobs):
    seconds, recorded = {}, 0
    async with driver:
        for job in jobs:
            if action := getattr(driver, job.workload.action, None):
                if job.workload.reads_all_runs:
                    await driver.record(job, job.size - recorded)
                    recorded = job.size
                seconds[job.workload.title, job.size] = await quickest(action, job, 1 + job.needs_warming)
    return seconds


def time_interface(name, titles):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        os.environ["STEPWIRE_HOME"], folder = scratch, Path(scratch)
        chosen = [workload for workload in WORKLOADS if workload.title in titles]
        jobs = [Job(workload, size, folder) for workload in chosen for size in workload.sizes]
        # Those that read the whole journal go first, while it holds only their runs.
        jobs.sort(key=lambda job: job.size if job.workload.reads_all_runs else float("inf"))
        for job in jobs:
            job.path.write_text(json.dumps(job.document))
        outside.write_tools(folder)
        driver = import_module(f"features.through_{name}").Driver(folder, jobs)
        with asyncio.Runner(loop_factory=getattr(driver, "new_loop", None)) as runner:
            return runner.run(time_jobs(driver, jobs))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--only", action="append", choices=INTERFACES)
    parser.add_argument("--new", action="store_true")
    options = parser.parse_args()
    offered = NEW_WORKLOADS if options.new else WORKLOADS
    chosen = [one for one in offered if any(word.lower() in one.title.lower() for word in options.words)]
    columns = {}
    with outside.servers():
        for name in options.only or INTERFACES:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                columns[INTERFACES[name]] = process.submit(time_interface, name, [one.title for one in chosen]).result()
    print(f"| Work, in ms at each size | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for workload in chosen:
        keys = [(workload.title, size) for size in workload.sizes]
        cells = (
            " / ".join(f"{column[key] * 1000:,.0f}" for key in keys if key in column) for column in columns.values()
        )
        print(f"| {workload.title.format(' / '.join(f'{size:,}' for size in workload.sizes))} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
