import os
import random
from itertools import pairwise

from PySide6.QtCore import QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import (
    QAbstractButton,
    QApplication,
    QComboBox,
    QLineEdit,
    QMenu,
    QPlainTextEdit,
    QWidget,
)

from stepwire.graph.file import document_text
from stepwire_studio.forms.scroller import COMES_LAST
from support.editor import add_next, asking, every_type, unfold
from support.graphs import branch, document, required

CONTROL = Qt.KeyboardModifier.ControlModifier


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


def test_drawing_brings_the_inspector_forward(studio, inspector):
    inspector.open(document("start-done"))
    dock = studio.window.docks.by_id["inspector"]
    for draw in (lambda: studio.canvas.place_node("llm", QPointF(0, 300)), studio.window.files.new):
        studio.call(studio.window.show_dock, "step")
        assert dock.visibleRegion().isEmpty()
        studio.call(draw)
        assert not dock.visibleRegion().isEmpty()


def test_typing_is_one_undo_step_and_no_refresh_moves_the_cursor(studio, inspector):
    doc = inspector.open(asking(), "ask")
    before = doc.data
    box = inspector.focus("Prompt")
    studio.key(Qt.Key.Key_Home)
    studio.type("One ")
    studio.call(inspector.panels.inspector.reread)
    inspector.problems()
    studio.type("line: ")
    assert (inspector.node("ask")["prompt"], box.hasFocus(), doc.undo_stack.count()) == ("One line: About", True, 1)
    studio.key(Qt.Key.Key_Z, CONTROL)
    assert doc.data is before and box.text() == "About"


def test_a_stored_runs_graph_can_be_read_but_not_changed(studio, inspector, tmp_path):
    inspector.open(asking())
    tab = studio.call(studio.window.open_snapshot, asking(), "Run", tmp_path)
    inspector.select("ask")
    studio.press("More settings")
    assert inspector.focus("Prompt").isReadOnly() and inspector.widget("Temperature").isReadOnly()
    studio.type("x")
    assert tab.document.data == asking()
    studio.call(studio.window.cycle_tabs, -1)
    inspector.select("ask")
    assert not inspector.widget("Prompt").isReadOnly()


def test_tab_goes_down_the_page_and_every_stop_has_a_name(studio, inspector):
    inspector.open(document("start-c", c=branch(a="1 > 2", b="1 < 2")), "c")
    inspector.focus("Node id")
    stops = []
    while inspector.page.isAncestorOf(focus := QApplication.focusWidget()) and len(stops) < 60:
        seen_at = focus.parentWidget().rect().bottomLeft() if focus.property(COMES_LAST) else focus.geometry().center()
        y = focus.parentWidget().mapTo(inspector.page.content, seen_at).y()
        stops.append((y, focus.accessibleName() or focus.text()))
        studio.key(Qt.Key.Key_Tab)
    assert 15 < len(stops) < 60 and all(name for _, name in stops)
    assert all(later[0] > earlier[0] - 4 for earlier, later in pairwise(stops))


def test_each_random_gesture_is_at_most_one_step_and_undo_restores_the_file(studio, inspector):
    doc, rng = inspector.open(every_type()), random.Random(os.environ.get("STEPWIRE_TEST_SEED", "0"))
    saved = document_text(doc.data)
    for turn in range(120):
        if turn % 10 == 0:
            inspector.select(*rng.choice([(), *zip(doc.graph.nodes)]))
            unfold(studio, inspector.page)
        kinds = (QAbstractButton, QComboBox, QLineEdit, QPlainTextEdit)
        controls = [w for w in inspector.page.findChildren(QWidget) if isinstance(w, kinds) and w.isVisible()]
        leaving = ("…", "List its", "Sign In", "Open", "Make it a", "Models and keys", "Secret value")
        names = {w: getattr(w, "text", str)() + w.accessibleName() for w in controls}
        control = rng.choice([w for w in controls if not any(word in names[w] for word in leaving)])
        steps = doc.undo_stack.index()

        def gesture(control=control):
            control.setFocus()
            if isinstance(control, QComboBox):
                control.activated.emit(rng.randrange(control.count()))
            elif isinstance(control, QAbstractButton):
                control.click()
            else:
                QTest.keyClicks(control, rng.choice(["x1", "7", "{{ t"]))
            if isinstance(popup := QApplication.activePopupWidget(), QMenu):
                actions = [
                    a for a in popup.actions() if a.text() and "…" not in a.text() and "List the" not in a.text()
                ]
                rng.choice(actions).trigger() if actions else None
            popup and popup.close()
            studio.window.commit_typing()

        studio.call(gesture)
        studio.activate()
        assert doc.undo_stack.index() - steps in (0, 1), control.accessibleName()
    assert doc.undo_stack.index() > 20
    studio.call(doc.undo_stack.setIndex, 0)
    assert document_text(doc.data) == saved
