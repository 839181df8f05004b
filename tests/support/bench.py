"""Runs documents in this process, on the real journal, with a few tools that keep a record of their calls."""

import asyncio
from typing import Any

from stepwire import launch
from stepwire.engine.spec import RunSpec
from stepwire.graph.program import build_program
from stepwire.journal.store import default_journal
from stepwire.journal.trace import Trace
from support.graphs import call


def say(text, wait=0, **more):
    return call("say", {"text": text, "wait": wait}, **more)


def boom(text="boom", wait=0, **more):
    return call("boom", {"text": text, "wait": wait}, **more)


class Bench:
    def __init__(self):
        self.calls = []
        self.broken = True

        async def say(text: Any, wait: float = 0):
            self.calls.append(text)
            await asyncio.sleep(wait)
            return text

        async def boom(text: str, wait: float = 0):
            self.calls.append(text)
            await asyncio.sleep(wait)
            if self.broken:
                raise ValueError(text)
            return "mended"

        async def drop(times: int):
            self.calls.append("drop")
            if self.calls.count("drop") <= times:
                raise ConnectionError("reset")
            return "through"

        async def count():
            self.calls.append("count")
            return self.calls.count("count")

        self.tools = {"say": say, "boom": boom, "drop": drop, "count": count}

    def program(self, document):
        return build_program(document, None, self.tools)

    def start(self, document, inputs=None, **spec):
        return launch.start(self.program(document), RunSpec(inputs=inputs or {}, **spec))

    def run(self, document, inputs=None, **spec):
        return self.execute(self.start(document, inputs, **spec))

    def resume(self, result, answers=None, **options):
        return self.execute(launch.resume(result.run, answers, functions=self.tools, **options))

    def rerun(self, result, document, values=None, **changes):
        return self.execute(launch.rerun(result.run, RunSpec(**changes), values=values, program=self.program(document)))

    def execute(self, making):
        async def made_and_run():
            return await asyncio.wait_for((await making).execute(), 60)

        return asyncio.run(made_and_run())

    def outputs(self, document, inputs=None, **spec):
        result = self.run(document, inputs, **spec)
        assert result.status == "finished", result
        return result.outputs

    def error(self, document, inputs=None, **spec):
        result = self.run(document, inputs, **spec)
        assert result.status == "failed", result
        return result.error

    def trace(self, result):
        stored = default_journal().open(result.run)
        return Trace(stored.program, stored.events)
