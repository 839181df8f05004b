import asyncio
import random

import pytest

import stepwire
from stepwire import launch
from stepwire.conversations import delete_conversation, id_for_export
from stepwire.errors import UsageError
from stepwire.graph.file import read_document, save_document
from stepwire.journal.archive import import_run, save_run
from stepwire.journal.store import default_journal
from support.databases import on_disk, postgres_store, sqlite_store, store  # noqa: F401
from support.graphs import LIST, call, document, finish, question, required, value

STATE = {"text": required("string"), "log": LIST | {"scope": "conversation"}}
NODES = {
    "note": value("{{ text }}", output="log"),
    "keep": {"type": "memory", "op": "remember", "value": "{{ text }}", "collection": "{{ text[:2] }}"},
    "find": {"type": "memory", "op": "recall", "collection": "{{ text[:2] }}", "limit": 99},
    "done": finish("log", memories="find | length"),
}
BOT = document("start-note-keep-find-done", STATE, {"name": "Bot"}, **NODES)

pytestmark = pytest.mark.usefixtures("store")


@pytest.fixture
def bots(tmp_path):
    paths = [tmp_path / folder / "bot.json" for folder in "ab"]
    for path in paths:
        path.parent.mkdir()
        save_document(BOT, path)
    return paths


def say(graph, text, conversation="c", **options):
    return stepwire.run(graph, {"text": text}, conversation=conversation, **options)


def test_keys_and_memory_are_a_graphs_own_and_follow_it(bots, tmp_path):
    say(bots[0], "a 1")
    assert say(bots[1], "a 2").outputs == {"log": ["a 2"], "memories": 1}
    moved = bots[0].rename(tmp_path / "moved.json")
    assert say(moved, "a 3").outputs == {"log": ["a 1", "a 3"], "memories": 2}
    exported = tmp_path / "exported.json"
    save_document(read_document(moved) | {"id": id_for_export(stepwire.load(moved))}, exported)
    assert say(exported, "a 4").outputs == {"log": ["a 1", "a 3", "a 4"], "memories": 3}


def test_conversations_are_listed_with_or_without_their_runs(bots):
    say(bots[0], "x", "first")
    say(bots[0], "x", "unrecorded", record=False)
    say(bots[1], "x", "first")
    say(bots[0], "x", None)
    say(bots[0], "x", "first")
    assert [(one.id, one.graph, one.runs) for one in stepwire.list_conversations(bots[0])] == [
        ("first", "Bot", 2),
        ("unrecorded", "Bot", 0),
    ]
    default_journal().prune(older_than=0)
    assert [(one.id, one.runs) for one in stepwire.list_conversations()] == [
        *(("first", 0), ("first", 0), ("unrecorded", 0))
    ]


def test_a_deletion_takes_the_runs_reruns_keys_and_memory_of_one_conversation(bots):
    first = say(bots[0], "a 1")
    say(bots[0], "b 2")
    stepwire.rerun(first.run)
    kept = [say(bots[0], "a 3", "other").run, say(bots[1], "a 4").run]
    assert asyncio.run(delete_conversation(stepwire.load(bots[0]), "c", dry_run=True)) == (3, 1, 2)
    assert stepwire.delete_conversation(bots[0], "c") == (3, 1, 2)
    assert [run.run for run in default_journal().runs()] == kept[::-1]
    assert not any(stepwire.delete_conversation(bots[0], "c"))
    assert say(bots[0], "a 5").outputs == {"log": ["a 5"], "memories": 1}
    assert say(bots[1], "a 6").outputs == {"log": ["a 4", "a 6"], "memories": 2}
    bots[1].unlink()
    assert stepwire.delete_conversation(None, "c") == (3, 2, 3)
    assert [one.id for one in stepwire.list_conversations()] == ["other"]


def test_deleted_text_is_in_no_file(bench, home):
    bench.tools["shout"] = lambda text: text.upper()
    shout = call("shout", {"text": "{{ text }}"}, idempotent=True, cache=600)
    graph = bench.program(document("start-shout-note-keep-find-done", STATE, shout=shout, **NODES))
    chance = random.Random(0)
    for turn in range(60):
        who = chance.choice(["ann-private", "bo-private", "cy-private"])
        say(graph, f"{who} {turn} " * chance.choice([1, 20, 400]), who)
    stepwire.delete_conversation(graph, "ann-private")
    assert on_disk(home, "ann-private") == on_disk(home, "ANN-PRIVATE") == []
    assert on_disk(home, "bo-private")


def test_a_running_run_stops_the_deletion_and_a_waiting_one_does_not(bench):
    graph = document("start-keep-ask:yes-done", STATE, keep=NODES["keep"], ask=question("?"))
    waiting, program = bench.run(graph, {"text": "a"}, conversation="c"), bench.program(graph)

    async def while_it_runs():
        run = await launch.resume(waiting.run, functions=bench.tools)
        with pytest.raises(UsageError, match="is running"):
            await stepwire.adelete_conversation(program, "c")
        await run.execute()

    asyncio.run(while_it_runs())
    assert stepwire.delete_conversation(program, "c") == (1, 0, 1)


def test_a_run_file_does_not_open_the_memory_of_the_graph_that_it_names(bots, tmp_path):
    run = say(bots[0], "a 1").run
    save_run(default_journal().open(run), tmp_path / "run")
    default_journal().delete(run)
    assert stepwire.rerun(import_run(tmp_path / "run"), graph=bots[1], from_step="find").outputs["memories"] == 0
