"""The features: for each, a graph of any size, and the action of a driver that is timed on it."""

import json
import random
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import yaml
from features.outside import MODEL, Flow, docx, pdf

from stepwire.services.documents import as_workbook

WORDS = ["parcel", "refund", "invoice", "late", "broken", "kettle", "courier", "receipt", "size", "退款", "größe"]
HISTORY = {"chat": {"merge": "append", "scope": "conversation"}}
MESSAGE = {"message": {"type": "string", "input": True}}


class Workload(NamedTuple):
    title: str
    usual: int
    make: Callable[["Job"], dict]
    action: str = "run"

    @property
    def sizes(self):
        return self.usual, 10 * self.usual

    @property
    def reads_all_runs(self):
        return self.action in ("list_runs", "statistics")


@dataclass
class Job:
    workload: Workload
    size: int
    folder: Path

    @property
    def needs_warming(self):
        """The first run of a feature loads its libraries, and that of a cache fills it."""
        return self.size == self.workload.usual or self.workload.make is cached

    @cached_property
    def path(self):
        return self.folder / f"{self.workload.action}_{self.workload.make.__name__}_{self.size}.json"

    @property
    def evaluation(self):
        return self.path.with_suffix(".eval.json")

    @cached_property
    def document(self):
        return self.workload.make(self)

    def sentences(self, count=None, words=12):
        chance = random.Random(self.size)
        return [" ".join(chance.choices(WORDS, k=words)) for _ in range(count or self.size)]


async def timed(work):
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


def graph(*nodes, edges=None, outputs=None, **more):
    names = ["start", *(node["id"] for node in nodes), "done"]
    wires = [dict(zip(("from", "to", "port", "max"), edge, strict=False)) for edge in edges or pairwise(names)]
    nodes = [{"id": "start", "type": "start"}, *nodes, {"id": "done", "type": "end", "outputs": outputs or {}}]
    return {"format": 1, "nodes": nodes, "edges": wires, "limits": {"steps": 10**6}, **more}


def with_tools(*nodes, **more):
    return graph(*nodes, tools={"work": {"python": "work.py"}}, **more)


def each(job, **node):
    return {"id": "each", "for_each": f"{{{{ range({job.size}) | list }}}}", **node}


def tool(name, **args):
    return {"type": "tool", "tool": name, "args": args}


def llm(prompt, **more):
    return {"type": "llm", "model": MODEL, "prompt": prompt, **more}


def adding(name, value):
    return {"id": name, **tool("calculator", expression=f"{value} + 1")}


def loop(job, *first, last=None):
    """`first` and `last` are further nodes, inside the loop and after it."""
    test = {"id": "test", "type": "condition", "cases": [{"port": "more", "when": f"n < {job.size}"}]}
    inside, after = [*first, adding("n", "{{ n }}"), test], [last] if last else []
    edges = [
        *pairwise(["start", *(node["id"] for node in inside)]),
        ("test", inside[0]["id"], "more", job.size),
        ("test", last["id"] if last else "done", "else"),
        *((node["id"], "done") for node in after),
    ]
    return graph(*inside, *after, edges=edges, state={"n": {"default": 0}})


def branches(job, modes=("list",)):
    nodes = [adding(f"b{number}", number % 7) for number in range(job.size)]
    edges = [("start", node["id"]) for node in nodes] + [(node["id"], mode) for node in nodes for mode in modes]
    joins = [{"id": mode, "type": "aggregator", "mode": mode} for mode in modes]
    return graph(*nodes, *joins, edges=edges + [(mode, "done") for mode in modes])


def aggregators(job):
    return branches(job, ("list", "object", "text", "first", "vote"))


def for_each(job):
    return with_tools(each(job, **tool("work.double", n="{{ item }}")))


def subgraphs(job, inner=None):
    inner = inner or graph(adding("add", "{{ n }}"))
    return graph(
        each(job, type="subgraph", graph=inner | {"state": {"n": {"input": True}}}, inputs={"n": "{{ item }}"})
    )


def catching(job):
    failing, catch = {"id": "divide", **tool("calculator", expression="{{ n }} / 0")}, {"id": "oops", "type": "catch"}
    return subgraphs(job, graph(failing, catch, edges=[("start", "divide"), ("divide", "done"), ("oops", "done")]))


def code(job):
    return graph(each(job, type="code", source="sum(range(n))", inputs={"n": "{{ item }}"}))


def memory(job, by="words"):
    shelf = {"type": "memory", "scope": "shared", "collection": job.path.stem}
    remember = {
        "id": "keep",
        "op": "remember",
        "for_each": job.sentences(),
        "key": "k{{ index }}",
        "value": "{{ item }}",
    }
    return graph(remember | shelf, {"id": "found", "op": "recall", "query": "late refund", "by": by} | shelf)


def memory_by_meaning(job):
    return memory(job, "both")


def large_value(job):
    passing = [{"id": f"s{number}", "type": "set", "value": "{{ text }}"} for number in range(20)]
    return graph({"id": "text", "type": "set", "value": f"{{{{ '十 bytes ' * {job.size * 100_000} }}}}"}, *passing)


def embedded_calls(job):
    return graph(
        each(job, type="llm", prompt="What is {{ item }} plus one? Give the number.", temperature=0, stop=["."])
    )


def provider_calls(job, **more):
    return graph(each(job, **llm("Where is order {{ item }}?", **more)))


def cached(job):
    return provider_calls(job, cache=3600)


def model_fallbacks(job):
    return provider_calls(job, model="openai/refusing", fallbacks=[MODEL])


def streaming(job):
    return graph({"id": "tell", **llm(f"Stream {job.size}")}, outputs={"reply": "{{ tell }}"}, state=MESSAGE)


def structured(job):
    fields = {"name": {"type": "string"}, "count": {"type": "integer"}, "tags": {"type": "array"}}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return graph(each(job, **llm("Extract {{ item }}", schema=schema)))


def agent(job):
    return with_tools({"id": "agent", **llm(f"Count {job.size}", tools=["work.double"], rounds=job.size)})


def conversation(job):
    answer = {"id": "answer", **llm("{{ message }}", history="chat")}
    return graph(answer, outputs={"reply": "{{ answer }}"}, state=MESSAGE | HISTORY)


def compact(job):
    turns = [{"role": role, "content": text} for text in job.sentences() for role in ("user", "assistant")]
    fill = {"id": "fill", "type": "set", "value": turns, "output": "chat", "write": "extend"}
    shorten = {"id": "shorten", "type": "memory", "op": "compact", "key": "chat", "model": MODEL}
    return graph(fill, shorten, state={"chat": {"merge": "append"}})


def routing(job, **by):
    cases = [{"port": word, "means": f"A question about a {word}"} for word in WORDS[:3]]
    sort = {"id": "sort", "type": "condition", "by": "meaning", "about": "My refund {{ n }} is late", "cases": cases}
    document = loop(job, sort | by)
    ports = [*WORDS[:3], "else"]
    document["edges"][1:2] = [{"from": "sort", "port": port, "to": "n"} for port in ports]
    return document


def mcp_calls(job):
    server = {"mcp": {"command": sys.executable, "args": ["desk.py"]}}
    return graph(each(job, **tool("desk.double", n="{{ item }}")), tools={"desk": server})


def files(job):
    (shelf := job.folder / job.path.stem).mkdir()
    for number, text in enumerate(job.sentences(words=300)):
        (shelf / f"{number}.txt").write_text(text.replace(" size ", "\n\n"), encoding="utf-8")
    read = {"id": "read", "for_each": "{{ paths }}", **tool("read_file", path="{{ item }}")}
    search = {"id": "search", **tool("search_files", query="broken kettle", by="words")}
    return graph({"id": "paths", **tool("list_files", pattern="*.txt")}, read, search, access={"folder": shelf.name})


def table(job):
    (shelf := job.folder / job.path.stem).mkdir()
    rows = [f"{number},{text}\n" for number, text in enumerate(job.sentences())]
    (shelf / "rows.csv").write_text("".join(["order,note\n", *rows]), encoding="utf-8")
    read = {"id": "rows", **tool("read_csv", path="rows.csv", limit=job.size)}
    notes = {"id": "notes", "type": "set", "value": "{{ rows | map(attribute='note') | join('\n') }}"}
    write = {"id": "write", **tool("write_file", path="notes.txt", text="{{ notes }}")}
    return graph(read, notes, write, access={"folder": shelf.name})


def retries(job):
    return with_tools(each(job, **tool("work.second_time", n="{{ item }}"), concurrency=job.size))


def tool_fallbacks(job):
    return with_tools(each(job, **tool("work.broken", n="{{ item }}"), fallbacks=["work.double"]))


def late_question(job):
    return loop(job, last={"id": "ask", "type": "human", "prompt": "Send {{ n }}?"})


def questions(job):
    return graph(each(job, type="human", prompt="Send {{ item }}?", concurrency=job.size))


def short_run(job):
    return graph(adding("add", 1))


def handoffs(job):
    def desk(name):
        handoff = {"port": "on", "means": "The next desk"}
        return {"id": name, **llm(f"Hand {job.size}", history="chat", handoffs=[handoff])}

    edges = [("start", "a"), ("a", "b", "on"), ("b", "a", "on", job.size), ("a", "done"), ("b", "done")]
    return graph(desk("a"), desk("b"), edges=edges, state={"chat": {"merge": "append"}})


def graph_tools(job):
    worker = graph(adding("add", "{{ n }}"), state={"n": {"input": True}}, outputs={"n": "{{ add }}"})
    (job.folder / "worker.json").write_text(json.dumps(worker))
    return graph(each(job, **tool("worker", n="{{ item }}")), tools={"worker": {"graph": "worker.json"}})


def failed_items(job):
    return graph(each(job, **tool("calculator", expression="1 / {{ item % 10 }}"), on_item_error="skip"))


def replies(job):
    return loop(job, {"id": "say", "type": "reply", "text": "Round {{ n }}"}) | {
        "state": MESSAGE | {"n": {"default": 0}}
    }


def forms(job):
    schema = {"type": "object", "properties": {"paid": {"type": "string"}}, "required": ["paid"]}
    return graph(each(job, type="human", prompt="Is {{ item }} paid?", schema=schema, timeout=3600))


def documents(job):
    (shelf := job.folder / job.path.stem).mkdir()
    for number, text in enumerate(job.sentences(words=200)):
        if number % 2:
            (shelf / f"{number}.pdf").write_bytes(pdf(text.encode("ascii", "ignore").decode()))
        else:
            (shelf / f"{number}.docx").write_bytes(docx(text))
    read = {"id": "read", "for_each": "{{ paths }}", **tool("read_file", path="{{ item }}")}
    return graph({"id": "paths", **tool("list_files")}, read, access={"folder": shelf.name})


def appended_rows(job):
    (shelf := job.folder / job.path.stem).mkdir()
    rows = [{"order": number, "total": number / 4, "note": text} for number, text in enumerate(job.sentences())]
    (shelf / "rows.xlsx").write_bytes(as_workbook([list(rows[0]), *(list(row.values()) for row in rows)]))
    add = {"id": "add", **tool("write_table", path="rows.xlsx", rows=rows[:1], append=True)}
    return graph(add, access={"folder": shelf.name})


def cases(job):
    """The evaluation lies beside it."""
    rows = [{"message": f"{text} {number}", "expected": "Tuesday"} for number, text in enumerate(job.sentences())]
    variants = {"now": {}, "kind": {"nodes": {"answer": {"prompt": "Kindly: {{ message }}"}}}}
    settings = {"cases": rows, "variants": variants, "scores": {"right": {"contains": "expected"}}}
    job.evaluation.write_text(json.dumps({"format": 1, "graph": job.path.name} | settings))
    return graph({"id": "answer", **llm("{{ message }}")}, outputs={"reply": "{{ answer }}"}, state=MESSAGE)


def hooked(job):
    trigger = {"webhook": {"secret": "HOOK"}, "inputs": {"message": "{{ body.note }}"}}
    return graph(adding("add", 1), state=MESSAGE, secrets=["HOOK"], triggers={"order": trigger})


def watching(job):
    trigger = {"folder": job.path.stem, "quiet": 0.01, "inputs": {"message": "{{ path }}"}}
    return graph(adding("add", 1), state=MESSAGE, triggers={"scan": trigger})


def dify_flow(job):
    """The flow lies beside it."""
    flow = Flow(job.folder, inputs=["text"])
    for number, text in enumerate(job.sentences()):
        flow.text(f"t{number}", text + " {{ last | upper }}", last=f"t{number - 1}.output" if number else "start.text")
    flow.add("end", "end", outputs=[])
    workflow = {"graph": {"nodes": flow.nodes, "edges": flow.edges}}
    job.path.with_suffix(".yml").write_text(yaml.safe_dump({"app": {"mode": "workflow"}, "workflow": workflow}))
    return short_run(job)


NEW_WORKLOADS = [
    Workload("{} hand-offs", 3, handoffs),
    Workload("A graph as a tool for each of {} items", 100, graph_tools),
    Workload("{} items, of which a tenth fail", 200, failed_items),
    Workload("{} replies in a chat", 20, replies, "reply"),
    Workload("Answer {} forms", 10, forms, "answer"),
    Workload("List {} questions", 50, forms, "list_questions"),
    Workload("Read {} PDF and Word files", 20, documents),
    Workload("Append a row to a workbook of {}", 500, appended_rows),
    Workload("Evaluate two prompts on {} cases", 20, cases, "evaluate"),
    Workload("{} turns through a page", 10, conversation, "visit"),
    Workload("{} webhook deliveries", 20, hooked, "deliver"),
    Workload("{} files in a watched folder", 10, watching, "drop"),
    Workload("Import a Dify flow of {} blocks", 20, dify_flow, "import_flow"),
]
"""What 0.3.0 added."""
WORKLOADS = [
    Workload("Loop, {} rounds", 100, loop),
    Workload("{} parallel branches", 50, branches),
    Workload("Five aggregator modes over {} branches", 50, aggregators),
    Workload("A Python tool for each of {} items", 200, for_each),
    Workload("A subgraph for each of {} items", 100, subgraphs),
    Workload("Code for each of {} items", 50, code),
    Workload("{} MB passed through 20 steps", 1, large_value),
    Workload("{} MCP calls", 20, mcp_calls),
    Workload("List, read and search {} files", 50, files),
    Workload("Read and write a table of {} rows", 2000, table),
    Workload("{} calls retried at once, after a backoff", 50, retries),
    Workload("{} tool fallbacks", 50, tool_fallbacks),
    Workload("{} failures caught", 50, catching),
    Workload("Remember {} notes, recall by words", 50, memory),
    Workload("Remember {} notes, recall by meaning", 20, memory_by_meaning),
    Workload("Route {} texts by meaning", 10, routing),
    Workload("{} embedded model calls", 1, embedded_calls),
    Workload("{} provider calls", 5, provider_calls),
    Workload("{} provider calls, cached", 20, cached),
    Workload("{} provider fallbacks", 5, model_fallbacks),
    Workload("{} tokens streamed from a provider", 500, streaming, "stream"),
    Workload("{} structured answers", 5, structured),
    Workload("An agent's {} rounds of tools", 5, agent),
    Workload("A conversation of {} turns", 10, conversation, "chat"),
    Workload("Compact a history of {} turns", 100, compact),
    Workload("Answer a question after {} rounds", 100, late_question, "answer"),
    Workload("Answer {} questions", 10, questions, "answer"),
    Workload("Rerun {} rounds, all reused", 100, loop, "rerun"),
    Workload("Trace {} rounds", 100, loop, "trace"),
    Workload("Diff {} rounds", 100, loop, "diff"),
    Workload("List the latest of {} runs", 200, short_run, "list_runs"),
    Workload("Statistics of {} runs", 200, short_run, "statistics"),
    Workload("A Python flow of {} calls", 100, short_run, "flow"),
    Workload("Loop, {} rounds, with log, spans and metrics", 100, loop, "observed"),
    *NEW_WORKLOADS,
]
