"""The canvas, worked with the mouse and the keyboard."""

from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, QPointF, QRectF, Qt
from PySide6.QtGui import QDropEvent, QImage, QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QGraphicsView, QListWidget, QMenu

from stepwire.graph.editing import edits
from stepwire.graph.editing.index import EdgeId
from stepwire.graph.program import build_program
from stepwire_studio import theme
from stepwire_studio.canvas.marks import Status
from support.drawings import drawing, setter

Key, Keys = Qt.Key, Qt.KeyboardModifier
EMPTY = QPointF(140, 420)


@pytest.fixture
def window(studio):
    return studio.open(drawing())


def steps(studio):
    return studio.document.undo_stack.count()


def pick(studio, text):
    studio.type(text)
    studio.key(Key.Key_Return)


def on_wire(studio, edge, share):
    scene = studio.canvas.graph_scene
    return scene.route(scene.wires[edge]).path.pointAtPercent(share)


def picture(studio):
    studio.settle()
    return studio.canvas.viewport().grab().toImage()


def test_scripts_find_and_select_nodes_through_the_named_view(studio, window):
    view = window.findChild(QGraphicsView, "canvas")
    item = next(item for item in view.items() if item.data(0) == "check")
    studio.click(item.sceneBoundingRect().center())
    assert item.isSelected()
    studio.call(view.scene().clearSelection)
    assert not studio.document.selection


def test_a_drag_snaps_to_the_grid_and_is_one_step(studio, window):
    studio.drag("done", studio.card("done").rect.center() + QPointF(63, 137))
    assert (studio.document.data["layout"]["done"], steps(studio)) == ([900, 380], 1)


def test_the_bounds_follow_a_drag(studio, window):
    scene = studio.canvas.graph_scene
    studio.drag("fetch", QPointF(studio.card("fetch").left, scene.bounds().bottom() + 90))
    assert scene.bounds().contains(studio.card("fetch").rect)


def test_a_long_wire_of_a_tangle_is_straight_and_can_be_picked(studio):
    nodes = [{"id": f"n{n}", "type": "set", "value": n} for n in range(320)]
    edges = [{"from": f"n{n}", "to": f"n{n + 160}"} for n in range(160)]
    layout = {f"n{n}": [3000 * (n < 160), 150 * n] for n in range(320)}
    studio.open({"format": 1, "nodes": nodes, "edges": edges, "layout": layout})
    scene = studio.canvas.graph_scene
    on_the_way = (studio.card("n0").output_point("next") * 3 + studio.card("n160").input_point()) / 4
    on_the_way += QPointF(12, 0)
    assert scene.hit(on_the_way, 1).edge == ("n0", "next", "n160")
    studio.call(studio.document.edit, "", lambda graph: edits.remove(graph, [f"n{n}" for n in range(1, 160)]))
    assert scene.hit(on_the_way, 1).edge is None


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
    assert [graph.positions[node] for node in ("fetch", "set", "fetch2")] == [(280, 0), (560, 0), (840, 0)]


def test_a_node_is_dropped_from_the_palette(studio, window):
    palette = window.findChild(QListWidget, "palette")
    data = palette.drag_data([entry.title for entry in palette.entries].index("Memory"))
    event = QDropEvent(studio.point(EMPTY), Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Keys.NoModifier)
    studio.call(studio.canvas.dropEvent, event)
    assert studio.card("memory").rect.contains(EMPTY)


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
    assert studio.wait(lambda: studio.canvas.graph_scene.rounds) == {("good", "else", "llm"): 25}


def test_tab_opens_the_node_menu_and_a_wire_is_deleted_by_keys(studio, window):
    studio.click("check")
    for key in (Key.Key_W, Key.Key_W, Key.Key_Delete, Key.Key_Tab):
        studio.key(key)
    pick(studio, "catch")
    assert studio.document.graph.successors("check") == ["fetch"]
    assert "catch" in studio.document.graph.nodes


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


def test_the_wheel_zooms_about_the_pointer_and_two_fingers_pan(studio, window):
    canvas, at = studio.canvas, studio.point("fetch")

    def scroll(pixels, phase):
        buttons = Qt.MouseButton.NoButton
        event = QWheelEvent(at, at, pixels, QPoint(0, 120), buttons, Keys.NoModifier, phase, False)
        studio.call(QApplication.sendEvent, canvas.viewport(), event)

    zoom = canvas.zoom
    scroll(QPoint(), Qt.ScrollPhase.NoScrollPhase)
    assert canvas.zoom == pytest.approx(zoom * 1.2)
    assert (studio.point("fetch") - at).manhattanLength() <= 2
    before = studio.point("fetch")
    scroll(QPoint(-30, 12), Qt.ScrollPhase.ScrollUpdate)
    assert studio.point("fetch") - before == QPoint(-30, 12)


def test_the_minimap_appears_when_some_is_out_of_view_and_steers(studio, window):
    canvas = studio.canvas
    assert not canvas.minimap.isVisible()
    studio.drag(EMPTY, QPointF(900, 420), Qt.MouseButton.MiddleButton)
    assert canvas.minimap.isVisible()
    studio.call(QTest.mouseClick, canvas.minimap, Qt.MouseButton.LeftButton)
    assert (canvas.in_view().center() - canvas.graph_scene.bounds().center()).manhattanLength() < 30


@pytest.mark.parametrize("pans", [[(37, -23)], [(-150, 90), (40, 10), (230, -160), (-90, 50)]])
def test_what_is_painted_in_patches_equals_a_fresh_painting(studio, window, pans):
    studio.trigger("view.actual_size")
    for by in pans:
        studio.call(studio.canvas.pan, QPoint(*by))
    studio.click("fetch")
    studio.call(window.tab.marks.update, "check")
    studio.call(lambda: window.tab.marks.update("check", status=Status.WAITING, note="waits for a long time " * 9))
    studio.call(studio.document.set_setting, "done", "title", "Finished")
    studio.drag("fetch2", QPointF(600, 90), release=False)
    patched = picture(studio)
    studio.canvas.graph_scene.damage_all()
    fresh = studio.canvas.viewport().grab().toImage()
    differences = [abs(one - other) for one, other in zip(patched.bits(), fresh.bits(), strict=True) if one != other]
    assert sum(difference > 48 for difference in differences) == 0
    QTest.mouseRelease(studio.canvas.viewport(), Qt.MouseButton.LeftButton)


def test_every_status_differs_from_the_others_without_colour(studio, window):
    seen = set()
    for status in Status:
        window.tab.marks.update("fetch", status=status)
        seen.add(
            bytes(
                picture(studio)
                .convertToFormat(QImage.Format.Format_Mono, Qt.ImageConversionFlag.ThresholdDither)
                .bits()
            )
        )
    assert len(seen) == len(Status)


def test_the_dot_reports_a_breakpoint_click_and_the_menu_takes_contributions(studio, window):
    heard = []
    studio.canvas.breakpoint_clicked.connect(heard.append)
    window.context_menu_requested.connect(lambda menu, target: menu.addAction(f"About {target}"))
    studio.click(studio.card("check").rect.topLeft())
    studio.click("fetch", Qt.MouseButton.RightButton)
    menu = window.findChild(QMenu, "canvas_menu")
    assert (heard, menu.actions()[-1].text()) == (["check"], "About fetch")
    studio.call(menu.close)


def test_a_loop_wire_goes_around_the_cards(studio):
    data = drawing()
    data["layout"] |= {"check": [840, 0], "done": [1120, 0], "low": [560, 100]}
    data["nodes"].append(setter("low", 1))
    studio.open(data)
    points = [on_wire(studio, EdgeId("check", "again", "fetch"), share / 50) for share in range(1, 50)]
    assert not [card.id for card in studio.canvas.graph_scene.cards.values() if any(map(card.rect.contains, points))]


def test_aligning_spacing_and_laying_out(studio, window):
    studio.call(studio.document.select, ["start", "fetch", "done"])
    studio.trigger("arrange.align_top")
    studio.trigger("arrange.spread_across")
    assert [studio.document.graph.positions[n] for n in ("start", "fetch", "done")] == [(0, 0), (420, 0), (840, 0)]
    studio.call(studio.document.select)
    studio.trigger("arrange.auto")
    assert list(studio.document.graph.positions.values()) == [(280 * column, 0) for column in range(5)]
    assert steps(studio) == 3


def test_a_frame_carries_its_nodes_and_a_note_is_typed_in_place(studio, window):
    studio.call(studio.document.select, ["check", "done"])
    studio.trigger("arrange.frame")
    pick(studio, "Ending")
    title = QRectF(*studio.document.data["annotations"][0]["rect"]).topLeft() + QPointF(120, 12)
    studio.drag(title, title + QPointF(0, 80), modifiers=Keys.AltModifier)
    assert studio.document.graph.positions["done"][1] == pytest.approx(320, abs=2)
    studio.key(Key.Key_N)
    studio.type("Mind the loop")
    studio.key(Key.Key_Escape)
    assert [note["text"] for note in studio.document.data["annotations"]] == ["Ending", "Mind the loop"]
    build_program(studio.document.data)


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


def test_the_command_palette_runs_commands_and_the_theme_reaches_the_canvas(studio, window):
    studio.key(Key.Key_K, Keys.ControlModifier)
    pick(studio, "theme dark")
    assert picture(studio).pixelColor(3, 3).lightness() < 60
    studio.trigger("view.theme_system")
    assert not theme.tokens().dark


def test_actions_have_dotted_ids_and_their_own_keys_and_buttons_have_names(studio, window):
    studio.click("fetch")
    actions = [action for _, action in window.commands.records.values()]
    keys = [keys.toString() for action in actions if action.isEnabled() for keys in action.shortcuts()]
    assert all("." in action.objectName() for action in actions)
    assert sorted(keys) == sorted(set(keys))
    buttons = [button for button in window.findChildren(QAbstractButton) if button.isVisible()]
    assert not [b for b in buttons if not (b.text() or b.accessibleName() or b.toolTip())]


def test_pictures_are_exported_with_hostile_titles_as_text(studio, window):
    studio.call(studio.document.set_setting, "done", "title", '<b>"end"</b>')
    for action, name in (("png", "a.png"), ("svg", "a.svg"), ("mermaid", "a.mmd")):
        studio.trigger(f"file.export_{action}")
        studio.choose(studio.folder / name)
        studio.wait((studio.folder / name).exists)
    assert QImage(str(studio.folder / "a.png")).width() > 2000
    assert '<b>"end"</b>' in ElementTree.parse(studio.folder / "a.svg").getroot().itertext()
    diagram = (studio.folder / "a.mmd").read_text()
    assert 'n3 -->|"again, max 3"| n1' in diagram
    assert 'n4(["#60;b#62;#34;end#34;#60;#47;b#62;"])' in diagram
