import json
import os
import random
import subprocess
import sys

import pytest

from stepwire.graph.editing import edits
from stepwire.graph.editing.edits import set_setting
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.file import read_document, save_document
from stepwire.graph.templates import texts_in
from stepwire.values.updates import REMOVE, with_value
from support.drawings import drawing, setter, wires
from support.editor import edit, is_trusted, save

EDIT_AND_WAIT = """
import asyncio, sys
import stepwire_studio
from stepwire_studio import app

def open_and_edit(path, open_window=stepwire_studio.open_window):
    window = open_window(path)
    window.tab.document.set_setting("fetch", "title", "Hours of work")
    window.files.new().document.add_node("llm", (0, 200))

app.open_window = open_and_edit
sys.exit(app.main())
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_open_and_save_changes_nothing_even_in_a_hand_written_file(studio, path, encoding):
    data = drawing()
    del data["layout"]
    path.write_bytes(content := json.dumps(data, indent=4).replace("\n", "\r\n").encode(encoding))
    studio.open(path)
    assert not studio.document.modified
    assert save(studio) and path.read_bytes() == content
    edit(studio)
    assert save(studio) and path.read_bytes() != content
    studio.trigger("edit.undo")
    assert save(studio) and path.read_bytes() == content


def test_small_edits_to_a_hand_written_file_change_only_their_own_lines(studio, path):
    data = drawing()
    data["nodes"].append({"id": "ask", "type": "llm", "prompt": ["One: [a, b]", "Two é"]})
    data["layout"]["ask"] = [0, 300]
    path.write_bytes(content := json.dumps(data, indent="\t").replace("\n", "\r\n").encode("utf-8-sig"))
    studio.open(path)
    studio.call(studio.document.edit, "Move", lambda graph: edits.move(graph, {"done": (860, 240)}))
    studio.call(studio.document.set_setting, "ask", "prompt", "First\nTwo é")
    assert save(studio)
    assert path.read_bytes() == content.replace(b"840", b"860").replace(b"One: [a, b]", b"First")
    before = path.read_bytes()
    studio.call(studio.document.set_setting, "ask", "prompt", "First\nThen\nTwo é")
    studio.call(studio.document.set_setting, "ask", "system", "Be\nbrief")
    studio.call(studio.document.remove, [], [EdgeId("start", "next", "fetch")])
    assert save(studio)
    added = b'"Then",\r\n\t\t\t\t"Two \\u00e9"\r\n\t\t\t],\r\n\t\t\t"system": [\r\n\t\t\t  "Be",\r\n\t\t\t  "brief"'
    wire = b'{\r\n\t\t\t"from": "start",\r\n\t\t\t"to": "fetch"\r\n\t\t},\r\n\t\t'
    assert path.read_bytes() == before.replace(b'"Two \\u00e9"', added).replace(wire, b"")


def test_a_broken_graph_opens_flagged_and_saves_with_everything_kept(studio, path):
    data = drawing() | {"custom": [1]}
    data["nodes"] += [{"id": "odd", "type": "from_a_plugin", "x": [1]}, setter("fetch", "twin"), {"type": "llm"}, 7]
    data["edges"] += [*wires("check:vanished done", "odd:out gone"), "nonsense"]
    studio.open(data)
    scene = studio.canvas.graph_scene
    assert len(scene.cards) == 8 and not scene.cards["odd"].kind.known
    assert [edge.port for edge, wire in scene.wires.items() if wire.broken] == ["vanished", "out"]
    studio.drag("odd", "start")
    assert save(studio)
    assert read_document(path) | {"layout": None} == data | {"layout": None}
    studio.call(studio.document.rename_node, "fetch#7", "twin")
    assert studio.document.graph.nodes["twin"]["value"] == "twin"
    assert EdgeId("start", "next", "fetch") in studio.document.graph.edges


def test_mutated_files_open_and_take_every_command_without_a_crash(studio, path):
    chance, window = random.Random(5), studio.open(path)
    whole = drawing() | {
        "annotations": [{"kind": "frame", "text": "a", "rect": [0, 0, 900, 200]}],
        "chat": {"input": "a"},
    }
    whole |= {"tools": {"t": {"mcp": {"command": "x", "args": ["y"]}}}, "secrets": ["S"], "access": {"hosts": ["h"]}}
    places = sorted(
        {place[:size] for place, _ in texts_in(whole) for size in (1, 2, 3, 5)} | {("layout",), ("layout", "fetch")},
        key=str,
    )
    junk = [None, 5, "", "a\0/b", [], {}, [[]], {"a": {}}, [1e300, 0], True, REMOVE]
    commands = "edit.select_all edit.copy edit.duplicate arrange.collapse arrange.auto edit.delete edit.paste"
    for number in range(40):
        data = whole
        for place in chance.sample(places, 3):
            data = with_value(data, place, chance.choice(junk))
        save_document(data | {"format": 1}, file := studio.folder / f"{number}.json")

        def use(file=file):
            tab = window.open(file)
            is_trusted(tab)
            for name in commands.split():
                window.action(name).trigger()
                tab.canvas.viewport().repaint()
            window.remove_tab(tab)

        studio.call(use)
        assert "went wrong" not in studio.messages()


@pytest.mark.parametrize(
    ("text", "cause"), [('{"format": 2}', "format 2"), ('{"format": 1,}', "line 1"), (None, "Cannot read")]
)
def test_a_file_that_cannot_be_opened_says_why_and_is_left_alone(studio, text, cause):
    file = studio.folder / "bad.json"
    if text:
        file.write_text(text)
    assert studio.open(file).tab is None
    assert cause in studio.messages()
    assert not text or file.read_text() == text


def test_a_save_that_fails_leaves_the_file_whole_and_the_work_open(studio, path, monkeypatch):
    before = path.read_bytes()
    studio.open(path)
    edit(studio)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert not save(studio)
    assert "No space left" in studio.messages()
    assert path.read_bytes() == before and studio.document.modified
    assert not list(studio.folder.glob(".graph*"))


def test_closing_asks(studio, path):
    window = studio.open(path)
    edit(studio)
    studio.call(window.close)
    studio.press("Cancel")
    assert window.isVisible()
    studio.call(window.close)
    studio.press("Save")
    studio.wait(window.closed.is_set)
    assert "Edited" in path.read_text()


def test_a_tab_closed_without_saving_leaves_no_draft(studio, path, home):
    window = studio.open(path)
    edit(studio)
    studio.wait(lambda: list(home.glob("drafts/*.json")))
    assert "unsaved work" not in "".join(studio.open(path).banners.texts.values())  # Its studio is still alive.
    studio.call(studio.window.close)
    studio.windows.reverse()
    studio.trigger("file.close")
    studio.press("Don't Save")
    assert window.tab is None and not list(home.glob("drafts/*"))


def test_unsaved_work_is_offered_back_after_a_kill(studio, path, home):
    with subprocess.Popen([sys.executable, "-c", EDIT_AND_WAIT, path]) as process:
        try:
            studio.wait(lambda: len(list(home.glob("drafts/*.json"))) == 2)
        finally:
            process.kill()
    window = studio.open(path)
    studio.press("Restore")
    saved, untitled = (tab.document for tab in window.tabs)
    assert saved.graph.nodes["fetch"]["title"] == "Hours of work" and saved.modified
    assert "llm" in untitled.graph.nodes
    assert "Hours" not in path.read_text()


def test_a_change_on_disk_shows_at_once_and_keeps_unsaved_work_the_view_and_undo(studio, path):
    studio.open(path)
    studio.call(studio.canvas.zoom_to, 1.5)
    studio.call(studio.document.select, ["fetch"])
    view = studio.canvas.in_view()
    save_document(drawing() | {"name": "First"}, path)
    studio.wait(lambda: studio.document.data.get("name") == "First")
    assert not studio.document.modified

    edit(studio, "Mine")
    save_document(drawing() | {"name": "Second"}, path)
    studio.wait(lambda: studio.document.data["name"] == "Second")
    assert studio.document.graph.nodes["fetch"]["title"] == "Mine" and studio.document.modified
    assert studio.canvas.in_view() == view and studio.document.selection.nodes == ("fetch",) and not studio.messages()
    studio.trigger("edit.undo")
    studio.trigger("edit.undo")
    assert studio.document.data["name"] == "First" and studio.document.modified
    studio.trigger("edit.redo")
    studio.trigger("edit.redo")
    save(studio)
    assert "Mine" in path.read_text() and "Second" in path.read_text()


def test_a_file_that_is_damaged_on_disk_is_not_taken_in(studio, path):
    studio.open(path)
    path.write_text('{"format": 1, "nodes": [')
    studio.wait(lambda: "changed on disk" in studio.messages())
    save_document(drawing() | {"name": "Whole"}, path)
    studio.wait(lambda: studio.document.data.get("name") == "Whole" and not studio.messages())


def test_a_clashing_change_on_disk_is_offered_and_never_silently_overwritten(studio, path):
    studio.open(path)
    edit(studio, "Mine")
    save_document(set_setting(GraphIndex(drawing()), "fetch", "title", "Other") | {"name": "Theirs"}, path)
    studio.wait(lambda: "changed on disk" in studio.messages())
    studio.trigger("file.save")
    studio.press("Cancel")
    assert "Theirs" in path.read_text()
    studio.press("Reload")
    assert studio.document.data["name"] == "Theirs" and not studio.document.modified
    studio.trigger("edit.undo")
    assert studio.document.graph.nodes["fetch"]["title"] == "Mine"


def test_saving_elsewhere_keeps_paths_pointing_at_the_same_files(studio):
    (studio.folder / "shop.py").write_text("")
    (studio.folder / "deeper").mkdir()
    studio.open(drawing() | {"tools": {"shop": {"python": "shop.py"}}})
    studio.trigger("file.save_as")
    studio.choose(studio.folder / "deeper" / "copy")
    studio.wait(lambda: studio.document.title == "copy")
    assert read_document(studio.folder / "deeper" / "copy.json")["tools"] == {"shop": {"python": "../shop.py"}}
    assert not studio.document.modified


def test_a_save_keeps_the_graphs_id_and_a_copy_has_none(studio):
    studio.open(drawing() | {"id": "exported"})
    storage, original, copy = studio.window.tab.storage, studio.document.path, studio.folder / "copy.json"
    edit(studio)
    studio.call(storage.save, original)
    studio.call(storage.save, copy)
    assert "id" not in json.loads(copy.read_bytes())
    studio.trigger("edit.undo")
    studio.call(storage.save, copy)
    assert "id" not in json.loads(copy.read_bytes()) and json.loads(original.read_bytes())["id"] == "exported"
