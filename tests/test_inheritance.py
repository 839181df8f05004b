"""The fixture was written by release 0.2.0, so never make it anew. Its graphs differ only in their names.

Bot ran in the conversations ann, bo and cy (where a run waits), and in none. Shop ran in bo.
"""

import asyncio
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import stepwire
from stepwire.conversations import STUDIO, UNNAMED, delete_conversation
from stepwire.graph.file import read_document, save_document
from stepwire.journal.store import default_journal
from support.databases import fresh_postgres, on_disk

STORED = Path(__file__).parent / "fixtures" / "conversations_by_name"


@pytest.fixture(autouse=True)
def folder(tmp_path, home):
    folder = shutil.copytree(STORED, tmp_path / "graphs", ignore=shutil.ignore_patterns("*.sqlite", "*.db"))
    shutil.copytree(STORED, home, ignore=shutil.ignore_patterns("*.json"))
    with closing(sqlite3.connect(home / "runs.sqlite", isolation_level=None)) as journal:
        for table, column in (("runs", "about"), ("graphs", "bundle")):
            placed = f"UPDATE {table} SET {column} = CAST(replace({column}, 'FOLDER', ?) AS BLOB)"
            journal.execute(placed, [folder.as_posix()])
    return folder


@pytest.fixture(autouse=True, params=["sqlite", "postgres"])
def old_store(request, folder, home, monkeypatch):
    if request.param == "sqlite":
        yield
        return
    with fresh_postgres() as address, closing(sqlite3.connect(home / "store.db")) as stored:
        connection = pytest.importorskip("stepwire.services.store.postgres").Postgres(address).connect()
        for kind, table, statement in stored.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL"):
            connection.execute(statement)
            for row in stored.execute(f"SELECT * FROM {table}") if kind == "table" else ():
                connection.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", *row)
        stored.close()
        (home / "store.db").unlink()
        monkeypatch.setenv("STEPWIRE_DATABASE", address)
        yield


def held(graph, conversation, text="~"):
    """What the keys and the memory held before this turn."""
    outputs = stepwire.run(graph, {"text": text}, conversation=conversation).outputs
    return outputs["log"][:-1], [entry for entry in outputs["memory"] if entry != text]


def test_a_graph_gets_its_conversation_and_a_namesake_that_comes_first_does_not(folder, tmp_path):
    namesake = shutil.copy(folder / "bot.json", tmp_path)
    assert held(namesake, "ann") == ([], [])
    assert stepwire.delete_conversation(namesake, "ann").runs == 1
    assert held(folder / "bot.json", "ann", "more") == (["ann-secret"], ["ann-secret"])
    assert held(folder / "bot.json", "ann") == (["ann-secret", "more"], ["ann-secret", "more"])


def test_it_does_so_after_a_move_and_a_new_name_and_with_the_runs_pruned(folder, tmp_path):
    (folder / "shop.json").write_text("{}")
    default_journal().prune(older_than=0)
    moved = (folder / "bot.json").rename(tmp_path / "helper.json")
    save_document(read_document(moved) | {"name": "Helper"}, moved)
    assert held(moved, "ann") == (["ann-secret"], ["ann-secret"])


def test_two_graphs_that_shared_a_memory_both_keep_it_and_then_part(folder):
    assert held(folder / "bot.json", "bo", "new") == (["bo-bot"], ["bo-bot", "bo-shop"])
    stepwire.delete_conversation(folder / "bot.json", "bo")
    assert held(folder / "shop.json", "bo") == (["bo-shop"], ["bo-bot", "bo-shop"])
    assert held(folder / "bot.json", "bo") == ([], [])


def test_without_the_journal_the_name_decides(folder, home):
    (home / "runs.sqlite").unlink()
    assert held(folder / "shop.json", "ann")[0] == []
    assert held(folder / "bot.json", "ann") == (["ann-secret"], ["ann-secret"])


def test_what_was_remembered_in_no_conversation_is_in_a_named_one(folder):
    assert held(folder / "bot.json", None) == ([], [])
    assert held(folder / "shop.json", STUDIO) == ([], [])
    assert held(folder / "bot.json", STUDIO) == ([], ["no-name"])
    assert held(folder / "shop.json", UNNAMED) == ([], ["no-name"])


def test_old_runs_resume_and_rerun_in_their_conversation(folder):
    waiting, finished = default_journal().runs(limit=2)
    assert stepwire.resume(finished.run).outputs["log"] == ["cy-first"]
    assert stepwire.resume(waiting.run, {"ask": "yes"}).outputs["memory"] == ["cy-first", "wait"]
    assert stepwire.rerun(finished.run, from_step="find").outputs["memory"] == ["cy-first", "wait"]
    assert held(folder / "bot.json", "cy")[0] == ["cy-first", "wait"]
    assert stepwire.delete_conversation(folder / "bot.json", "cy").runs == 4


def test_old_conversations_are_listed(folder):
    assert [(one.graph, one.id, one.runs) for one in stepwire.list_conversations()] == [
        *(("Bot", "cy", 2), ("Shop", "bo", 1), ("Bot", "bo", 1), ("Bot", "ann", 1))
    ]
    assert [one.id for one in stepwire.list_conversations(folder / "shop.json")] == ["bo"]


@pytest.mark.parametrize("used_since", [False, True])
@pytest.mark.parametrize("graph", ["bot.json", None])
def test_an_old_conversation_is_deleted_from_the_files(folder, home, graph, used_since):
    if used_since:
        held(folder / "bot.json", "ann", "ann-secret")
    program = graph and stepwire.load(folder / graph)
    assert asyncio.run(delete_conversation(program, "ann", dry_run=True)) == (1 + used_since, 1, 1)
    assert on_disk(home, "ann-secret")
    assert stepwire.delete_conversation(program, "ann") == (1 + used_since, 1, 1)
    assert on_disk(home, "ann-secret") == []
    assert "ann" not in [one.id for one in stepwire.list_conversations()]
    assert not any(stepwire.delete_conversation(program, "ann"))
    assert held(folder / "bot.json", "ann") == ([], [])
