"""Files that release 0.1.0 wrote. Every later version must open them whole, so never make them anew."""

import shutil
from pathlib import Path

import pytest

import stepwire
from stepwire.graph.checks import check
from stepwire.graph.file import document_text, read_document
from stepwire.graph.program import build_program
from stepwire.journal.archive import import_run
from stepwire.journal.store import default_journal
from stepwire.settings import load_settings
from support.graphs import LIST, document, finish

STORED = Path(__file__).parent / "fixtures" / "format1"
ADA = "Ada, " + "who counts and counts, " * 10


@pytest.fixture
def old_home(home):
    shutil.copytree(STORED, home)


def assert_whole(run):
    steps = {step["step"]: step for step in stepwire.trace(run)}
    assert (len(steps), {step["status"] for step in steps.values()}) == (34, {"finished"})
    assert steps["many#2"]["result"] == [n * n for n in range(20)]
    assert steps["done#1"]["result"]["said"][0] == {"role": "user", "content": f"Greet\n{ADA}"}


def test_the_graph_opens_sound_and_saves_as_it_was():
    graph = read_document(STORED / "graph.json")
    assert (check(graph), document_text(graph)) == ([], (STORED / "graph.json").read_text(encoding="utf-8"))


def test_the_journal_opens_and_its_waiting_run_resumes(old_home):
    waiting, finished = default_journal().runs()
    assert (waiting.status, finished.status, finished.usage["tokens"]) == ("waiting", "finished", 81)
    assert_whole(finished.run)
    outputs = stepwire.resume(waiting.run, {"confirm/ask": "no"}).outputs
    assert (outputs["total"], outputs["said"][2]["content"]) == (10, "Greet\n你好")


def test_the_run_file_opens():
    assert_whole(import_run(STORED / "finished.stepwire-run"))


def test_the_store_gives_its_conversation_and_its_memory(old_home):
    recall = {"type": "memory", "op": "recall", "key": "名"}
    state = {"said": LIST | {"scope": "conversation"}}
    graph = document("start-name-done", state, {"name": "Format 1"}, name=recall, done=finish("name", "said"))
    outputs = stepwire.run(build_program(graph), conversation="c").outputs
    assert (outputs["name"], [message["content"] for message in outputs["said"]]) == (
        "你好",
        [f"Greet\n{ADA}", "Greeting"],
    )


def test_the_settings_open(old_home):
    settings = load_settings()
    office = settings.profiles["office"]
    assert (settings.model, settings.profiles["tiny"].parameters["max_tokens"]) == ("tiny", 200)
    assert (office.api_base, office.key_variable, office.output_price) == ("http://localhost:8000/v1", "OFFICE_KEY", 2)
