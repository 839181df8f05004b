"""Times asking people, beside LangGraph's interrupts, and listing what waits among many runs.

    python benchmarks/questions.py [RUNS]

Both keep their runs in SQLite. Each answer resumes a run that is at rest, as a server's does. Only Stepwire checks the
answers against a schema. LangGraph has no list across runs, so that part is timed alone.
"""

import asyncio
import operator
import os
import sqlite3
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, Send, interrupt

import stepwire
from stepwire.graph.program import build_program
from stepwire.journal.questions import count_questions, overdue_runs
from stepwire.journal.store import default_journal

FORM = {"type": "object", "properties": {"vendor": {"type": "string"}, "total": {"type": "number"}}}
CHECK = {"type": "human", "prompt": "Check it", "for_each": "{{ rows }}", "value": "{{ item }}", "schema": FORM}
REVIEW = build_program(
    {
        "format": 1,
        "state": {"rows": {"input": True}},
        "nodes": [
            {"id": "start", "type": "start"},
            {"id": "check", **CHECK},
            {"id": "done", "type": "end", "outputs": {"rows": "{{ check }}"}},
        ],
        "edges": [{"from": "start", "to": "check"}, {"from": "check", "to": "done"}],
    }
)


class State(TypedDict):
    rows: list
    checked: Annotated[list, operator.add]


def invoices(count):
    return [{"vendor": f"Vendor {number}", "total": number} for number in range(count)]


async def with_stepwire(runs, items):
    for _ in range(runs):
        result = await stepwire.arun(REVIEW, {"rows": invoices(items)})
        for question in result.waiting:
            result = await stepwire.aresume(result.run, {question["step"]: question["value"]})
        assert result.outputs["rows"] == invoices(items)


def with_langgraph(runs, items):
    builder = StateGraph(State)
    builder.add_node("check", lambda row: {"checked": [interrupt({"prompt": "Check it", "value": row})]})
    builder.add_conditional_edges(START, lambda state: [Send("check", row) for row in state["rows"]])
    path = Path(os.environ["STEPWIRE_HOME"], f"{time.time_ns()}.sqlite")
    graph = builder.compile(SqliteSaver(sqlite3.connect(path, check_same_thread=False)))
    for run in range(runs):
        config = {"configurable": {"thread_id": str(run)}}
        result = graph.invoke({"rows": invoices(items)}, config, durability="sync")
        for question in result["__interrupt__"]:
            result = graph.invoke(Command(resume={question.id: question.value["value"]}), config, durability="sync")
        assert len(result["checked"]) == items


def milliseconds(work, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


async def fill_journal(runs):
    """One run in ten is left waiting. Most are copies of the others' rows, without the events, which no list reads."""
    journal = default_journal()
    journal.delete(*(one.run for one in journal.runs()))
    await asyncio.gather(*(stepwire.arun(REVIEW, {"rows": invoices(number % 10 == 0)}) for number in range(500)))
    ((last,),) = journal.rows("SELECT max(number) FROM runs")
    with journal.transaction():
        for copy in range(1, runs // 500):
            journal.rows(
                """INSERT INTO runs (number, id, graph, started, status, about, outcome)
                SELECT number + ?1, id || ?1, graph, started, status, about, outcome FROM runs WHERE number <= ?2""",
                500 * copy,
                last,
            )
            journal.rows(
                """INSERT INTO questions
                SELECT run + ?, step, served, audience, asked, deadline, question FROM questions WHERE run <= ?""",
                500 * copy,
                last,
            )


def compare(runs, items):
    ours = milliseconds(lambda: asyncio.run(with_stepwire(runs, items))) / (runs * items)
    theirs = milliseconds(lambda: with_langgraph(runs, items)) / (runs * items)
    print(f"{items:4} open in a run: Stepwire {ours:6.1f} ms an answer, LangGraph {theirs:6.1f} ms")


def main(runs):
    asyncio.run(with_stepwire(1, 1))
    with_langgraph(1, 1)
    for sizes in ((200, 1), (5, 30), (1, 100)):
        compare(*sizes)
    asyncio.run(fill_journal(runs))
    journal = default_journal()
    print(f"{runs:,} runs, of which {count_questions(journal):,} wait:")
    for name, work in {
        "the first 100 questions": lambda: stepwire.questions(limit=100),
        "the operator's first 100": lambda: stepwire.questions(audience="operator", limit=100),
        "their count": lambda: count_questions(journal),
        "those that have timed out": lambda: overdue_runs(journal, time.time()),
    }.items():
        print(f"  {name:28}{milliseconds(work, 20):7.2f} ms")
    journal.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["STEPWIRE_HOME"]:
        main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
