"""Runs in the window: pausing, stepping, going back, forking, and tools that misbehave."""

import asyncio

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit

from stepwire.debug.breakpoints import Breakpoint
from stepwire.journal.store import default_journal
from support.debugging import TOOLS, WITH_TOOLS, Debugging, tool
from support.graphs import LIST, NUMBER, branch, collect, document, finish, include, question, required, value

LOOP = document(
    "start-add-log-more more:yes-add more:else-done",
    {"n": NUMBER, "seen": LIST},
    add=value("{{ n + 1 }}", output="n"),
    log=value("<b>{{ n }}</b>", output="seen"),
    more=branch(yes="n < 3"),
    done=finish("n"),
)
CHAIN = document(
    "start-a-b-c-done",
    top=WITH_TOOLS,
    a=tool("read", text="one"),
    b=tool("read", text="{{ a }}-two"),
    c=tool("note", text="{{ b }}-three"),
    done=finish("c"),
)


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
    assert "n < 3 is true" in d.text("step")
    studio.call(d.panel("timeline").scrubber.setValue, 1)
    assert d.state() == {"n": 1, "seen": []}
    studio.trigger("debug.present")
    seen = d.rows()["state", "seen"]
    studio.call(seen.setExpanded, True)
    d.click_row(seen.child(1))
    assert d.view.step.step == "log#2" and "<b>2</b>" in d.text("step")
    d.follow("step", "log#3")
    assert d.view.step.step == "log#3"


def test_search_and_watch(studio):
    d = Debugging(studio, LOOP)
    d.do()
    field = d.panel("state").field
    studio.call(field.setText, "<B>2")
    assert list(d.state()) == ["seen[1]"]
    studio.call(field.setText, "seen | length * 10")
    field.setFocus()
    studio.key(Qt.Key.Key_Return)
    d.click_step("log#1")
    assert d.rows()["watch", "seen | length * 10"].row.value == 10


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


def test_an_edit_at_an_item_shows_at_once(studio):
    d = Debugging(studio, document("start-a-done", {"n": NUMBER}, a=value("{{ item + n }}", for_each=[1])))
    d.view.setup.breakpoints = [Breakpoint(at="a", condition="item")]
    d.do()
    d.click_row(d.rows()["state", "n"], double=True)
    d.fill("5", "Set")
    studio.wait(lambda: d.view.state["n"] == 5)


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
    stack = d.panel("timeline").stack
    assert [stack.topLevelItem(row).text(0) for row in (1, 2)] == ["start", "sub"]
    d.do("debug.step_out")
    assert studio.document.scope == () and d.status("all") == "paused"


def test_a_fork_reuses_answers_and_asks_before_acting(studio):
    d = Debugging(studio, CHAIN)
    first = d.do()
    d.click_step("b#1")
    d.click_row(d.rows()["state", "b"], double=True)
    fork = d.do(lambda: d.fill("other", "Fork"))
    assert fork.status == "waiting" and "other-three" in fork.waiting[0]["prompt"]
    d.do(lambda: studio.press("Allow once"))
    assert d.calls == ["one", "one-two", "one-two-three", "other-three"] and d.status("a") == "reused"
    assert "one-two-three" in default_journal().summary(first.id).outputs


def test_pins_and_a_node_alone(studio):
    d = Debugging(studio, CHAIN)
    d.do()
    studio.call(studio.document.set_setting, "b", "args", {"text": "{{ a }}-alone"})
    alone = d.do(lambda: d.on("b", "debug.run_alone"))
    assert alone.trace.ended.outputs == {"b": "one-alone"} and d.calls[3:] == ["one-alone"]
    studio.trigger("debug.toggle_pin")
    assert studio.window.tab.marks.pins == {"b"}
    d.do()
    assert d.calls[4:] == ["one", "one-alone-three"]


def test_pause_on_failure_then_fix_the_node_or_the_tool(studio):
    d = Debugging(studio, document("start-h-done", top=WITH_TOOLS, h=tool("half", n=0), done=finish("h")))
    studio.trigger("debug.pause_on_failure")
    d.do()
    assert d.status("h") == "failed" and "halving 0" in d.text("step") and "10 / n" in d.text("step")
    studio.call(studio.document.set_setting, "h", "args", {"n": 4})
    (studio.folder / "tools.py").write_text(TOOLS.replace("10 / n", "n / 2"))
    assert d.do(lambda: studio.press("Retry")).trace.ended.outputs == {"h": 2}


def test_a_spent_budget_pauses_and_is_mended_by_a_rerun(studio):
    d = Debugging(studio, LOOP | {"limits": {"steps": 5}})
    studio.trigger("debug.pause_on_failure")
    d.do()
    assert d.status("log") == "failed" and d.state()["n"] == 2 and "limits.steps" in d.text("step")
    assert not studio.window.action("debug.retry").isEnabled()
    studio.call(studio.document.edit, "", lambda graph: graph.data | {"limits": {}})
    studio.trigger("debug.rerun")
    studio.wait(lambda: d.view.run.status == "finished")


def test_the_timeline_to_scale_shows_the_slow_step_and_leaves_out_a_pause(studio):
    slow = tool("nap", seconds=0.6)
    d = Debugging(
        studio, document("start-slow-last-done start-quick", top=WITH_TOOLS, slow=slow, quick=value(1), last=value(2))
    )
    d.on("last", "debug.toggle_breakpoint")
    run = d.do()
    paused_at = run.timeline.clock
    studio.run(asyncio.sleep(0.5))
    d.do("debug.continue")
    studio.trigger("debug.to_scale")
    lanes = d.panel("timeline").lanes
    chips = {name: lanes.chip(run.trace.by_id[f"{name}#1"]) for name in ("slow", "quick", "last")}
    assert run.timeline.clock - paused_at < 0.5 <= paused_at
    assert chips["slow"].width() > 2 * chips["quick"].width() and chips["slow"].right() <= chips["last"].left()
    d.click_step("slow#1")
    assert d.view.step.step == "slow#1"
    studio.call(lanes.zoom_by, 4, 0)
    assert lanes.chip(run.trace.by_id["slow#1"]).width() == pytest.approx(4 * chips["slow"].width(), rel=0.05)


def test_inputs_questions_and_chat(studio):
    state = {"message": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = document(
        "start-keep-ok ok:yes-done",
        state,
        keep=value("{{ message }}", output="said"),
        ok=question("Really {{ message }}?"),
        done=finish(reply="said | join('+')"),
    )
    d = Debugging(studio, graph)
    studio.trigger("run.start")
    studio.dialog()
    studio.press("Run")
    assert studio.dialog().isVisible() and not d.view.run
    assert d.do(lambda: d.fill("hi", "Run")).waiting[0]["prompt"] == "Really hi?"
    assert d.do(lambda: studio.press("yes")).trace.ended.outputs == {"reply": "hi"}
    for message in ("one", "two"):
        d.panel("chat").field.setText(message)
        d.do(lambda: studio.press("Send"))
        d.panel("chat").field.setText("Something else")
        studio.press("Send")
        studio.wait(lambda: "waits for an answer first: yes or no" in studio.messages(), 10)
        d.do(lambda: d.follow("chat", "yes"))
    assert "one+two" in d.text("chat")


def test_a_new_graph_gets_the_canvas_back_and_not_another_graphs_comparison(studio):
    d = Debugging(studio, LOOP)
    height = studio.canvas.height()
    d.do()
    d.do(lambda: studio.trigger("debug.rerun"))
    compare = d.panel("compare")
    studio.wait(lambda: compare.has_content(d.view) and studio.canvas.height() < height, 10)
    studio.call(studio.window.files.new)
    assert not compare.has_content(compare.hub.view)
    studio.wait(lambda: abs(studio.canvas.height() - height) < 5, 10)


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


def test_a_graph_with_errors_says_why(studio):
    d = Debugging(studio, document("start-a-done", a=value("{{ nothing }}")))
    studio.trigger("run.start")
    assert "nothing" in studio.wait(studio.messages) and not d.view.run
    studio.wait(studio.window.action("run.start").isEnabled)


@pytest.mark.parametrize("name", ["spin", "hog", "crash"])
def test_a_bad_tool_costs_only_its_run(studio, name):
    d = Debugging(studio, document("start-t-done", top=WITH_TOOLS, t=tool(name), done=finish("t")))
    child = studio.wait(lambda: d.parts.hub.idle_child)
    studio.trigger("run.start")
    if name == "crash":
        assert "crashed (code 7) during t" in studio.wait(studio.messages)
    else:
        studio.wait(lambda: d.calls and d.view.run)
        studio.trigger("run.stop")
    studio.wait(lambda: child.process.poll() is not None and d.view.run.status == "stopped")
    studio.call(studio.document.set_setting, "t", "tool", "t.noisy")
    assert d.do().trace.ended.outputs == {"t": "quiet"}
    child = d.parts.hub.idle_child
    studio.call(studio.window.close_without_asking)
    assert child.process.poll() is not None


def test_a_tool_that_timed_out_is_not_left_spinning(studio):
    d = Debugging(studio, document("start-t t:error-done", top=WITH_TOOLS, t=tool("spin") | {"timeout": 0.2}))
    child = studio.wait(lambda: d.parts.hub.idle_child)
    assert d.do().status == "finished" and child.process.poll() is not None
