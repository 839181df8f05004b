import csv
import os
import signal
from contextlib import closing

import pytest

from stepwire.journal.store import default_journal
from support.graphs import call, document, finish, required
from support.project import roaming

PICKY = document(
    "start-a-done", {"text": required("string")}, a=call("kit.picky", {"text": "{{ text }}"}), done=finish("a")
)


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


def test_results_go_where_they_were_sent_and_keep_every_column(project):
    graph, rows = roaming(project), "text,status,result.status\na,b,c\n"
    project.command("batch", graph, "-", "-o", "out.csv", stdin=rows)
    assert (project.folder / "out.csv").read_text(encoding="utf-8-sig").split("\n")[1].startswith("b,c,a,a,finished,")
    assert project.lines("batch", graph, "-", "-o", "-", "--fresh", stdin=rows)[0]["outputs"] == {"status": "a"}
    assert ".xlsx or .jsonl" in project.command("batch", graph, "-", "-o", "out.ods", stdin=rows, code=2).stderr


def test_a_batch_that_is_still_going_is_not_resumed(project):
    graph, rows = project.graph(PICKY), project.write("rows.csv", "text\nbad\n")
    _, recorder = default_journal().claim(project.lines("batch", graph, rows, code=1)[0]["run"])
    project.write("rows.csv", "text\nnew\nbad\n")
    with closing(recorder):
        assert "still going" in project.command("batch", graph, rows, "--resume", code=2).stderr
    assert project.calls == ["bad"]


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


def test_rows_share_no_memory_unless_they_are_given_a_conversation(project):
    nodes = {
        "keep": {"type": "memory", "op": "remember", "value": "{{ text }}"},
        "find": {"type": "memory", "op": "recall"},
    }
    graph = document("start-keep-find-done", {"text": required("string")}, **nodes, done=finish(n="find | length"))
    batch = "batch", project.graph(graph), project.write("rows.csv", "text\na\nb\n"), "--concurrency", 1
    assert [result["outputs"]["n"] for result in project.lines(*batch)] == [1, 1]
    assert [result["outputs"]["n"] for result in project.lines(*batch, "--conversation", "c")] == [1, 2]


def test_forgetting_resume_repeats_nothing_and_fresh_repeats_all(project):
    graph, rows = project.graph(PICKY), "text\na\nb\n"
    project.command("batch", graph, project.write("rows.csv", rows), "-o", "out.csv")
    told = project.command("batch", graph, "-", "-o", "other.csv", stdin=rows, code=2).stderr
    assert "--resume" in told and "--fresh" in told and sorted(project.calls) == ["a", "b"]
    project.command("batch", graph, "rows.csv", "--fresh")
    assert sorted(project.calls) == ["a", "a", "b", "b"]


def test_results_whose_runs_are_deleted_are_not_overwritten(project):
    batch = "batch", project.graph(PICKY), project.write("rows.csv", "text\na\n"), "-o", "out.csv"
    project.command(*batch)
    before = (project.folder / "out.csv").read_bytes()
    assert "Deleted 1 run" in project.command("prune", "--max-size", "1B").stdout
    assert "out.1.csv" in project.command(*batch, "--resume").stderr
    assert (project.folder / "out.1.csv").read_bytes() == before and project.calls == ["a"]
    assert "deleted" in (project.folder / "out.csv").read_text(encoding="utf-8")


def test_a_second_batch_is_refused_and_a_killed_one_repeats_nothing_unasked(project):
    wait = call("kit.note", {"text": "{{ text }}", "wait": "{{ 60 if text == 'b' else 0 }}"}, timeout=100)
    graph = document("start-a-done", {"text": required("string")}, a=wait, done=finish("a"))
    batch = "batch", project.graph(graph), project.write("rows.csv", "text\na\nb\nc\n"), "--concurrency", 1
    with project.spawn(*batch) as process:
        try:
            project.wait_for_call("b")
            assert "still going" in project.command(*batch, "--resume", code=2).stderr
            assert "still going" in project.command("batch", batch[1], "-", stdin="text\nc\n", code=2).stderr
        finally:
            process.kill()
    project.command(*batch, code=2)
    results = project.lines(*batch, "--resume", code=1)
    assert [result["error"] and result["error"]["kind"] for result in results] == [None, "unknown_outcome", None]
    assert project.calls == ["a", "b", "c"]
