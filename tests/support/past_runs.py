"""Records runs with chosen times and outcomes, for tests of what is made of the journal."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

from stepwire.engine import events
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import build_program
from stepwire.journal.store import default_journal
from stepwire.statistics.facts import FactReader, real_runs
from stepwire.statistics.figures import report
from support.graphs import document


def past_run(name="Desk", ago=0, seconds=1.0, rounds=1, tool="shop.find", error=None, usage=None, **labels):
    """A run of one node that called a tool `rounds` times. With an `error` kind, its last call and the run failed."""
    program, began = build_program(document("start-done", top={"name": name})), time.time() - ago
    fault = error and {"node": "work", "kind": error, "message": "It went wrong."}

    async def record():
        with mock.patch("time.time", return_value=began):
            recorder = default_journal().begin(program, RunSpec(labels=labels))
        recorder.record(events.RunStarted(began))
        recorder.record(events.GraphEntered("", {}))
        for number in range(1, rounds + 1):
            step, start, failed = f"work#{number}", began + (number - 1) * seconds, fault if number == rounds else None
            recorder.record(events.StepStarted(step, start))
            recorder.record(events.CallStarted(step, 0, start, "tool", {"tool": tool}, True, ""))
            recorder.record(events.CallEnded(step, 0, start + seconds, Answer(None, failed, usage=usage)))
            recorder.record(events.StepEnded(step, start + seconds, "failed" if failed else "finished"))
        status = "failed" if fault else "finished"
        recorder.record(events.RunEnded(began + rounds * seconds, status, {}, fault, [], Usage(), rounds * seconds))
        await recorder.flush()
        recorder.close()

    with ThreadPoolExecutor(1) as thread:  # The studio's tests have a loop of their own on this one.
        thread.submit(asyncio.run, record()).result()


def summed(since=0):
    journal = default_journal()
    return report(list(FactReader().read(journal, real_runs(journal, since))))
