"""Graphs in a folder, real worker processes that hold them, and a queue that no other test uses."""

import asyncio
import json
import os
import subprocess
import sys
import time
import uuid
from unittest.mock import patch

import pytest
from temporalio.converter import DataConverter
from temporalio.worker import Replayer

from stepwire.engine.spec import RunSpec
from stepwire.graph.program import load_program
from stepwire.headless.temporal import cluster_for
from stepwire.headless.temporal.activities import HELD, Activities
from stepwire.headless.temporal.references import References
from stepwire.headless.temporal.wire import Converter
from stepwire.headless.temporal.workflows import GraphWorkflow

TOOLS = '''
import asyncio, os, pathlib, random, time

def mark(text):
    with pathlib.Path(__file__).with_name("calls.txt").open("a") as file:
        file.write(f"{os.getpid()} {text}\\n")

async def say(text, wait=0):
    await asyncio.sleep(wait)
    return text

async def boom(text, wait=0):
    await asyncio.sleep(wait)
    raise ValueError(text)  # a line of private code

async def hold(text, until=None):
    """Ends once the file `until` exists."""
    mark(text)
    try:
        while until and not pathlib.Path(__file__).with_name(until).exists():
            await asyncio.sleep(0.02)
    except asyncio.CancelledError:
        mark(f"cancelled {text}")
        raise
    return text

async def block(seconds):
    time.sleep(seconds)
    return "woke"

def noise(size):
    return random.Random(1).randbytes(size // 2).hex()

def measure(text):
    return len(text)
'''
COMMAND = [sys.executable, "-c", "from stepwire.headless.cli import main; raise SystemExit(main())"]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition was never met"
        time.sleep(0.02)
    return found


class Fleet:
    def __init__(self, folder):
        self.address = os.environ.get("STEPWIRE_TEST_TEMPORAL")
        if not self.address:
            pytest.skip("needs a Temporal server: source scripts/ci_services.sh, or set STEPWIRE_TEST_TEMPORAL")
        self.folder, self.queue, self.workers = folder, uuid.uuid4().hex, []
        self.options = ["--temporal", self.address, "--queue", self.queue]
        (folder / "kit.py").write_text(TOOLS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def path(self, name):
        return self.folder / f"{name}.json"

    def save(self, **documents):
        for name, document in documents.items():
            self.path(name).write_text(json.dumps(document | {"tools": {"kit": {"python": "kit.py"}}}))

    def add_worker(self, *names, options=(), **variables):
        """It has a home of its own and none of the test's variables, as on another machine."""
        log = self.folder / f"worker{len(self.workers)}.log"
        environment = {name: value for name, value in os.environ.items() if not name.startswith("STEPWIRE_")}
        environment |= {"STEPWIRE_HOME": str(log.with_suffix(".home")), **variables}
        with log.open("w") as file:
            command = [*COMMAND, "worker", *map(self.path, names), *self.options, *options]
            worker = subprocess.Popen(command, env=environment, stderr=file)
        self.workers.append(worker)
        wait_until(lambda: "Serving" in log.read_text() or worker.poll() is not None)
        assert worker.poll() is None, log.read_text()
        return worker

    def cluster(self):
        return cluster_for(self.address, queue=self.queue)

    def start(self, name, inputs=None, cluster=None, **spec):
        return (cluster or self.cluster()).start(load_program(self.path(name)), RunSpec(inputs=inputs or {}, **spec))

    def run(self, name, inputs=None, **spec):
        return asyncio.run(_executed(self.start(name, inputs, **spec)))

    def resume(self, result, answers=None, **options):
        return asyncio.run(_executed(self.cluster().resume(result.run, answers, **options)))

    def calls(self):
        """The process and the text of each call of `hold`."""
        path = self.folder / "calls.txt"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(int(process), text) for process, _, text in (line.partition(" ") for line in lines)]

    def texts(self):
        return [text for _, text in self.calls()]

    async def called(self, text):
        await asyncio.to_thread(wait_until, lambda: text in self.texts())

    def release(self, name):
        (self.folder / name).touch()

    def history(self, run):
        """The latest workflow of a run as Temporal stores it, and its payloads as they were before compression."""

        async def fetch():
            client, _ = await self.cluster().clients()
            history = await client.get_workflow_handle(f"stepwire-{run}").fetch_history()
            payloads = [
                payload
                for event in history.events
                for field, value in getattr(event, event.WhichOneof("attributes")).ListFields()
                if field.name in ("input", "result")
                for payload in value.payloads
            ]
            markers = (event.marker_recorded_event_attributes.details.get("result") for event in history.events)
            payloads += [payload for result in markers if result for payload in result.payloads]
            return history, b"".join(one.data for one in await client.data_converter.payload_codec.decode(payloads))

        return asyncio.run(fetch())


async def replay(path, history, cluster=None):
    """Raises unless the workflow does just what the history says. Values sent by reference need their cluster."""
    codec = (await cluster.clients())[0].data_converter.payload_codec if cluster else References(None, "")
    converter = DataConverter(payload_converter_class=Converter, payload_codec=codec)
    with patch.dict(HELD, {"replay-test": Activities(load_program(path), None, asyncio.get_running_loop())}):
        await Replayer(workflows=[GraphWorkflow], data_converter=converter, build_id="test").replay_workflow(history)


async def _executed(making):
    return await (await making).execute()
