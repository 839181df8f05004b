import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from stepwire.graph.editing import edits
from stepwire.graph.program import build_program
from support.editor import add_next, pick
from support.graphs import document, required

Key, Keys = Qt.Key, Qt.KeyboardModifier


EMPTY = QPointF(140, 420)


QUESTION = {"question": required("string")}


ENTER = Qt.Key.Key_Return


def test_a_double_click_offers_nodes_and_forgives_a_typo(studio, window):
    studio.call(
        QTest.mouseDClick, studio.canvas.viewport(), Qt.MouseButton.LeftButton, Keys.NoModifier, studio.point(EMPTY)
    )
    pick(studio, "agregator")
    assert studio.document.selection.nodes == ("aggregator",)


def test_a_branching_graph_is_drawn_with_the_keyboard_alone(studio):
    studio.open(edits.new_graph())
    studio.key(Key.Key_Right)
    for answers in (["llm"], ["if"], ["yes", "end"]):
        studio.key(Key.Key_A)
        for answer in answers:
            pick(studio, answer)
    studio.key(Key.Key_Left)
    studio.key(Key.Key_C)
    pick(studio, "else")
    pick(studio, "llm")
    studio.key(Key.Key_F2)
    studio.dialog().activateWindow()
    studio.wait(studio.dialog().isActiveWindow)
    pick(studio, "good")
    edges = [" ".join(edge) for edge in studio.document.graph.edges]
    assert edges == ["start next llm", "llm next good", "good yes end", "good else llm"]
    build_program(studio.document.data)
    assert "Leads to: end, llm" in studio.canvas.accessibleDescription()
    assert studio.wait(lambda: studio.canvas.graph_scene.rounds == {("good", "else", "llm"): 25}, 10)


def test_tab_opens_the_node_menu_and_a_wire_is_deleted_by_keys(studio, window):
    studio.click("check")
    for key in (Key.Key_W, Key.Key_W, Key.Key_Delete, Key.Key_Tab):
        studio.key(key)
    pick(studio, "catch")
    assert studio.document.graph.successors("check") == ["fetch"]
    assert "catch" in studio.document.graph.nodes


def test_a_tool_is_added_to_a_new_graph_and_filled_in_by_keys_alone(studio, inspector):
    inspector.open(document("start-done"))
    doc = studio.call(studio.window.files.new).document
    add_next(studio, "csv")
    studio.trigger("edit.open")
    studio.type("claims.csv")
    assert doc.graph.successors("start") == ["read_csv"]
    assert inspector.node("read_csv")["args"] == {"path": "claims.csv"}


@pytest.mark.parametrize(("search", "found"), [("memory", "memory"), ("documents", "search_files")])
def test_a_model_after_a_search_is_asked_the_question_too(studio, inspector, search, found):
    inspector.open(document("start-done", {"q": required("string")}), "start")
    add_next(studio, search)
    add_next(studio, "llm")
    assert inspector.node("llm")["prompt"] == "{{ " + found + " }}\n\n{{ q }}"


def test_the_node_menu_finds_a_tool_by_what_it_does(studio, inspector):
    doc = inspector.open(document("start-done", QUESTION), "start")
    before = doc.data
    studio.trigger("edit.add_after")
    studio.type("documents")
    studio.key(ENTER)
    added = inspector.node("search_files")
    assert (added["tool"], added["args"]) == ("search_files", {"query": "{{ question }}"})
    assert "search_files" in doc.graph.successors("start")
    studio.trigger("edit.undo")
    assert doc.data is before


def test_a_search_put_into_a_wire_reaches_the_model_after_it(studio, inspector):
    doc = inspector.open(document("start-ask", {"q": required("string")}, ask={"type": "llm", "prompt": "{{ q }}"}))
    studio.call(doc.select, (), doc.graph.edges)
    studio.trigger("edit.insert")
    pick(studio, "documents")
    assert inspector.node("ask")["prompt"] == "{{ search_files }}\n\n{{ q }}" and doc.undo_stack.count() == 1
