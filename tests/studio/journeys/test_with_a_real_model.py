"""The two journeys that the studio is for, with mouse and keys, on a real model."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QPlainTextEdit

from stepwire.settings import TINY_MODEL
from stepwire_studio.canvas.scene import BREAKPOINT_AT
from support.debugging import Debugging

Key, Keys = Qt.Key, Qt.KeyboardModifier
TRIP = Path(__file__).parents[3] / "docs" / "examples" / "trip.json"


@pytest.fixture(autouse=True)
def real_model(monkeypatch):
    monkeypatch.setenv("STEPWIRE_MODEL", TINY_MODEL)


def press(d, key, modifiers=Keys.NoModifier):
    d.studio.activate()
    d.studio.key(key, modifiers)


def type_prompt(studio, text):
    boxes = studio.window.findChildren(QPlainTextEdit)
    box = next(box for box in boxes if box.isVisible() and box.accessibleName() == "Prompt")
    studio.call(box.setFocus)
    studio.call(box.selectAll)
    studio.call(QTest.keyClicks, box, text)
    if popup := QApplication.activePopupWidget():
        popup.hide()


def test_draw_run_debug_save_and_export(studio, tmp_path):
    d = Debugging(studio, {"format": 1, "nodes": [{"id": "start", "type": "start"}], "layout": {"start": [0, 0]}})
    studio.trigger("file.new")
    studio.call(studio.canvas.look_at, QPointF(420, 180), 0.7)
    for source, kind, x, y in (
        (("start", "next"), "tool", 280, 0),
        (("start", "next"), "memory", 280, 150),
        (("tool", "next"), "aggregator", 560, 80),
        (("aggregator", "next"), "condition", 0, 330),
        (("condition", "yes"), "llm", 280, 330),
        (("llm", "next"), "end", 560, 330),
    ):
        studio.drag(source, QPointF(x, y))
        studio.type(kind)
        studio.key(Key.Key_Return)
    studio.drag(("memory", "next"), ("aggregator", None))
    studio.click("llm")
    type_prompt(studio, "What is the capital of France? Answer in one word.")
    studio.click(studio.card("condition").rect.topLeft() + BREAKPOINT_AT)

    d.do(lambda: press(d, Key.Key_F5))
    assert d.status("condition") == "paused" and d.state()["aggregator"] == [42, []]
    d.do(lambda: press(d, Key.Key_F10))
    assert d.status("llm") == "paused" and d.rows()["state", "condition"].row.change == "new"
    streamed = []
    studio.window.tab.marks.node_changed.connect(lambda node: streamed.append(studio.window.tab.marks.get(node).stream))
    run = d.do(lambda: press(d, Key.Key_F5))
    assert run.status == "finished" and "Paris" in d.state()["llm"] and any(streamed)

    press(d, Key.Key_S, Keys.ControlModifier)
    studio.choose(tmp_path / "drawn.json")
    studio.wait(lambda: studio.document.path)
    studio.trigger("file.export")
    studio.choose(tmp_path)
    studio.wait(lambda: "Exported 1 file: drawn.json" in studio.messages())
    elsewhere = shutil.move(tmp_path / "drawn_export", tmp_path / "elsewhere")
    command = [sys.executable, "-X", "importtime", "run.py", "--json"]
    done = subprocess.run(command, cwd=elsewhere, capture_output=True, text=True)
    assert "Paris" in str(json.loads(done.stdout)["outputs"])
    assert "stepwire.engine" in done.stderr and "PySide6" not in done.stderr


def test_from_a_wrong_value_to_a_fixed_prompt(studio):
    d = Debugging(studio, Path(shutil.copy(TRIP, studio.folder)))
    first = d.do(lambda: press(d, Key.Key_F5), then=lambda: studio.press("Run"))
    assert first.status == "finished" and len(first.trace.steps) == 10

    d.click_row(d.rows()["output", "dish"])
    assert d.view.step.step == "dish#1" and studio.document.selection.nodes == ("dish",)
    assert d.parts.panels["step"].in_sight and "Name one famous dish from Italy." in d.text("step")

    studio.press("Edit node")
    type_prompt(studio, "Name one famous dish from Japan.")
    second = d.do(lambda: press(d, Key.Key_R, Keys.ControlModifier))
    assert (second.timeline.fresh_calls, second.timeline.reused_calls) == (1, 4)
    assert [d.status(node) for node in ("city", "dish", "tip")] == ["reused", "finished", "reused"]
    assert second.trace.ended.outputs["dish"] != first.trace.ended.outputs["dish"]

    compare = d.parts.panels["compare"]
    studio.wait(lambda: compare.comparison and compare.in_sight)
    assert compare.runs == (first, second) and compare.headline.text() == "First difference at dish"
    assert "from Italy." in d.text("compare") and "from Japan." in d.text("compare")


def test_stop_closes_the_stream_and_a_step_is_explained(studio):
    long = {"id": "story", "type": "llm", "prompt": "Tell a very long story about a dragon.", "temperature": 0}
    graph = {
        "format": 1,
        "nodes": [{"id": "start", "type": "start"}, long],
        "edges": [{"from": "start", "to": "story"}],
    }
    d = Debugging(studio, graph)
    studio.trigger("run.start")
    studio.wait(lambda: d.view.run and d.view.run.streams)
    child = d.view.run.client
    assert d.do("run.stop").status == "stopped" and d.parts.hub.idle_child is child
    studio.trigger("debug.explain")
    sheet = d.panel("step").sheet
    studio.wait(lambda: "explanation" in sheet.toPlainText() and "Asking…" not in sheet.toPlainText())
    assert "may well be wrong" in sheet.toPlainText()
