"""Batches of a graph that charges for an order and then mails a note, which fails for the note `bad`."""

import asyncio

from stepwire.graph.program import load_program
from stepwire.runs.batch.batch import Batch, BatchOptions
from stepwire.runs.batch.plan import Mode
from stepwire.runs.batch.rows import read_rows
from support.graphs import call, document, finish, required

STATE = {"order": required("string"), "note": required("string") | {"default": "-"}}
ROWS = "order,note\nA,ok\nB,bad\nC,ok\n"


def shop(charge="pay {{ order }}", mail="{{ note }}", state=STATE, name="charge"):
    nodes = {name: call("kit.note", {"text": charge}), "mail": call("kit.picky", {"text": mail})}
    return document(f"start-{name}-mail-done", state, **nodes, done=finish("mail"))


def run_batch(project, rows=ROWS, mode=Mode.NEW, graph="graph.json", **options):
    async def execute():
        program, results = load_program(project.folder / graph), []
        found = read_rows(str(project.write("rows.csv", rows)), program, options.get("shared", {}), print)
        batch = await Batch.begin(program, found, BatchOptions(mode, concurrency=1, **options))
        await batch.execute(results.append)
        return results

    return asyncio.run(execute())


def resume_batch(project, rows=ROWS, **options):
    return run_batch(project, rows, Mode.RESUME, **options)


def statuses(results):
    return [row.result.status for row in results]


def charges(project):
    return [text for text in project.calls if text.startswith("pay")]


PAID_ONCE = ["pay A", "pay B", "pay C"]
FINISHED = ["finished"] * 3
