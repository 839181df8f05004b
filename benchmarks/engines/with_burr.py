"""Burr at its best: plain functions, tests on transitions, and its SQLite persister on a write-ahead log."""

import asyncio
import sqlite3
from itertools import pairwise

import work
from burr.core import ApplicationBuilder, Condition, Result, action, default
from burr.core.graph import GraphBuilder


@action(reads=["n"], writes=["n"])
def add(state):
    return state.update(n=work.add_one(state["n"]))


@action(reads=["messages"], writes=["messages"])
def say(state):
    return state.append(messages=work.message(len(state["messages"])))


def persister(folder, tuned=True):
    from burr.core.persistence import SQLitePersister

    database = sqlite3.connect(folder / "burr.sqlite")
    if tuned:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    made = SQLitePersister("", connection=database)
    made.initialize()
    return made


def final_state(graph, first, last, saver, **state):
    builder = ApplicationBuilder().with_graph(graph).with_state(**state).with_entrypoint(first)
    return (builder.with_state_persister(saver) if saver else builder).build().run(halt_after=[last])[2]


@action(reads=[], writes=[])
def test(state):
    return state


def looping(body, key, again, test_node=False):
    builder, last = GraphBuilder().with_actions(body=body, done=Result(key)), "test" if test_node else "body"
    if test_node:
        builder.with_actions(test=test).with_transitions(("body", "test"))
    return builder.with_transitions((last, "body", Condition.lmda(again, [key])), (last, "done", default)).build()


def loop(folder, size, record=False, test_node=False, tuned=True, **_):
    graph = looping(add, "n", lambda state: state["n"] < size, test_node)
    saver = persister(folder, tuned) if record else None
    return lambda: final_state(graph, "body", "done", saver, n=0)["n"]


def chat(folder, size):
    graph, saver = looping(say, "messages", lambda state: len(state["messages"]) < size), persister(folder)
    return lambda: len(final_state(graph, "body", "done", saver, messages=[])["messages"])


def fan_out(folder, size):
    from burr.core.parallelism import MapStates

    @action(reads=[], writes=["waited"])
    async def wait(state):
        return state.update(waited=await work.wait(0.05))

    class Each(MapStates):
        reads, writes = (), ("waits",)

        def is_async(self):
            return True

        def action(self, state, inputs):
            return wait

        async def states(self, state, context, inputs):
            for _ in range(size):
                yield state

        async def reduce(self, state, states):
            return state.update(waits=[one["waited"] async for one in states])

    async def run():
        app = await ApplicationBuilder().with_actions(each=Each()).with_transitions().with_entrypoint("each").abuild()
        return len((await app.arun(halt_after=["each"]))[2]["waits"])

    return lambda: asyncio.run(run())


def in_line(size):
    names = [f"s{n}" for n in range(size)]
    return GraphBuilder().with_actions(**dict.fromkeys(names, add)).with_transitions(*pairwise(names)).build()


def many_runs(folder, size):
    """One after another, which is faster here than the aiosqlite persister with all at once."""
    graph, saver = in_line(10), persister(folder)
    return lambda: sum(final_state(graph, "s0", "s9", saver, n=0)["n"] == 10 for _ in range(size))


def line(folder, size):
    return lambda: final_state(in_line(size), "s0", f"s{size - 1}", None, n=0)["n"]


if __name__ == "__main__":
    print(line(None, 3)())
