"""Pausing, stepping and going back."""

from support.debugging import LOOP, Debugging
from support.graphs import collect, document, include, value


def test_breakpoint_step_edit_and_continue(studio):
    d = Debugging(studio, LOOP)
    d.on("log", "debug.toggle_breakpoint")
    d.do()
    assert [d.status(node) for node in ("add", "log", "more")] == ["finished", "paused", "none"]
    assert d.state() == {"n": 1, "seen": []} and d.rows()["state", "n"].row.change == "was 0"
    d.do("debug.step_over")
    assert d.status("more") == "paused" and d.rows()["state", "seen"].row.change == "+1 item"
    d.click_row(d.rows()["state", "n"], double=True)
    d.fill("40", "Set")
    studio.wait(lambda: d.view.state["n"] == 40)
    assert d.do("debug.continue").trace.ended.outputs == {"n": 40}
    assert d.rows()["output", "n"].row.value == 40 and not studio.document.modified


def test_quick_steps_are_all_taken(studio):
    d = Debugging(studio, LOOP)
    d.do("debug.step_over")
    studio.call(lambda: [studio.window.action("debug.step_over").trigger() for _ in range(4)])
    studio.wait(lambda: d.view.hold and d.view.hold.step == "add#2")
    assert d.do("run.stop").status == "stopped" and not studio.messages()


def test_going_back_moves_the_canvas_and_the_state(studio):
    d = Debugging(studio, LOOP)
    d.do()
    marks = studio.window.tab.marks
    assert marks.get("add").visits == 3 and marks.wire("more", "yes", "add").times == 2
    for _ in range(4):
        studio.trigger("debug.step_back")
    assert d.view.now.step.step == "more#2" and d.state()["n"] == 2
    assert marks.get("add").visits == 2 and d.status("done") == "not_reached"
    assert "2 < 3, true" in d.text("step")
    studio.call(d.panel("timeline").scrubber.setValue, 1)
    assert d.state() == {"n": 1, "seen": []}
    studio.trigger("debug.present")
    seen = d.rows()["state", "seen"]
    studio.call(seen.setExpanded, True)
    d.click_row(seen.child(1))
    assert d.view.step.step == "log#2" and "<b>2</b>" in d.text("step")
    d.follow("step", "log#3")
    assert d.view.step.step == "log#3"


def test_the_canvas_follows_into_a_subgraph_and_a_join_says_what_it_awaits(studio):
    inner = document("start-x-done", x=value("x"))
    d = Debugging(
        studio,
        document("start-a-all start-b-sub-all all-done", a=value(1), b=value(2), sub=include(inner), all=collect()),
    )
    d.on("sub", "debug.toggle_breakpoint")
    d.do()
    assert studio.window.tab.marks.get("all").note == "Waits for sub"
    d.do("debug.step_into")
    assert studio.document.scope == ("sub",) and d.status("sub/start") == "paused"
    tree = d.panel("timeline").tree
    assert [row.step.step for row in (*tree.call_stack(), tree.current)] == ["sub#1", "sub#1/start#1"]
    d.do("debug.step_out")
    assert studio.document.scope == () and d.status("all") == "paused"
