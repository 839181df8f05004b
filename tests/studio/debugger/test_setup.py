"""Breakpoints, pins and watches, which last and follow the graph."""

from PySide6.QtWidgets import QPlainTextEdit

from stepwire.debug.breakpoints import Breakpoint
from support.debugging import LOOP, Debugging


def test_breakpoints_last_and_follow_a_rename(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.edit_breakpoint")
    studio.press("Set")
    studio.call(studio.document.rename_node, "log", "keep")
    studio.trigger("file.save")
    studio.wait(lambda: not studio.document.modified)
    studio.call(studio.window.close_without_asking)
    assert "reakpoint" not in (studio.folder / "graph.json").read_text()
    d = Debugging(studio, studio.folder / "graph.json")
    assert studio.window.tab.marks.breakpoints == {"keep": "plain"}
    assert d.panel("breakpoints").rows.topLevelItem(0).text(0) == "keep"
    assert d.do().focus.step == "keep#1"


def test_a_graph_keeps_its_breakpoints_and_runs_however_its_path_is_spelt(studio):
    d = Debugging(studio, LOOP)
    run = d.do()
    d.on("log", "debug.toggle_breakpoint")
    studio.call(studio.window.close_without_asking)
    d = Debugging(studio, studio.folder / "home" / ".." / "graph.json")
    studio.call(d.parts.open_run, run.id)
    studio.wait(lambda: d.view.run)
    assert len(studio.window.tabs) == 1 and d.view.setup.dots() == {"log": "plain"}


def test_a_paused_run_still_stops_at_a_node_that_is_renamed_meanwhile(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.toggle_breakpoint")
    d.do()
    studio.call(studio.document.rename_node, "log", "keep")
    assert d.do("debug.continue").focus.step == "log#2"


def test_conditions_messages_watchpoints_and_watches_follow_a_renamed_key(studio):
    d = Debugging(studio, LOOP)
    setup = d.view.setup
    before = [Breakpoint(at="n", when="change", condition="n == 2"), Breakpoint(at="done", log="n {{ n }} {{ more }}")]
    setup.breakpoints, setup.watches = before, ["n + 1"]
    studio.call(studio.document.rename_key, "n", "count")
    studio.call(studio.document.rename_node, "more", "again")
    assert setup.watches == ["count + 1"] and setup.breakpoints[1].log == "n {{ count }} {{ again }}"
    assert d.do().focus.step == "add#2"
    studio.call(studio.document.undo_stack.setIndex, 0)
    assert setup.breakpoints == before


def test_breakpoints_log_and_change_during_a_run(studio):
    d = Debugging(studio, LOOP)
    d.on("add", "debug.toggle_breakpoint")
    d.do()
    studio.trigger("debug.toggle_breakpoint")
    d.on("log", "debug.edit_breakpoint")
    message = studio.dialog().findChildren(QPlainTextEdit)[-1]
    studio.call(message.insertPlainText, "n is {{ n")
    studio.press("Set")
    assert studio.dialog().isVisible()
    studio.call(message.insertPlainText, " }}")
    studio.press("Set")
    studio.trigger("debug.watch_key")
    d.fill("more", "Set")
    assert studio.window.tab.marks.breakpoints == {"log": "log"}
    assert [d.do("debug.continue").focus.step for _ in range(2)] == ["more#1", "more#3"]
    assert d.panel("log").text.toPlainText().splitlines() == ["log:  n is 1", "log#2:  n is 2", "log#3:  n is 3"]
