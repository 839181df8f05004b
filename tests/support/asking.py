"""Graphs around one LLM node, and ways to watch them run."""

import asyncio

from stepwire.engine.events import CallEnded, StepEnded
from stepwire.journal.store import default_journal
from support.graphs import document, finish


def llm(prompt="Hi", **more):
    return {"type": "llm", "prompt": prompt} | more


def asking(prompt="Hi", top=None, **more):
    return document("start-ask-done", None, top, ask=llm(prompt, **more), done=finish("ask"))


def recorded(result, kind):
    return [event for event in default_journal().open(result.run).events if type(event) is kind]


def answers(result):
    return [event.answer for event in recorded(result, CallEnded)]


def steps(result):
    return {event.step: event for event in recorded(result, StepEnded)}


def watched(bench, graph, listener):
    """Runs the graph, calling `listener(run, event)` for each event."""

    async def watch():
        run = await bench.start(graph)
        run.listen(lambda event: asyncio.get_running_loop().call_soon(listener, run, event))
        return await asyncio.wait_for(run.execute(), 120)

    return asyncio.run(watch())


def roles(request):
    return [message["role"] for message in request["messages"]]


def contents(request, role=None):
    return [message["content"] for message in request["messages"] if role in (None, message["role"])]
