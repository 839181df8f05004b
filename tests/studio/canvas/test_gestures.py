import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest

from stepwire.graph.editing.index import EdgeId
from support.editor import on_wire, pick, steps

Key, Keys = Qt.Key, Qt.KeyboardModifier


EMPTY = QPointF(140, 420)


def test_a_drag_snaps_to_the_grid_and_is_one_step(studio, window):
    studio.drag("done", studio.card("done").rect.center() + QPointF(63, 137))
    assert (studio.document.data["layout"]["done"], steps(studio)) == ([900, 380], 1)


def test_the_bounds_follow_a_drag(studio, window):
    scene = studio.canvas.graph_scene
    studio.drag("fetch", QPointF(studio.card("fetch").left, scene.bounds().bottom() + 90))
    assert scene.bounds().contains(studio.card("fetch").rect)


def test_escape_cancels_a_drag(studio, window):
    studio.drag("done", EMPTY, release=False)
    assert studio.card("done").left != 840
    studio.key(Key.Key_Escape)
    assert (studio.card("done").left, steps(studio)) == (840, 0)
    QTest.mouseRelease(studio.canvas.viewport(), Qt.MouseButton.LeftButton)


def test_a_box_selects_and_shift_click_toggles(studio, window):
    studio.drag(QPointF(260, -40), QPointF(700, 40))
    assert set(studio.document.selection.nodes) == {"fetch", "fetch2"}
    studio.click("done", modifiers=Keys.ShiftModifier)
    studio.click("fetch", modifiers=Keys.ShiftModifier)
    assert set(studio.document.selection.nodes) == {"fetch2", "done"}


def test_wires_are_drawn_from_a_port_and_from_the_spare_error_port(studio, window):
    studio.drag(("start", "next"), "check")
    studio.drag(("fetch", "error"), "done")
    assert list(studio.document.graph.edges)[-2:] == [("start", "next", "check"), ("fetch", "error", "done")]


@pytest.mark.parametrize(
    ("target", "reason"), [("start", "Nothing leads into Start"), ("fetch2", "already"), (("check", "else"), "output")]
)
def test_an_impossible_wire_says_why(studio, window, target, reason):
    studio.drag(("fetch", "next"), target)
    assert reason in studio.messages()
    assert steps(studio) == 0


def test_a_wire_dropped_on_the_canvas_adds_a_connected_node_in_one_step(studio, window):
    studio.drag(("fetch", "next"), EMPTY)
    pick(studio, "model")
    assert studio.document.graph.nodes["llm"]["prompt"] == "{{ fetch }}"
    assert studio.document.graph.predecessors("llm") == ["fetch"]
    assert steps(studio) == 1


def test_either_end_of_a_wire_can_be_moved_and_it_keeps_its_limit(studio, window):
    studio.drag(on_wire(studio, EdgeId("check", "again", "fetch"), 0.85), "fetch2")
    assert studio.document.graph.edges[EdgeId("check", "again", "fetch2")]["max"] == 3
    studio.drag(on_wire(studio, EdgeId("check", "else", "done"), 0.25), "fetch")
    assert studio.document.graph.predecessors("done") == ["fetch"]


def test_a_node_dropped_on_a_wire_goes_into_it_and_the_rest_make_room(studio, window):
    studio.call(studio.document.add_node, "set", (0, 300))
    studio.drag("set", on_wire(studio, EdgeId("fetch", "next", "fetch2"), 0.5))
    graph = studio.document.graph
    assert (graph.predecessors("set"), graph.successors("set"), steps(studio)) == (["fetch"], ["fetch2"], 2)
    assert [graph.positions[node] for node in ("fetch", "set", "fetch2")] == [(280, 0), (540, 0), (800, 0)]
