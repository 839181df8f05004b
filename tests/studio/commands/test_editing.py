import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from support.drawings import drawing
from support.editor import pick, steps

Key, Keys = Qt.Key, Qt.KeyboardModifier


def test_copies_go_across_windows_with_their_tools(studio):
    data = drawing() | {"tools": {"shop": {"python": "shop.py"}}}
    data["nodes"].append({"id": "buy", "type": "tool", "tool": "shop.buy"})
    (studio.folder / "shop.py").write_text("def buy(): ...")
    studio.open(data)
    studio.trigger("edit.select_all")
    studio.trigger("edit.cut")
    assert not studio.document.graph.nodes
    (other := studio.folder / "other" / "empty.json").parent.mkdir()
    other.write_text('{"format": 1, "nodes": []}')
    studio.open(other)
    studio.key(Key.Key_V, Keys.ControlModifier)
    assert studio.document.data["tools"] == {"shop": {"python": "../shop.py"}}
    assert (studio.document.data["nodes"], studio.document.data["edges"]) == (data["nodes"], data["edges"])


@pytest.mark.parametrize("text", ["hello", '{"format": 1, "nodes": [', '{"format": 1, "nodes": 5}', '{"format": 2}'])
def test_pasting_other_text_says_so(studio, window, text):
    QApplication.clipboard().setText(text)
    studio.trigger("edit.paste")
    assert studio.messages()
    assert steps(studio) == 0


def test_a_subgraph_is_entered_edited_searched_and_left_by_the_breadcrumb(studio, window):
    moves = []
    studio.document.renamed.connect(lambda *names: moves.append(names))
    studio.call(studio.document.select, ["fetch2"])
    studio.key(Key.Key_G, Keys.ControlModifier)
    studio.key(Key.Key_Return)
    assert (studio.document.scope, moves) == (("group",), [("fetch2", "group/fetch2")])
    studio.call(studio.document.set_setting, "fetch2", "notes", "a needle")
    studio.press("graph")
    assert (studio.document.scope, studio.document.selection.nodes) == ((), ("group",))
    studio.key(Key.Key_F, Keys.ControlModifier)
    pick(studio, "NEEDLE")
    assert (studio.document.scope, studio.document.selection.nodes) == (("group",), ("fetch2",))
