"""An agent's run, watched by telemetry."""

import asyncio
import json

from stepwire import launch
from stepwire.engine.calls import Answer, Usage
from stepwire.engine.spec import RunSpec
from stepwire.services.dispatch import Services
from support.graphs import document, finish

AGENT = document(
    "start-agent-done",
    top={"name": "Desk"},
    agent={"type": "llm", "prompt": "private question", "tools": ["say"], "model": "gemini/flash", "temperature": 0.5},
    done=finish("agent"),
)


class ScriptedModel(Services):
    """The model calls a tool and then answers. Everything else is real."""

    async def perform(self, call, emit):
        if call.kind != "model":
            return await super().perform(call, emit)
        if call.request["messages"][-1]["role"] == "tool":
            return Answer({"text": "private reply", "model": "gemini/flash"}, usage=Usage(20, 5, 0.25))
        calls = [{"id": "c1", "name": "say", "arguments": '{"text": "private argument"}'}]
        return Answer({"text": "", "tool_calls": calls, "model": "gemini/flash"}, usage=Usage(10, 3, None))


def watched(telemetry, making):
    async def execute():
        run = await making
        telemetry.watch(run)
        return await run.execute()

    with telemetry:
        return asyncio.run(execute())


def agent_run(bench, **spec):
    return launch.start(bench.program(AGENT), RunSpec(**spec), outside=ScriptedModel())


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]
