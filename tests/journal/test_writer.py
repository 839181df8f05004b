import asyncio
import sqlite3
from contextlib import closing

import stepwire
from stepwire.journal.store import default_journal
from support.bench import say
from support.graphs import call, document, finish, include, question, required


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


def test_an_answer_shares_a_commit_with_the_next_call_across_subgraphs(bench, monkeypatch):
    monkeypatch.setattr("stepwire.journal.writer._LATEST_ANSWER", 60)
    inner = document("start-a-done", a=say("a"))
    graph = document("start-each-done", each=include(inner, for_each=[0] * 200, concurrency=1))
    assert bench.run(graph).status == "finished"
    assert 200 < default_journal().rows("SELECT count(*) FROM chunks")[0][0] < 300


def test_the_loop_goes_on_while_another_process_holds_the_journal(bench):
    journal = default_journal()

    async def go():
        with closing(sqlite3.connect(journal.path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            run = await bench.start(document("start-a-done", a=say("pay")))
            running = asyncio.create_task(run.execute())
            await asyncio.sleep(0.1)
            assert bench.calls == []
        return await running

    assert (asyncio.run(go()).status, bench.calls) == ("finished", ["pay"])


def test_a_run_can_be_labelled_before_its_first_commit(bench):
    async def go():
        run = await bench.start(document("start-done"), labels={"by": "me"})
        default_journal().add_labels(run.id, {"for": "you"})
        return await run.execute()

    assert default_journal().summary(asyncio.run(go()).run).labels == {"by": "me", "for": "you"}


def test_a_flush_during_the_last_commit_returns(bench):
    async def go():
        run = await bench.start(document("start-a-done", a=say("a")))
        running, flushes = asyncio.create_task(run.execute()), []
        while not running.done():
            flushes.append(asyncio.create_task(run.save()))
            await asyncio.sleep(0)
        await asyncio.wait_for(asyncio.gather(*flushes), 30)

    for _ in range(20):
        asyncio.run(go())


def test_runs_that_share_commits_keep_their_own_records(bench):
    program = bench.program(document("start-a-done", {"n": required("integer")}, a=say("{{ n }}"), done=finish("a")))

    async def go():
        return await asyncio.gather(*(stepwire.arun(program, {"n": n}) for n in range(250)))

    journal = default_journal()
    for n, result in enumerate(asyncio.run(go())):
        assert (journal.summary(result.run).outputs, journal.open(result.run).spec.inputs) == (f"a={n}", {"n": n})
