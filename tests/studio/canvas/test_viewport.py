import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from stepwire_studio.canvas.marks import Status
from stepwire_studio.canvas.renderer import DETAILED_ZOOM
from support.editor import picture
from support.graphs import document, value

Key, Keys = Qt.Key, Qt.KeyboardModifier


EMPTY = QPointF(140, 420)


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


def test_the_minimap_does_not_cover_a_new_node(studio, inspector):
    inspector.open(document("start-done"))
    canvas = studio.canvas
    studio.call(canvas.pan, -canvas.rect().center())
    studio.call(canvas.place_node, "condition", canvas.to_scene(QPointF(canvas.minimap.geometry().center())))
    studio.wait(canvas.minimap.isVisible)
    seen = canvas.mapFromScene(studio.card("condition").rect).boundingRect()
    assert canvas.rect().contains(seen) and not seen.intersects(canvas.minimap.geometry())


def chain(count, **top):
    names = [f"n{number}" for number in range(count - 2)]
    return document(f"start-{'-'.join(names)}-done", top=top, **dict.fromkeys(names, value(1)))


def test_ten_nodes_open_whole_and_readable(studio):
    studio.call(studio.open(chain(10)).resize, 1600, 900)
    assert studio.canvas.zoom > 0.7 and studio.canvas.in_view().contains(studio.canvas.graph_scene.bounds())


def test_a_small_graph_that_was_drawn_wide_opens_readable_at_its_start_and_still_fits_on_request(studio):
    names = [node["id"] for node in chain(10)["nodes"]]
    studio.open(chain(10, layout={name: [300 * number, 0] for number, name in enumerate(names)}))
    canvas = studio.canvas
    assert canvas.zoom > DETAILED_ZOOM and canvas.in_view().contains(studio.card("start").rect)
    studio.trigger("view.fit")
    assert canvas.in_view().contains(canvas.graph_scene.bounds())


def test_the_graph_moves_only_for_a_notice_that_would_cover_it(studio):
    window = studio.open(chain(3))
    before = studio.point("start")
    studio.call(window.notify, "Clear of the graph", "error")
    assert studio.point("start") == before
    studio.call(studio.canvas.pan, QPoint(0, studio.canvas.height() - 90 - before.y()))
    low = studio.point("start")
    studio.call(window.notify, "Over the graph", "error")
    notice = window.banners.frames["Over the graph"]
    lowest = studio.canvas.mapToGlobal(studio.point(studio.card("start").rect.bottomLeft()))
    assert lowest.y() < notice.mapToGlobal(QPoint()).y()
    for text in list(window.banners.frames):
        studio.call(window.dismiss, text)
    assert (studio.point("start") - low).manhattanLength() <= 2


def test_at_rest_the_minimap_gives_way_to_a_card(studio, window):
    canvas = studio.canvas
    studio.call(canvas.pan, canvas.minimap.geometry().center() - studio.point("fetch"))
    assert canvas.minimap.isVisible()
    studio.wait(canvas.minimap.isHidden, 10)
