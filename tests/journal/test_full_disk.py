import shutil

from stepwire.journal.store import default_journal
from support.graphs import call, document, finish


def test_pruning_goes_in_small_turns_when_no_room_is_left(bench, home, monkeypatch):
    bench.tools["text"] = lambda: "y" * 20_000
    for _ in range(20):
        bench.run(document("start-a-done", a=call("text"), done=finish(n="1")))
    usage = shutil.disk_usage(home)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    journal, statements = default_journal(), []
    journal._database.set_trace_callback(statements.append)
    assert journal.prune(older_than=0) == 20
    assert statements.count("BEGIN IMMEDIATE") >= 3 and journal.path.stat().st_size < 100_000
