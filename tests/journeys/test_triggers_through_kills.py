"""Real servers, killed at any moment, and an export that fills a workbook by itself."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from datetime import datetime
from itertools import pairwise

import httpx
import pytest
from python_calamine import CalamineWorkbook

from stepwire.headless.export import export_graph
from stepwire.journal.store import Journal
from support.fleet import Fleet, wait_until
from support.graphs import call, document, finish, required
from support.made_documents import docx, pdf
from support.served import Served
from support.triggered import HOOK, INBOX, SECRET, marking, marks, signed

KILLS = int(os.environ.get("STEPWIRE_TEST_KILLS", "3"))
GRAPH = marking(
    order=HOOK,
    new=INBOX | {"quiet": 0.05, "inputs": {"text": "{{ path }}"}},
    tick={"cron": "* * * * * *", "missed": "all", "inputs": {"text": "{{ time }}"}},
)


def runs_of(served):
    """The text and the outcome of each."""
    journal = Journal(served.folder / "home" / "runs.sqlite")
    found = [(journal.open(run.run).spec.inputs["text"], run) for run in journal.runs()]
    journal.close()
    return [(text, run.error["kind"] if run.error else run.status) for text, run in found]


@pytest.mark.parametrize("on_temporal", [False, True])
def test_no_event_is_lost_or_run_twice(tmp_path, on_temporal):
    with ExitStack() as stack:
        fleet = on_temporal and stack.enter_context(Fleet(tmp_path))
        served = Served(tmp_path, {"graph": GRAPH}, fleet.options if fleet else (), STEPWIRE_SECRET_HOOK_KEY=SECRET)
        if fleet:
            fleet.add_worker("graph")
        events, unanswered = [], set()

        def send(note):
            with suppress(httpx.TransportError, RuntimeError):
                if served.http.post("/hooks/graph/order", **signed({"note": note}, note)).status_code == 202:
                    unanswered.discard(note)

        pool = stack.enter_context(ThreadPoolExecutor(4))
        for kill in range(KILLS):
            with served:
                files, notes = ([f"{kind} {kill}.{n}" for n in range(8)] for kind in ("file", "hook"))
                events += files + notes
                unanswered.update(notes)
                for name in files:
                    (tmp_path / "inbox" / name).write_text("equal bytes")
                sending = pool.map(send, [*unanswered] * 2)
                time.sleep(random.uniform(0, 0.25))
            list(sending)

        def are_over():
            over = {text for text, outcome in runs_of(served) if outcome not in ("running", "stopped")}
            return over.issuperset(events) and len(over) > len(events) + 1

        with served:
            list(pool.map(send, [*unanswered]))
            wait_until(are_over)
            runs = runs_of(served)
        acted = marks(tmp_path)
    texts = [text for text, _ in runs]
    assert len(texts) == len(set(texts)) and len(acted) == len(set(acted))
    # A side effect that a kill cut off is not repeated unasked. Its run says so.
    assert all(outcome == "unknown_outcome" or text in acted for text, outcome in runs if text in events)
    ticks = sorted(datetime.fromisoformat(text).timestamp() for text in set(texts).difference(events))
    assert {later - earlier for earlier, later in pairwise(ticks)} == {1}


def test_a_run_that_was_on_disk_but_never_reached_temporal_goes_on(tmp_path):
    async def die_after_saving():
        run = await fleet.start("graph", {"text": "once"})
        await run._mirror.close()
        return await (await fleet.cluster().resume(run.id)).execute()

    with Fleet(tmp_path) as fleet:
        fleet.save(graph=marking())
        fleet.add_worker("graph")
        assert asyncio.run(die_after_saving()).status == "finished" and fleet.texts() == ["once"]


def test_two_servers_with_one_home_make_each_run_once(tmp_path):
    one, two = (Served(tmp_path, {"graph": GRAPH}, STEPWIRE_SECRET_HOOK_KEY=SECRET) for _ in range(2))
    with one, two:
        for n in range(10):
            (tmp_path / "inbox" / f"file {n}").write_text("x")
        replies = [server.http.post("/hooks/graph/order", **signed({"note": "hook"})).json() for server in (one, two)]
        wait_until(lambda: sum(text.startswith("file") for text in set(marks(tmp_path))) == 10)
        refused = one.http.post("/hooks/graph/order", **signed({"nite": 1}))
        listed = {trigger["name"]: trigger for trigger in two.http.get("/triggers").json()["triggers"]}
        assert httpx.get(f"{one.url}/triggers", trust_env=False).status_code == 401
    assert replies[0]["run"] == replies[1]["run"] and len(marks(tmp_path)) == len(set(marks(tmp_path)))
    assert refused.status_code == 422 and listed["order"]["refused"][0]["payload"]["body"] == {"nite": 1}


def test_an_export_turns_new_documents_into_rows(tmp_path):
    row = {"file": "{{ scan.name }}", "text": "{{ text | trim }}"}
    trigger = {"folder": "inbox", "quiet": 0.05, "inputs": {"scan": "{{ file }}"}}
    graph = document(
        "start-text-saved-done",
        {"scan": required("file")},
        {"access": {"folder": "out"}, "triggers": {"new": trigger, "yearly": {"cron": "@yearly"}}},
        text=call("read_file", {"path": "{{ scan }}"}),
        saved=call("write_table", {"path": "rows.xlsx", "rows": [row], "append": True}),
        done=finish("saved"),
    )
    graph["state"]["scan"]["default"] = None
    (tmp_path / "rows.json").write_text(json.dumps(graph))
    exported = export_graph(tmp_path / "rows.json", tmp_path / "copy")
    assert "The trigger 'new' watches graph/inbox in the export." in exported.notes
    assert any(line.startswith("cronsim==") for line in exported.requirements)
    folder = tmp_path / "copy" / "graph"

    def rows():
        path = folder / "out" / "rows.xlsx"
        return (
            CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()[1:]
            if path.exists()
            else []
        )

    command = [sys.executable, tmp_path / "copy" / "run.py", "serve", "--port", "0", "--stop-with-input"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline().startswith("Serving rows at http://")
        (folder / "inbox" / "a.pdf").write_bytes(pdf("Lamps 12"))
        (folder / "inbox" / "b.docx").write_bytes(docx("Paper 3"))
        wait_until(lambda: len(rows()) == 2)
        server.communicate()
    assert server.returncode == 0
    assert [(name, text.splitlines()[-1]) for name, text in rows()] == [("a.pdf", "Lamps 12"), ("b.docx", "Paper 3")]
