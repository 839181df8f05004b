import asyncio
import platform
import shutil
import time

import pytest

from stepwire.conversations import Source, graph_id
from stepwire.graph.file import document_text, read_document, save_document
from support.graphs import LIST, document, finish, question, required, value

STATE = {"text": required("string"), "log": LIST | {"scope": "conversation"}}
BOT = document("start-note-done", STATE, {"name": "Bot"}, note=value("{{ text }}", output="log"), done=finish("log"))
EDITED = BOT | {"name": "Helper", "nodes": [*BOT["nodes"][:2], {"id": "done"} | finish("log", "text")]}
OTHER = document("start-ask:yes-a-b-done", STATE, {"name": "Bot"}, ask=question("?"), a=value(1), b=value(2))


@pytest.fixture
def saved(tmp_path, store):
    def save(name, graph=BOT):
        """As most editors do: a new file takes the place of the old."""
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        save_document(graph, path)
        return path

    return save


def id_of(path):
    return asyncio.run(graph_id(Source(read_document(path), path)))


def id_in_code(graph):
    return asyncio.run(graph_id(Source(graph, None)))


def test_identical_graphs_and_copies_are_apart_and_their_files_untouched(saved):
    first = saved("a/bot.json")
    known = id_of(first)
    files = [first, saved("b/bot.json"), shutil.copy2(first, first.with_name("copy.json"))]
    ids = [id_of(file) for file in files]
    assert len(set(ids)) == 3 and ids[0] == known and ids == [id_of(file) for file in files]
    assert first.read_text() == document_text(BOT)


def test_any_edit_in_place_keeps_the_id(saved):
    known = id_of(path := saved("bot.json"))
    assert id_of(saved("bot.json", EDITED)) == id_of(saved("bot.json", OTHER | {"name": "Helper"})) == known
    path.write_text(document_text(document("start-done")))
    assert id_of(path) == known


def test_a_renamed_file_keeps_the_id_whatever_it_holds_by_then(saved, tmp_path):
    known = id_of(path := saved("a/bot.json"))
    moved = path.rename(tmp_path / "new.json")
    moved.write_text(document_text(OTHER | {"name": "New"}))
    assert id_of(moved) == known != id_of(saved("a/bot.json"))


@pytest.mark.parametrize("edit_first", [True, False])
def test_a_move_with_an_edit_that_replaces_the_file_keeps_the_id(saved, tmp_path, edit_first):
    known = id_of(saved("a/bot.json"))
    if edit_first:
        saved("a/bot.json", EDITED)
    (tmp_path / "a").rename(tmp_path / "b")
    assert id_of(tmp_path / "b/bot.json" if edit_first else saved("b/bot.json", EDITED)) == known


def test_twins_that_move_to_another_disk_keep_their_own_ids(saved, tmp_path):
    (tmp_path / "old").mkdir()
    ids = [id_of(saved(f"old/{name}/bot.json")) for name in "ab"]
    shutil.copytree(tmp_path / "old", tmp_path / "new")
    shutil.rmtree(tmp_path / "old")
    assert [id_of(tmp_path / "new" / name / "bot.json") for name in "ba"] == ids[::-1]


def test_files_that_change_places_take_their_ids_along(saved, tmp_path):
    first, second = saved("a.json"), saved("b.json")
    ids = id_of(first), id_of(second)
    aside = first.rename(tmp_path / "aside")
    second.rename(first)
    aside.rename(second)
    assert (id_of(second), id_of(first)) == ids


@pytest.mark.parametrize("newcomer", ["bot.json", "copy.json"])
def test_a_newcomer_does_not_take_the_id_of_a_file_that_was_renamed(saved, tmp_path, newcomer):
    known = id_of(path := saved("bot.json"))
    renamed = path.rename(tmp_path / "renamed.json")
    assert id_of(saved(newcomer)) != known == id_of(renamed)


def test_a_deleted_graphs_id_goes_neither_to_a_stranger_nor_to_an_older_twin(saved):
    twin, path = saved("twin/bot.json"), saved("a/bot.json")
    time.sleep(0.05)
    known = id_of(path)
    path.unlink()
    stranger = path.with_name("other.json")  # It is likely to get the same inode.
    stranger.write_text(document_text(OTHER))
    assert known not in (id_of(stranger), id_of(twin), id_of(saved("a/bot.json", OTHER | {"name": "Other"})))


def test_a_deleted_graphs_id_does_not_go_to_another_from_the_same_template(saved):
    known = id_of(path := saved("clinic/bot.json"))
    path.unlink()
    assert id_of(saved("shop/sales.json", BOT | {"name": "Sales"})) != known


def test_a_link_leads_to_the_same_graph(saved, tmp_path):
    known = id_of(path := saved("bot.json"))
    (tmp_path / "link.json").symlink_to(path)
    assert id_of(tmp_path / "link.json") == known == id_of(saved("bot.json", EDITED))


def test_an_id_in_the_file_decides(saved):
    assert id_of(saved("a.json", BOT | {"id": "x"})) == id_of(saved("b.json", OTHER | {"id": "x"})) == "x"


def test_a_graph_in_code_goes_by_name_and_content(saved):
    known = id_in_code(BOT)
    assert id_in_code(EDITED | {"name": "Bot"}) == id_in_code(BOT) == known
    unnamed = [graph | {"name": None} for graph in (BOT, EDITED)]
    others = [*map(id_in_code, (OTHER, BOT | {"name": "Another"}, *unnamed)), id_of(saved("bot.json"))]
    assert len({known, *others}) == 6 and id_in_code(unnamed[0]) == others[2]


def test_a_half_finished_graph_has_an_id_that_its_first_save_keeps(saved, tmp_path):
    draft = BOT | {"nodes": [*BOT["nodes"], None, {"type": 3}], "tools": []}
    assert asyncio.run(graph_id(Source(draft, tmp_path / "untitled.json"))) == id_of(saved("bot.json"))


def test_machines_that_share_a_database_agree_on_the_same_graph_only(postgres_store, tmp_path, monkeypatch):
    def id_on(machine, name, graph):
        monkeypatch.setattr(platform, "node", lambda: machine)
        save_document(graph, tmp_path / name)
        return id_of(tmp_path / name)

    known = id_on("one", "bot.json", BOT)
    assert id_on("two", "deployed.json", BOT) == id_on("three", "bot.json", EDITED | {"name": "Bot"}) == known
    assert known not in (id_on("two", "copy.json", BOT), id_on("four", "bot.json", OTHER))
