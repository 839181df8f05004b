"""The cursor, the view and the panels are where the next action needs them."""

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from stepwire.graph.editing.index import EdgeId
from support.graphs import document, required, value

ENTER = Qt.Key.Key_Return


def add_next(studio, search):
    studio.trigger("edit.add_after")
    studio.type(search)
    studio.key(ENTER)
    studio.activate()


def test_a_tool_is_added_to_a_new_graph_and_filled_in_by_keys_alone(studio, inspector):
    inspector.open(document("start-done"))
    doc = studio.call(studio.window.files.new).document
    add_next(studio, "csv")
    studio.trigger("edit.open")
    studio.type("claims.csv")
    assert doc.graph.successors("start") == ["read_csv"]
    assert inspector.node("read_csv")["args"] == {"path": "claims.csv"}


def test_a_new_node_shows_its_top_and_typing_adds_to_what_it_starts_with(studio, inspector):
    inspector.open(document("start-ask", {"q": required("string")}, ask={"type": "llm", "prompt": "?"}), "ask")
    studio.call(studio.window.resize, 1280, 600)
    bar = inspector.page.verticalScrollBar()
    studio.call(bar.setValue, studio.wait(bar.maximum))
    add_next(studio, "llm")
    assert bar.value() == 0
    studio.trigger("edit.open")
    studio.type("?")
    assert inspector.node("llm")["prompt"] == "{{ ask }}?"


def test_the_minimap_does_not_cover_a_new_node(studio, inspector):
    inspector.open(document("start-done"))
    canvas = studio.canvas
    studio.call(canvas.pan, -canvas.rect().center())
    studio.call(canvas.place_node, "condition", canvas.to_scene(QPointF(canvas.minimap.geometry().center())))
    studio.wait(canvas.minimap.isVisible)
    seen = canvas.mapFromScene(studio.card("condition").rect).boundingRect()
    assert canvas.rect().contains(seen) and not seen.intersects(canvas.minimap.geometry())


def test_backspace_takes_away_one_level_of_indentation(studio, inspector):
    inspector.open(document("start-c-done", c={"type": "code", "source": "1"}), "c")
    inspector.fill("Source", "if 1:", enter=True)
    studio.type("x = 12")
    for key in (Qt.Key.Key_Backspace, ENTER, Qt.Key.Key_Backspace):
        studio.key(key)
    studio.type("x")
    assert inspector.node("c")["source"] == "if 1:\n    x = 1\nx"


def test_a_loop_is_no_join_and_its_limit_opens_with_a_double_click(studio, inspector):
    doc = inspector.open(document("start-a-b-done", a=value(1), b=value(2)), "a")
    studio.call(doc.add_edge, back := EdgeId("b", "next", "a"))
    inspector.select("a")
    assert "waits for them all" not in inspector.text()
    studio.call(doc.add_edge, EdgeId("start", "next", "b"))
    inspector.select("b")
    assert "waits for them all" in inspector.text()
    studio.call(doc.undo_stack.undo)
    studio.call(doc.set_edge_setting, back, "max", 2)
    scene = studio.canvas.graph_scene
    at = studio.canvas.mapFromScene(scene.route(scene.wires[back]).label_at)
    studio.call(QTest.mouseDClick, studio.canvas.viewport(), Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0), at)
    studio.type("3")
    assert doc.graph.edges[back]["max"] == 3


def test_the_only_tool_of_a_new_file_is_given_to_the_model_at_once(studio, inspector, tmp_path):
    (path := tmp_path / "days.py").write_text("def left(name: str) -> int:\n    return 3\n")
    inspector.open(document("start-ask-done", ask={"type": "llm", "prompt": "?"}), "ask")
    studio.press("Add tool")
    inspector.menu("Use a Python file")
    studio.choose(path)
    assert studio.wait(lambda: inspector.node("ask").get("tools"), 10) == ["days.left"]


def test_the_open_tabs_are_on_record_before_the_window_closes(studio, inspector):
    doc = inspector.open(document("start-done"))
    assert studio.window.memory.value("open", [], list) == [str(doc.path)]
    studio.run(studio.window.files.close(studio.window.tab))
    assert not studio.window.memory.value("open", [], list)


@pytest.mark.parametrize(("search", "found"), [("memory", "memory"), ("documents", "search_files")])
def test_a_model_after_a_search_is_asked_the_question_too(studio, inspector, search, found):
    inspector.open(document("start-done", {"q": required("string")}), "start")
    add_next(studio, search)
    add_next(studio, "llm")
    assert inspector.node("llm")["prompt"] == "{{ " + found + " }}\n\n{{ q }}"
