"""Records graph tests in a `project`, and runs them."""

import asyncio
import json

import stepwire
from stepwire.headless.testing import run_test, save_test
from stepwire.journal.store import default_journal
from support.graphs import call


def note(text, wait=0, **more):
    return call("kit.note", {"text": text, "wait": wait}, **more)


def recorded(project, graph, inputs=None, answers=None):
    result = stepwire.run(project.graph(graph), inputs)
    if answers:
        stepwire.resume(result.run, answers)
    path = save_test(default_journal().open(result.run))
    (project.folder / "calls.log").unlink(missing_ok=True)
    return path


def outcome_of(path, **options):
    return asyncio.run(asyncio.wait_for(run_test(path, **options), 60))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes, sort_keys=True))
