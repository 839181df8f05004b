import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtGui import QWheelEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from stepwire_studio.canvas.marks import Status
from support.editor import picture
from support.graphs import document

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
