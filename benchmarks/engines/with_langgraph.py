"""LangGraph at its best: plain functions where they are faster, tests on edges, and a DeltaChannel for the chat."""

import asyncio
import operator
import sqlite3
from itertools import pairwise
from typing import Annotated, TypedDict

import work
from langgraph.graph import END, START, StateGraph

UNLIMITED = {"recursion_limit": 10**7}


class Counter(TypedDict):
    n: int


def saver(folder):
    from langgraph.checkpoint.sqlite import SqliteSaver

    database = sqlite3.connect(folder / "langgraph.sqlite", check_same_thread=False)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
    return SqliteSaver(database)


def looping(state, body, again, checkpointer, test_node=False):
    graph = StateGraph(state).add_node("body", body).add_edge(START, "body")
    if test_node:
        graph.add_node("test", lambda _: {}).add_edge("body", "test")
    graph.add_conditional_edges("test" if test_node else "body", lambda values: "body" if again(values) else END)
    return graph.compile(checkpointer)


def recorded(graph, inputs, thread="1"):
    return graph.invoke(inputs, UNLIMITED | {"configurable": {"thread_id": thread}}, durability="sync")


def add(state):
    return {"n": work.add_one(state["n"])}


def loop(folder, size, record=False, test_node=False, **_):
    graph = looping(Counter, add, lambda state: state["n"] < size, saver(folder) if record else None, test_node)
    return lambda: (recorded(graph, {"n": 0}) if record else graph.invoke({"n": 0}, UNLIMITED))["n"]


def chat(folder, size):
    from langgraph.channels.delta import DeltaChannel

    def extended(messages, writes):
        return [*messages, *(message for write in writes for message in write)]

    class Chat(TypedDict):
        messages: Annotated[list, DeltaChannel(extended, snapshot_frequency=5000)]

    def say(state):
        return {"messages": [work.message(len(state["messages"]))]}

    graph = looping(Chat, say, lambda state: len(state["messages"]) < size, saver(folder))
    return lambda: len(recorded(graph, {"messages": []})["messages"])


class Waits(TypedDict):
    waits: Annotated[list, operator.add]


def waiting(seconds):
    async def node(_):
        return {"waits": [await work.wait(seconds)]}

    return node


def fan_out(folder, size):
    from langgraph.types import Send

    graph = StateGraph(Waits).add_node("each", waiting(0.05))
    compiled = graph.add_conditional_edges(START, lambda _: [Send("each", {}) for _ in range(size)]).compile()
    return lambda: len(asyncio.run(compiled.ainvoke({"waits": []}))["waits"])


def in_line(size):
    graph, names = StateGraph(Counter), [f"s{n}" for n in range(size)]
    for name in names:
        graph.add_node(name, add)
    for source, target in pairwise([START, *names, END]):
        graph.add_edge(source, target)
    return graph


def many_runs(folder, size):
    """One after another, which is faster here than AsyncSqliteSaver with all at once."""
    graph = in_line(10).compile(saver(folder))
    return lambda: sum(recorded(graph, {"n": 0}, str(n))["n"] == 10 for n in range(size))


def uneven(folder, size):
    graph, names = StateGraph(Waits), [f"q{n}" for n in range(size)]
    for name in names:
        graph.add_node(name, waiting(0.1))
    for source, target in pairwise([START, *names]):
        graph.add_edge(source, target)
    graph.add_node("slow", waiting(0.5)).add_edge(START, "slow").add_node("join", lambda _: {})
    compiled = graph.add_edge([names[-1], "slow"], "join").compile()
    return lambda: len(asyncio.run(compiled.ainvoke({"waits": []}))["waits"]) - 1


def line(folder, size):
    return lambda: in_line(size).compile().invoke({"n": 0}, UNLIMITED)["n"]


if __name__ == "__main__":
    print(line(None, 3)())
