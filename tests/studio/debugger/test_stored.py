"""Runs from the journal, on the graph as it was."""

from PySide6.QtCore import Qt

from stepwire.journal.store import default_journal
from support.debugging import GREETING, Debugging
from support.graphs import document, finish, question


def test_an_old_run_opens_on_the_graph_as_it_was_and_reruns_on_the_graph_as_it_is(studio):
    d = Debugging(studio, GREETING)
    old, editable = d.headless(), studio.document
    studio.call(editable.set_setting, "a", "args", {"expression": "6 * 8"})
    d.click_row(d.listed(1).rows.topLevelItem(0), double=True)
    studio.wait(lambda: d.view.run and not d.view.run.going)
    assert studio.document.read_only and studio.document.node_at("a")["args"] == {"expression": "6 * 7"}
    assert d.view.run.id == old and d.status("done") == "finished"
    assert d.do("debug.rerun").trace.ended.outputs == {"a": 48} and studio.document is editable
    studio.wait(lambda: d.parts.panels["compare"].comparison)
    assert "6 * 7" in d.text("compare") and "6 * 8" in d.text("compare")

    studio.call(editable.add_node, "set", (0, 300))
    d.do("debug.rerun")
    assert "set  added" in d.text("compare")

    history = d.listed(3)
    history.field.setText("a=42")
    d.click_row(d.listed(1).rows.topLevelItem(0))
    studio.key(Qt.Key.Key_Delete)
    studio.press("Delete")
    d.listed(0)
    assert len(default_journal().runs()) == 2


def test_a_headless_run_that_waits_is_answered_in_place(studio):
    d = Debugging(studio, document("start-ok ok:yes-done", ok=question("Go?"), done=finish("ok")))
    waiting = d.headless()
    studio.call(d.parts.open_run, waiting)
    studio.press("yes")
    studio.wait(lambda: d.view.run.status == "finished")
    assert d.view.run.id == waiting and len(d.view.run.trace.steps) == 3


def test_a_run_whose_graph_is_closed_but_unchanged_opens_that_file(studio):
    d = Debugging(studio, GREETING)
    run = d.headless()
    studio.trigger("file.close")
    studio.call(d.parts.open_run, run)
    studio.wait(lambda: d.view and d.view.run and not d.view.run.going)
    assert studio.document.path == studio.folder / "graph.json" and not studio.document.read_only


def test_saving_a_text_as_lines_is_no_edit(studio):
    d = Debugging(studio, document("start-ok ok:yes-done", ok=question("Go?")))
    editable = studio.document
    studio.call(editable.set_setting, "ok", "prompt", "All is ready.\nGo?")
    studio.trigger("file.save")
    studio.wait(lambda: '"All is ready.",' in editable.path.read_text())
    studio.call(d.parts.open_run, d.headless())
    studio.wait(lambda: d.view.run)
    assert studio.document is editable
