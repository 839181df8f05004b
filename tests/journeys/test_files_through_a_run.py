"""A file is given once, and is there wherever its run goes."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest

import stepwire
from stepwire import UsageError
from stepwire.headless.testing import run_test, save_test
from stepwire.journal.archive import import_run, save_run
from stepwire.journal.store import default_journal
from support.databases import fresh_postgres, on_disk
from support.fleet import Fleet
from support.graphs import call, document, finish, question, required, value
from support.with_files import FILE, FILES, KIT, SHOUT, TOOLS, file_value, kept, read

PAUSED = document(
    "start-loud-ok-it-done",
    {"doc": FILE},
    KIT,
    loud=call("docs.shout", {"doc": "{{ doc }}"}, idempotent=True),
    ok=question("Go on?", ()),
    it=read("loud", idempotent=True),
    done=finish("it", "loud"),
)


@pytest.fixture(autouse=True)
def tools(project):
    project.write("docs.py", TOOLS)


def test_it_outlives_its_source_and_its_parent_run(project, home):
    source = project.write("a.txt", "some words")
    run = stepwire.run(project.graph(PAUSED), {"doc": source}).run
    source.unlink()
    assert stepwire.resume(run, {"ok": "yes"}).outputs["it"] == "SOME WORDS"
    assert on_disk(home, "some words") == [file_value(b"some words")["sha256"]]
    again = stepwire.rerun(run, from_step="it")
    assert again.outputs["it"] == "SOME WORDS" and stepwire.trace(again.run)[1]["reused"]
    default_journal().delete(run)
    assert stepwire.File(again.outputs["loud"]).read() == b"SOME WORDS"
    default_journal().delete(again.run)
    assert kept(home) == []


def test_only_a_changed_file_is_a_changed_request(project):
    run = stepwire.run(project.graph(SHOUT), {"doc": project.write("a.txt", "one")}).run
    for text, reused in (("one", True), ("two", False)):
        again = stepwire.rerun(run, values={"doc": project.write("a.txt", text)}, allow_effects=True)
        assert stepwire.File(again.outputs["loud"]).read() == text.upper().encode()
        assert stepwire.trace(again.run)[1]["reused"] == reused


def test_an_old_text_input_is_not_read_as_a_path(project):
    run = stepwire.run(project.graph(document("start-done", {"doc": required("string")})), {"doc": __file__}).run
    with pytest.raises(UsageError, match="should be of type file"):
        stepwire.rerun(run, graph=project.graph(SHOUT))


def test_a_run_that_is_refused_or_unrecorded_leaves_only_its_outputs(project, home):
    graph = project.graph(SHOUT)
    with pytest.raises(UsageError, match="no input 'more'"):
        stepwire.run(graph, {"doc": b"refused", "more": 1})
    with pytest.raises(UsageError, match="not kept here"):
        stepwire.run(graph, {"doc": file_value(b"refused")})
    assert stepwire.File(stepwire.run(graph, {"doc": b"quiet"}, record=False).outputs["loud"]).read() == b"QUIET"
    assert kept(home) == [b"QUIET"]


def test_files_count_once_in_the_size_that_prune_allows(project, home):
    graph = project.graph(document("start-done", {"doc": FILE}))
    for letter in b"abbb":
        stepwire.run(graph, {"doc": bytes([letter]) * 100_000})
    assert default_journal().prune(most_bytes=150_000) == 1
    assert kept(home) == [b"b" * 100_000]


def test_a_run_file_brings_its_bytes(project, monkeypatch):
    graph, saved = project.graph(PAUSED), project.folder / "a.stepwire-run"
    run = stepwire.resume(stepwire.run(graph, {"doc": b"travels"}).run, {"ok": "yes"}).run
    save_run(default_journal().open(run), saved)
    monkeypatch.setenv("STEPWIRE_HOME", str(project.folder / "elsewhere"))
    assert stepwire.rerun(import_run(saved), graph=graph, from_step="it").outputs["it"] == "TRAVELS"


def test_a_graph_test_has_its_files_beside_it(project, home):
    run = stepwire.run(project.graph(SHOUT), {"doc": project.write("a.txt", "tested")}).run
    test = save_test(default_journal().open(run))
    default_journal().delete(run)
    assert asyncio.run(run_test(test)).passed and asyncio.run(run_test(test, live=True, allow_effects=True)).passed
    test.write_text(json.dumps(json.loads(test.read_text()) | {"inputs": {"doc": "a.txt"}}))
    assert asyncio.run(run_test(test)).passed
    project.write("a.txt", "edited")
    assert "has changed" in asyncio.run(run_test(test)).failures[0]
    assert kept(home) == []


def test_a_secret_is_taken_out_of_a_file(project, home, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "hush-0123456789")
    made = call("docs.make", {"text": "key: {{ secrets.KEY }}"})
    graph = document("start-made-done", {"doc": FILE}, KIT | {"secrets": ["KEY"]}, made=made, done=finish("made"))
    result = stepwire.run(project.graph(graph), {"doc": b"\xff hush-0123456789"})
    assert stepwire.File(result.outputs["made"]).read() == b"key: [secret KEY]"
    assert on_disk(home, "hush-0123456789") == []


def test_an_export_takes_and_gives_files(project):
    project.command("export", project.graph(SHOUT), "shipped")
    project.write("a.txt", "exported")
    words = [sys.executable, "shipped/run.py", "-i", "doc=a.txt", "--save", "out"]
    subprocess.run(words, cwd=project.folder, check=True, capture_output=True)
    assert (project.folder / "out" / "loud a.txt").read_text() == "EXPORTED"


def test_files_pass_between_temporal_workers_that_share_no_disk(project):
    state = {"doc": FILE, "seen": FILES | {"input": False, "merge": "append", "scope": "conversation"}}
    add, first = value("{{ doc }}", output="seen"), read("seen[0]")
    chat = document("start-add-it-done", state, KIT, add=add, it=first, done=finish("it", first="seen[0]"))
    typed = document("start-doc-it-done", None, KIT, doc=value(file_value(b"first")), it=read("doc"))
    large = b"0123456789abcdef" * 62_500  # Exactly two pieces.
    with Fleet(project.folder) as fleet, fresh_postgres() as database:
        for name, graph in (("paused", PAUSED), ("chat", chat), ("typed", typed)):
            project.graph(graph, f"{name}.json")
        worker = fleet.add_worker("paused", "chat", "typed", STEPWIRE_DATABASE=database)
        waiting = fleet.run("paused", {"doc": large})
        default_journal().delete(fleet.run("chat", {"doc": b"first"}, conversation="c").run)
        assert "was not given" in fleet.run("typed").error["message"]
        worker.kill()
        shutil.rmtree(project.folder / "worker0.home")
        fleet.add_worker("paused", "chat", STEPWIRE_DATABASE=database)
        outputs = fleet.resume(waiting, {"ok": "yes"}).outputs
        assert outputs["it"].encode() == stepwire.File(outputs["loud"]).read() == large.upper()
        outputs = fleet.run("chat", {"doc": b"second"}, conversation="c").outputs
        assert outputs["it"].encode() == stepwire.File(outputs["first"]).read() == b"first"
