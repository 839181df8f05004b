import csv
import json
import os
import signal
from contextlib import closing

import pytest

from stepwire import UsageError
from stepwire.graph.program import build_program
from stepwire.home import write_atomically
from stepwire.journal.store import default_journal
from stepwire.runs.batch.rows import read_rows
from support.graphs import call, document, finish, required

STATE = {
    "full_name": required("string"),
    "amount": required("number"),
    "urgent": required("boolean") | {"default": False},
}
ROWS = [{"full_name": "Zoë, Jr.", "amount": 1.5, "urgent": True}, {"full_name": "007", "amount": 2}]
PICKY = document(
    "start-a-done", {"text": required("string")}, a=call("kit.picky", {"text": "{{ text }}"}), done=finish("a")
)


def rows_of(project, content, name="rows.csv"):
    return [
        row.inputs
        for row in read_rows(str(project.write(name, content)), build_program(document("start-done", STATE)), {}, print)
    ]


@pytest.mark.parametrize(
    "content",
    [
        'full_name,amount,urgent\n"Zoë, Jr.",1.5,true\n007,2,',
        "\ufeffFull Name;AMOUNT;Urgent;\r\nZoë, Jr.;1.5;TRUE;\r\n;;;\r\n007;2;;\r\n",
        "Orders of May\n\nid\tfull_name\tamount\turgent\n1\tZoë, Jr.\t1.5\ttrue\n2\t007\t2\n",
        "full_name;amount;urgent\nZoë, Jr.;1.5;true\nfull_name;amount;urgent\n007;2;\nTotal;3.5;\n",
        'sep=,\rfull_name, amount, urgent\r"Zoë, Jr.", 1.5, true\r007, 2,\r',
        "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS)),
        json.dumps([{"urgent": None} | row for row in ROWS], indent=2),
    ],
)
def test_rows_as_people_save_them(project, content):
    assert rows_of(project, content) == ROWS


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("full_name;amount\na;1\nb;1,5", "line 3.*amount.*1,5"),
        ("full_name;amount\na;1.234", "line 2.*two things"),
        ("full_name,amount\nSmith, Jo,1", "line 2.*more cells"),
        ('full_name,amount\n"open,1\nb,2', "quote"),
        ("full_name,amount,urgnet\na,1,true", "urgnet.*urgent"),
        ("name,amount\na,1", "column for full_name"),
        ("full_name,amount\né,1".encode("cp1252"), "not UTF-8.*line 2"),
        ('{"full_name": "a", "amount": 1}\n{"full_name": "a"}', "line 2.*amount"),
        ('[\n{"full_name": "NaN",\n"amount": NaN}]', "line 3: NaN is not a number"),
        ("full_name,amount\n", "no rows"),
        ("full_name,amount\na,1\nb,2\nTotal,4\n", "line 4.*sum"),
    ],
)
def test_a_doubtful_row_is_refused_by_its_line(project, content, named):
    with pytest.raises(UsageError, match=named):
        rows_of(project, content)


def test_results_keep_the_rows_order_and_concurrency_is_bounded(project):
    project.write(
        "gauge.py",
        "import asyncio\n_busy = set()\nasync def work(n: int):\n    _busy.add(n)\n"
        "    await asyncio.sleep(0.2 if n == 0 else 0.01)\n    at_once = len(_busy)\n    _busy.discard(n)\n"
        "    return [n, at_once]\n",
    )
    tools = {"tools": {"gauge": {"python": "gauge.py"}}}
    work = call("gauge.work", {"n": "{{ n }}"})
    graph = project.graph(document("start-a-done", {"n": required("integer")}, tools, a=work, done=finish("a")))
    results = project.lines("batch", graph, "-", "--concurrency", 3, stdin="n\n" + "\n".join(map(str, range(20))))
    numbers, at_once = zip(*(result["outputs"]["a"] for result in results), strict=True)
    assert list(numbers) == list(range(20)) and max(at_once) == 3


ROAMER = """
import os, subprocess, sys

def roam():
    os.makedirs("elsewhere", exist_ok=True)
    os.chdir("elsewhere")
    subprocess.run([sys.executable, "-c", "open(0).read()"])
"""


def roaming(project):
    project.write("roamer.py", ROAMER)
    nodes = {"a": call("roamer.roam"), "done": finish(status="text")}
    top = {"tools": {"roamer": {"python": "roamer.py"}}}
    return project.graph(document("start-a-done", {"text": required("string")}, top, **nodes))


def test_results_go_where_they_were_sent_and_keep_every_column(project):
    graph, rows = roaming(project), "text,status,result.status\na,b,c\n"
    project.command("batch", graph, "-", "-o", "out.csv", stdin=rows)
    assert (project.folder / "out.csv").read_text(encoding="utf-8-sig").split("\n")[1].startswith("b,c,a,a,finished,")
    assert project.lines("batch", graph, "-", "-o", "-", stdin=rows)[0]["outputs"] == {"status": "a"}
    assert ".csv or .jsonl" in project.command("batch", graph, "-", "-o", "out.xlsx", stdin=rows, code=2).stderr


def test_a_batch_that_is_still_going_is_not_resumed(project):
    graph, rows = project.graph(PICKY), project.write("rows.csv", "text\nbad\n")
    _, recorder = default_journal().claim(project.lines("batch", graph, rows, code=1)[0]["run"])
    project.write("rows.csv", "text\nnew\nbad\n")
    with closing(recorder):
        assert "still going" in project.command("batch", graph, rows, "--resume", code=2).stderr
    assert project.calls == ["bad"]


def test_a_tools_child_does_not_swallow_a_piped_chat(project):
    assert project.lines("chat", roaming(project), stdin="1\n2\n") == [1, 2]


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(pipe, b"results")
        assert (reader.read(), pipe.is_fifo()) == (b"results", True)


def test_resuming_repeats_only_the_rows_that_failed(project):
    graph, rows = project.graph(PICKY), project.write("rows.csv", "id,text\n1,=1+1\n2,bad\n3,=1+1\n")
    told = project.command("batch", graph, rows, code=1).stderr
    assert "1 failed, 2 finished" in told and told.startswith("Row 2: Run ") and "failed at a#1 (tool)" in told
    project.write("mended", "")
    project.write("rows.csv", "id,text\n-0.5,new\n1,=1+1\n2,bad\n3,=1+1\n")
    project.command("batch", graph, rows, "--resume", "-o", "out.csv")
    assert sorted(project.calls[3:]) == ["bad", "new"]
    with (project.folder / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        table = [(row["id"], row["a"], row["status"]) for row in csv.DictReader(file)]
    assert table == [(str(n or -0.5), text, "finished") for n, text in enumerate(["new", "'=1+1", "mended", "'=1+1"])]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_an_interrupted_batch_keeps_its_results_and_carries_on(project):
    wait = call("kit.note", {"text": "{{ text }}", "wait": "{{ 2 if text == 'b' else 0 }}"}, idempotent=True)
    graph = project.graph(document("start-a-done", {"text": required("string")}, a=wait, done=finish("a")))
    arguments = "batch", graph, project.write("rows.csv", "text\na\nb\nc\n"), "--concurrency", 1
    with project.spawn(*arguments) as process:
        project.wait_for_call("b")
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=30)
    assert (process.returncode, len(out.splitlines())) == (130, 1) and "2 not done" in err
    assert [result["outputs"]["a"] for result in project.lines(*arguments, "--resume")] == ["a", "b", "c"]
    assert project.calls == ["a", "b", "b", "c"]


@pytest.mark.parametrize(("head", "row"), [("full_name,amount\n", "a,wrong\n"), ("", "{}\n")])
def test_too_many_rows_are_refused_before_any_is_checked(project, head, row):
    with pytest.raises(UsageError, match="limit of 1,000,000 rows"):
        rows_of(project, head + row * 1_000_001)


@pytest.mark.parametrize("content", ["full_name,amount,a\n" + "a,1,\n" * 40, '{"a": [[], [], []]}\n' * 40])
def test_too_many_cells_are_refused(project, monkeypatch, content):
    monkeypatch.setattr("stepwire.runs.batch.rows.MAX_CELLS", 50)
    with pytest.raises(UsageError, match="limit of 50 "):
        rows_of(project, content)


def test_rows_share_no_memory_unless_they_are_given_a_conversation(project):
    nodes = {
        "keep": {"type": "memory", "op": "remember", "value": "{{ text }}"},
        "find": {"type": "memory", "op": "recall"},
    }
    graph = document("start-keep-find-done", {"text": required("string")}, **nodes, done=finish(n="find | length"))
    batch = "batch", project.graph(graph), project.write("rows.csv", "text\na\nb\n"), "--concurrency", 1
    assert [result["outputs"]["n"] for result in project.lines(*batch)] == [1, 1]
    assert [result["outputs"]["n"] for result in project.lines(*batch, "--conversation", "c")] == [1, 2]
