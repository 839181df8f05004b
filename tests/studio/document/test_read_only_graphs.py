from PySide6.QtCore import Qt

from stepwire.graph.editing import edits
from stepwire.graph.file import save_document
from support.drawings import drawing
from support.editor import edit, save


def test_a_subgraph_in_another_file_is_shown_here_and_edited_in_its_own_tab(studio, path):
    outer = edits.new_graph()
    outer["nodes"].append({"id": "sub", "type": "subgraph", "graph": path.name})
    save_document(outer, studio.folder / "outer.json")
    window = studio.open(studio.folder / "outer.json")
    studio.call(window.tab.reveal, "sub/fetch")
    assert not window.action("edit.delete").isEnabled()
    studio.press("Open graph.json to edit it")
    edit(studio)
    assert save(studio)
    studio.trigger("view.previous_tab")
    assert (studio.document.scope, studio.card("fetch").node["title"]) == (("sub",), "Edited")


def test_a_stored_runs_graph_cannot_be_edited(studio, path):
    window = studio.open(path)
    tab = studio.call(window.open_snapshot, drawing(), "Run 1", studio.folder)
    studio.drag("fetch", "done")
    studio.key(Qt.Key.Key_Delete)
    assert tab.document.data == drawing() and tab.document.selection.nodes == ("fetch",)
