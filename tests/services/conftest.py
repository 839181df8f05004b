import asyncio
import textwrap

import pytest

from stepwire import launch
from stepwire.engine.calls import Call
from stepwire.engine.spec import RunSpec
from stepwire.graph.checks import check
from stepwire.graph.program import build_program
from stepwire.services.dispatch import Services
from support.graphs import call, document, finish
from support.site import Site


class Shed:
    """A folder of tools, and services that stay open as they do in a server."""

    def __init__(self, folder, runner):
        self.folder, self.runner = folder, runner
        self.top = {"tools": {"kit": {"python": "kit.py"}}}
        self.functions = {}
        self.services = Services()
        self.events = []
        folder.mkdir(exist_ok=True)

    def write(self, text, name="kit.py"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    def program(self, graph=None):
        return build_program((graph or document("")) | self.top, self.folder / "graph.json", self.functions)

    def prepared(self, kind, request, **options):
        made = Call(kind, request, "step#1", self.program(), **options)
        self.services.preflight(made.program)
        self.services.prepare(made)
        return made

    def perform(self, made):
        return self.services.perform(made, self.events.append)

    def answer(self, tool, args=None, **options):
        return self.runner.run(self.perform(self.prepared("tool", {"tool": tool, "args": args or {}}, **options)))

    def value(self, tool, /, **args):
        answer = self.answer(tool, args)
        assert answer.error is None, answer
        return answer.value

    def error(self, tool, /, **args):
        answer = self.answer(tool, args, retries=0)
        assert answer.error, answer
        return answer.error

    def describe(self, *names):
        answer = self.runner.run(self.perform(self.prepared("describe", {"tools": list(names)})))
        assert answer.error is None, answer
        return {tool["name"]: tool for tool in answer.value}

    def version(self, tool):
        return self.prepared("tool", {"tool": tool, "args": {}}).version

    def run(self, graph):
        async def started():
            return await (await launch.start(self.program(graph), RunSpec(), services=self.services)).execute()

        return self.runner.run(started())

    def step(self, node):
        return self.run(document("start-step-done", step=node, done=finish("step")))

    def problems(self, tool, args=None, **more):
        graph = document("start-step-done", step=call(tool, args, **more)) | self.top
        found = check(graph, self.folder / "graph.json", self.functions)
        return [(problem.severity, problem.message) for problem in found]


@pytest.fixture
def shed(tmp_path):
    with asyncio.Runner() as runner:
        made = Shed(tmp_path / "graph", runner)
        yield made
        runner.run(made.services.aclose())


@pytest.fixture
def site(shed):
    with Site() as server:
        shed.top = {"access": {"hosts": [server.host]}}
        yield server
