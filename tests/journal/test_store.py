import asyncio
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest

import stepwire
from stepwire import launch
from stepwire.errors import StorageError, UsageError
from stepwire.graph.file import save_document
from stepwire.journal.store import Journal, default_journal
from support.bench import say
from support.graphs import call, document, finish, question, value

SIMPLE = document("start-a-done", a=say("a"), done=finish("a"))


def journal_bytes():
    return default_journal().rows("SELECT total(length(records)) FROM chunks")[0][0]


def test_a_run_resumes_after_its_files_are_gone(tmp_path):
    inner = document("start-ask:yes-done", ask=question("?"), done=finish("ask"))
    save_document(inner, tmp_path / "inner.json")
    outer = document("start-sub-done", sub={"type": "subgraph", "graph": "inner.json"}, done=finish("sub"))
    save_document(outer, tmp_path / "outer.json")
    waiting = stepwire.run(stepwire.load(tmp_path / "outer.json"))
    for path in tmp_path.glob("*.json"):
        path.unlink()
    assert stepwire.resume(waiting.run, {"sub/ask": "yes"}).outputs == {"sub": {"ask": "yes"}}


def test_two_cannot_carry_one_run(bench, home):
    waiting = bench.run(document("start-ask:yes-done", ask=question("?")))

    async def go():
        first = await launch.resume(waiting.run, {"ask": "yes"}, functions=bench.tools)
        for journal in (default_journal(), Journal(home / "runs.sqlite")):
            assert journal.summary(waiting.run).status == "running"
            with pytest.raises(UsageError, match="is running"):
                await launch.resume(waiting.run, journal=journal)
        return await first.execute()

    assert asyncio.run(go()).status == "finished"


def test_a_run_whose_process_died_shows_as_stopped(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ndef nap():\n    time.sleep(60)\n")
    save_document(
        document("start-a-done", top={"tools": {"slow": {"python": "slow.py"}}}, a=call("slow.nap")),
        tmp_path / "g.json",
    )
    with subprocess.Popen([sys.executable, "-m", "stepwire", "run", tmp_path / "g.json"]) as process:
        try:
            while not default_journal().runs():
                assert process.poll() is None
                time.sleep(0.02)
            assert default_journal().summary("last").status == "running"
        finally:
            process.kill()
    assert default_journal().summary("last").status == "stopped"


def test_several_processes_begin_one_journal_at_once(tmp_path):
    save_document(document("start-a-done", a=value(1)), tmp_path / "g.json")
    script = "import stepwire; graph = stepwire.load('g.json'); [stepwire.run(graph) for _ in range(20)]"
    processes = [subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path) for _ in range(4)]
    assert [process.wait() for process in processes] == [0] * 4
    assert [run.status for run in default_journal().runs()] == ["finished"] * 80


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_journal_is_private(bench, home):
    bench.run(SIMPLE)
    assert {path.stat().st_mode & 0o077 for path in (home, *home.rglob("*"))} == {0}


def test_a_newer_or_damaged_journal_is_refused_by_name(tmp_path, bench):
    with closing(sqlite3.connect(tmp_path / "newer")) as database:
        database.execute("PRAGMA user_version = 7")
    (tmp_path / "junk").write_bytes(b"not a database" * 100)
    for name, cause in (("newer", "format 7"), ("junk", "damaged")):
        with pytest.raises(StorageError, match=cause):
            Journal(tmp_path / name)
    run = bench.run(SIMPLE).run
    default_journal().rows("UPDATE chunks SET records = CAST(replace(records, 'finished', 'fInished') AS BLOB)")
    with pytest.raises(StorageError, match="damaged"):
        default_journal().open(run)


def test_pruning_keeps_the_newest_runs_and_those_that_wait(bench):
    journal = default_journal()
    waiting = bench.run(document("start-ask:yes-done", ask=question("?")))
    runs = [bench.run(document("start-a-done", a=value(f"{{{{ '{n}' * 100000 }}}}"))).run for n in range(4)]
    assert journal.prune(older_than=3600) == 0
    assert journal.prune(most_bytes=250_000) == 2
    assert [run.run for run in journal.runs()] == [runs[3], runs[2], waiting.run]
    assert journal.prune(older_than=0) == 2
    assert len(journal.rows("SELECT digest FROM graphs")) == 1
    assert journal.path.stat().st_size < 130_000


def test_runs_are_found_by_prefix_text_label_and_status(bench):
    journal = default_journal()
    first, second = bench.run(SIMPLE, labels={"by": "me"}), bench.run(document("start-ask:yes-done", ask=question("?")))
    assert journal.summary(first.run[:12]).run == first.run
    journal.add_labels(second.run, {"by": "you"})
    assert [run.run for run in journal.runs(label=("by", ["you"]))] == [second.run]
    assert (
        [run.run for run in journal.runs(status="finished")]
        == [run.run for run in journal.runs(search="FINISHED")]
        == [first.run]
    )
    with pytest.raises(UsageError, match="no run"):
        journal.open("%")


def test_a_search_ignores_case_in_any_script(bench):
    run = bench.run(SIMPLE | {"name": "Возврат"})
    assert [found.run for found in default_journal().runs(search="возврат")] == [run.run]


def test_pruning_goes_in_small_turns_when_no_room_is_left(bench, home, monkeypatch):
    bench.tools["text"] = lambda: "y" * 20_000
    for _ in range(20):
        bench.run(document("start-a-done", a=call("text"), done=finish(n="1")))
    usage = shutil.disk_usage(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    journal, statements = default_journal(), []
    journal._database.set_trace_callback(statements.append)
    assert journal.prune(older_than=0) == 20
    assert statements.count("BEGIN IMMEDIATE") >= 3 and journal.path.stat().st_size < 130_000
