import pytest
from PySide6.QtCore import QPointF, QRectF, Qt

from stepwire.graph.program import build_program
from support.editor import pick, steps

Key, Keys = Qt.Key, Qt.KeyboardModifier


def test_aligning_spacing_and_laying_out(studio, window):
    studio.call(studio.document.select, ["start", "fetch", "done"])
    studio.trigger("arrange.align_top")
    studio.trigger("arrange.spread_across")
    assert [studio.document.graph.positions[n] for n in ("start", "fetch", "done")] == [(0, 0), (420, 0), (840, 0)]
    studio.call(studio.document.select)
    studio.trigger("arrange.auto")
    assert list(studio.document.graph.positions.values()) == [(260 * column, 0) for column in range(5)]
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
