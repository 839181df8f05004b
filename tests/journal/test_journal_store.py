import asyncio
import os
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import pytest
from pydantic_core import from_json

import stepwire
from stepwire import launch
from stepwire.engine.events import StepEnded
from stepwire.errors import StorageError, UsageError
from stepwire.graph.file import save_document
from stepwire.journal.packing import MARK, Packer, Unpacker
from stepwire.journal.store import Journal, default_journal
from support.bench import say
from support.graphs import LIST, call, document, finish, include, question, required, value

SIMPLE = document("start-a-done", a=say("a"), done=finish("a"))


def journal_bytes():
    return default_journal().rows("SELECT total(length(records)) FROM chunks")[0][0]


def test_the_trace_answers_what_a_step_read_asked_got_and_wrote(bench):
    graph = document("start-a-done", {"name": required("string"), "log": LIST}, a=say("Hi {{ name }}", output="log"))
    trace = bench.trace(bench.run(graph, {"name": "Ada"}))
    step = trace.by_id["a#1"]
    assert (trace.reads(step), trace.value(step, "name")) == (["name"], "Ada")
    assert step.calls[0].started.request == {"tool": "say", "args": {"text": "Hi Ada", "wait": 0}}
    assert (step.result, step.changes, trace.wires_taken(step)) == ("Hi Ada", (("log", "append", "Hi Ada"),), [1])
    assert (trace.value(step, "log"), trace.value(step, "log", after=True)) == ([], ["Hi Ada"])
    assert step.seconds >= 0


def test_the_state_is_right_at_every_step_of_a_long_run(bench):
    graph = document("start-a-a(400) a:limit-done", {"log": LIST}, a=value("{{ log | length }}", output="log"))
    trace = bench.trace(bench.run(graph))
    for visit in (401, 1, 128, 129, 257):
        assert trace.state(trace.by_id[f"a#{visit}"]) == {"log": list(range(visit - 1))}


def test_a_run_resumes_after_its_files_are_gone(tmp_path):
    inner = document("start-ask:yes-done", ask=question("?"), done=finish("ask"))
    save_document(inner, tmp_path / "inner.json")
    outer = document("start-sub-done", sub={"type": "subgraph", "graph": "inner.json"}, done=finish("sub"))
    save_document(outer, tmp_path / "outer.json")
    waiting = stepwire.run(stepwire.load(tmp_path / "outer.json"))
    for path in tmp_path.glob("*.json"):
        path.unlink()
    assert stepwire.resume(waiting.run, {"sub/ask": "yes"}).outputs == {"sub": {"ask": "yes"}}


def test_a_history_that_is_sent_with_every_call_is_stored_once(bench):
    bench.tools["reply"] = lambda messages: {"text": f"{len(messages)} " + "x" * 500}
    graph = document(
        "start-a-a(299) a:limit-done", {"log": LIST}, a=call("reply", {"messages": "{{ log }}"}, output="log")
    )
    trace = bench.trace(bench.run(graph))
    assert journal_bytes() < 300 * 1500
    last = trace.by_id["a#300"]
    assert last.calls[0].started.request["args"]["messages"] == trace.value(last, "log")


def test_resuming_does_not_store_a_large_value_again(bench):
    graph = document(
        "start-ask:yes-a-done", {"text": required("string")}, ask=question("?"), a=say("{{ text }}"), done=finish("a")
    )
    assert bench.resume(bench.run(graph, {"text": "é" * 500_000}), {"ask": "yes"}).status == "finished"
    assert journal_bytes() < 1_100_000


def test_packing_gives_back_any_value():
    rng, made = random.Random(1), [None, True, 2**70, 0.5, "", MARK, "長" * 300, {MARK: 0}]
    for _ in range(400):
        picked = [one for one in rng.choices(made, k=rng.choice([0, 2, 40])) if len(str(one)) < 2000]
        earlier = rng.choice([one for one in made if isinstance(one, list)] or [[]])
        made.append(
            rng.choice(
                [picked, earlier[rng.randrange(5) :] + picked[:2], dict(zip([MARK, "of"], picked, strict=False))]
            )
        )
    packer = Packer()
    records = from_json(b"[%b]" % b",".join(packer.encoded(StepEnded("s", 0, "finished", one)) for one in made))
    assert repr([event.result for event in Unpacker().events(records)]) == repr(made)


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


def test_a_full_disk_fails_the_run_before_it_acts_and_it_resumes_later(bench):
    bench.tools["big"] = lambda: "y" * 900_000
    graph = document("start-a-b-done", a=call("big", idempotent=True), b=say("pay"), done=finish(n="a | length"))
    first = bench.run(document("start-ask:yes-done", ask=question("?")))
    journal = default_journal()
    journal._writer.database.execute(f"PRAGMA max_page_count = {journal.rows('PRAGMA page_count')[0][0] + 70}")
    failed = bench.run(graph)
    assert (failed.status, failed.error["kind"], bench.calls) == ("failed", "storage", [])
    assert "disk is full" in failed.error["message"]
    assert journal.rows("PRAGMA integrity_check") == [("ok",)]
    assert [run.status for run in journal.runs()] == ["stopped", "waiting"]
    journal._writer.database.execute("PRAGMA max_page_count = 1000000")
    assert (bench.resume(failed).outputs, bench.calls) == ({"n": 900_000}, ["pay"])
    assert bench.resume(first, {"ask": "yes"}).status == "finished"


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
    assert journal.path.stat().st_size < 100_000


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


def test_an_answer_shares_a_commit_with_the_next_call_across_subgraphs(bench, monkeypatch):
    monkeypatch.setattr("stepwire.journal.writer._LATEST_ANSWER", 60)
    inner = document("start-a-done", a=say("a"))
    graph = document("start-each-done", each=include(inner, for_each=[0] * 200, concurrency=1))
    assert bench.run(graph).status == "finished"
    assert 200 < default_journal().rows("SELECT count(*) FROM chunks")[0][0] < 300


def test_a_search_ignores_case_in_any_script(bench):
    run = bench.run(SIMPLE | {"name": "Возврат"})
    assert [found.run for found in default_journal().runs(search="возврат")] == [run.run]
